import gzip
import os

import pytest

from ortlet.errors import NoSuchFile
from ortlet.format.source import describe_non_model, open_model


@pytest.mark.parametrize("whole", [False, True])
def test_a_file_is_read_in_parts_unless_it_is_wanted_whole(tmp_path, whole):
    path = tmp_path / "model.ort"
    path.write_bytes(b"contents")
    data = open_model(path, whole=whole)
    assert (bytes(data), data[3:6], type(data) is bytes) == (b"contents", b"ten", whole)


def test_an_empty_file_is_read(tmp_path):
    (tmp_path / "empty").touch()
    assert open_model(tmp_path / "empty") == b""


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="names a pipe by its descriptor")  # noqa: PTH112
def test_a_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, b"contents")
    os.close(writing)
    assert open_model(f"/dev/fd/{reading}") == b"contents"
    os.close(reading)


def test_only_buffers_that_can_change_are_copied():
    fixed, changing = b"contents", bytearray(b"contents")
    assert open_model(fixed) is fixed
    data = open_model(changing)
    changing.clear()
    assert data == fixed


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(NoSuchFile, match=r"lost\.ort' does not exist"):
        open_model(tmp_path / "lost.ort")
    with pytest.raises(NoSuchFile, match="is a folder"):
        open_model(tmp_path)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\r\n", "Git LFS"),
        (b"\n<!DOCTYPE HTML>", "HTML"),
        (b"PK\x03\x04", "ZIP"),
        (gzip.compress(b"", mtime=0), "gzip"),
        (b"\x1b[2Jhello", r"\x1b[2Jhello"),
    ],
)
def test_what_is_not_a_model_is_named(data, words):
    assert words in describe_non_model(data)
