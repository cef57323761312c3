"""From a path or a buffer to the bytes of a model."""

from __future__ import annotations

import codecs
import mmap
import os
import weakref
from typing import TYPE_CHECKING

from ortlet.errors import Fail, NoSuchFile

if TYPE_CHECKING:
    from typing_extensions import Buffer

    from ortlet._core import Tensor

IR_VERSION_TAG = b"\x08"  # with which ONNX writers begin
# What people commonly have in place of a model, by how it begins (in lower case).
_LOOKALIKES = (
    (b"version https://git-lfs", "it is a Git LFS pointer; run `git lfs pull` to fetch the model itself"),
    ((b"<!doctype html", b"<html"), "it is an HTML page, which usually means that a download went wrong"),
    (b"pk\x03\x04", "it is a ZIP archive, such as a PyTorch checkpoint or an .npz file"),
    (b"\x1f\x8b", "it is compressed with gzip; unpack it first"),
)


class _Mapping(mmap.mmap):
    identity: tuple[int, ...]  # of the file as it was when mapped


class StoredModel:
    """The bytes of an ORT model and the tensors that were read from them, which its sessions have in common."""

    __slots__ = ("data", "file_backed", "tensors", "__weakref__")

    def __init__(self, data: Buffer, file_backed: bool) -> None:
        self.data, self.file_backed = data, file_backed
        self.tensors: dict[int, Tensor] = {}  # by the order in which they are read


_in_use: weakref.WeakValueDictionary[object, StoredModel] = weakref.WeakValueDictionary()


def share(data: Buffer, file_backed: bool) -> StoredModel:
    """The same for the same file or bytes while anything holds it, during which no other can have their identity."""
    return _in_use.setdefault(data.identity if isinstance(data, _Mapping) else id(data), StoredModel(data, file_backed))


def open_model_bytes(
    source: str | os.PathLike[str] | Buffer, *, copy: bool = False, borrow: bool = False
) -> tuple[Buffer, bool]:
    """A model's bytes, and whether they are a mapping of its file. With `copy`, a file is read into memory instead.

    A buffer that its owner could still change is copied, unless it is contiguous and the caller asks to `borrow` it.
    """
    if isinstance(source, bytes):
        return source, False
    if not isinstance(source, (str, os.PathLike)):
        view = memoryview(source)
        return view.toreadonly().cast("B") if borrow and view.c_contiguous and view.nbytes else view.tobytes(), False
    path = os.fspath(source)
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            status = os.fstat(file.fileno())
            if copy or status.st_size == 0:  # an empty file or a pipe cannot be mapped
                return file.read(), False
            mapping = _Mapping(file.fileno(), 0, access=mmap.ACCESS_READ)
            mapping.identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
            return mapping, True
    except (FileNotFoundError, NotADirectoryError):
        raise NoSuchFile(f"the model file {path!r} does not exist") from None
    except IsADirectoryError:
        raise NoSuchFile(f"{path!r} is a folder, not a model file") from None
    except OSError as error:
        raise Fail(f"the model file {path!r} cannot be read: {error.strerror}") from error


def describe_non_model(data: Buffer) -> str:
    """A clause that says what these bytes are, for a message that says they are no model."""
    start = bytes(memoryview(data)[:256])
    if not start:
        return "it is empty"
    text = start.removeprefix(codecs.BOM_UTF8).lstrip().lower()
    for signature, description in _LOOKALIKES:
        if text.startswith(signature):
            return description
    return f"it begins with {start[:16]!r}"
