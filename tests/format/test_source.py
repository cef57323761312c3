import gzip
import os

import pytest

from ortlet.errors import NoSuchFile
from ortlet.format.source import describe_non_model, open_model_bytes


@pytest.mark.parametrize("copy", [False, True])
def test_a_file_is_mapped_unless_a_copy_is_asked_for(tmp_path, copy):
    path = tmp_path / "model.ort"
    path.write_bytes(b"contents")
    data, file_backed = open_model_bytes(path, copy=copy)
    assert (bytes(data), file_backed) == (b"contents", not copy)


def test_an_empty_file_is_read(tmp_path):
    (tmp_path / "empty").touch()
    assert open_model_bytes(tmp_path / "empty") == (b"", False)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="names a pipe by its descriptor")  # noqa: PTH112
def test_a_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, b"contents")
    os.close(writing)
    assert open_model_bytes(f"/dev/fd/{reading}") == (b"contents", False)
    os.close(reading)


def test_only_buffers_that_can_change_are_copied():
    fixed, changing = b"contents", bytearray(b"contents")
    assert open_model_bytes(fixed)[0] is fixed
    data, _ = open_model_bytes(changing)
    changing.clear()
    assert data == fixed


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(NoSuchFile, match=r"lost\.ort' does not exist"):
        open_model_bytes(tmp_path / "lost.ort")
    with pytest.raises(NoSuchFile, match="is a folder"):
        open_model_bytes(tmp_path)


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
