"""NumPy's .npy and .npz files, for devices that have no NumPy. Pickles are never read."""

from __future__ import annotations

import ast
import zipfile
import zlib
from collections.abc import Mapping
from math import prod
from pathlib import Path

from ortlet._core import Tensor
from ortlet.base.dtype import STRING, DType
from ortlet.base.text import printable
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.interop.arrays import NUMPY_TYPES

_MAGIC = b"\x93NUMPY"
_HEADER_ALIGNMENT = 64
_TYPES = {f"{dtype.kind}{dtype.itemsize}": dtype for dtype in NUMPY_TYPES}


def read(path: Path) -> Tensor | dict[str, Tensor]:
    """The array of a .npy file, or the named ones of a .npz file, whatever its suffix."""
    with path.open("rb") as file:
        try:
            if (start := file.read(len(_MAGIC))) == _MAGIC:
                return _decode(start + file.read())
            with zipfile.ZipFile(file) as archive:
                return {name.removesuffix(".npy"): _decode(archive.read(name)) for name in archive.namelist()}
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
            raise InvalidArgument(f"{path} is not a .npy or .npz file, or is damaged") from None
        except InvalidArgument as error:
            raise InvalidArgument(f"{path}: {error}") from None


def write(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Writes one tensor if the suffix is .npy, and otherwise a .npz archive."""
    encoded = {name: _encode(tensor) for name, tensor in tensors.items()}
    if path.suffix.lower() != ".npy":
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in encoded.items():
                archive.writestr(f"{printable(name)}.npy", data)
    elif len(encoded) == 1:
        path.write_bytes(*encoded.values())
    else:
        raise InvalidArgument(f"{path} can hold one array, and there are {len(encoded)}: name a .npz file")


def _decode(data: bytes) -> Tensor:
    header_start = 10 if data[6:7] == b"\x01" else 12  # the header's length takes 2 bytes in version 1, and later 4
    body_start = header_start + int.from_bytes(data[8:header_start], "little")
    try:
        header = ast.literal_eval(data[header_start:body_start].decode())
        shape, descr, reverse = [int(size) for size in header["shape"]], str(header["descr"]), header["fortran_order"]
        if reverse:
            shape.reverse()
        tensor = _decode_elements(descr, shape, memoryview(data)[body_start:])
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError):
        raise InvalidArgument("it holds something other than NumPy arrays, or is damaged") from None
    if not reverse:
        return tensor
    tensor = tensor.permute(*reversed(range(tensor.rank)))
    if tensor.dtype is STRING:
        return Tensor.from_values(STRING, tensor.shape, tensor.values())
    return Tensor.from_buffer(tensor.dtype, tensor.shape, tensor.tobytes())


def _decode_elements(descr: str, shape: list[int], body: memoryview) -> Tensor:
    order, code = descr[:1], descr[1:]
    if code.startswith(("U", "S")):
        width = int(code[1:]) * (4 if code[0] == "U" else 1)
        if len(body) != width * prod(shape):
            raise InvalidArgument("its strings are cut short")
        encoding = "utf-8" if code[0] == "S" else "utf-32-be" if order == ">" else "utf-32-le"
        cells = (body[start : start + width] for start in range(0, len(body), width or 1))
        return Tensor.from_values(STRING, shape, [str(cell, encoding).rstrip("\0") for cell in cells])
    if code not in _TYPES:
        hint = ", which is a pickle; save strings with dtype=str" if code == "O" else ""
        raise InvalidArgument(f"ortlet does not read arrays of type {descr}{hint}")
    dtype = _TYPES[code]
    if order != ">":
        return Tensor.from_buffer(dtype, shape, body)
    width = dtype.itemsize // (2 if dtype.kind == "c" else 1)
    numbers = Tensor.from_buffer(DType.UINT8, (len(body) // width, width), body)
    return Tensor.from_buffer(dtype, shape, numbers.slice(1, width - 1, width, -1).tobytes())


def _encode(tensor: Tensor) -> bytes:
    if tensor.dtype is STRING:
        texts = tensor.values()
        width = max([1, *map(len, texts)])
        descr, body = f"<U{width}", "".join(text.ljust(width, "\0") for text in texts).encode("utf-32-le", "replace")
    elif tensor.dtype in NUMPY_TYPES:
        descr, body = f"<{tensor.dtype.kind}{tensor.itemsize}", tensor.tobytes()
    else:
        raise Unsupported(f"NumPy's files cannot hold a tensor({tensor.dtype})")
    header = repr({"descr": descr, "fortran_order": False, "shape": tensor.shape}).encode()
    header += b" " * (-(len(header) + 11) % _HEADER_ALIGNMENT) + b"\n"
    return b"".join([_MAGIC, b"\x01\x00", len(header).to_bytes(2, "little"), header, body])
