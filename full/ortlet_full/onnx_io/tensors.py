"""Reads tensors: inline, sparse, or in a file beside the model."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, SparseTensorProto, TensorProto, numpy_helper

from ortlet._core import Tensor
from ortlet.base.bit_packing import packed_size
from ortlet.base.dtype import STRING
from ortlet.errors import Fail, InvalidArgument, InvalidGraph, NoSuchFile
from ortlet.format.tensors import densify
from ortlet.toolkit import describe
from ortlet_full.common.arrays import Array, to_tensor
from ortlet_full.common.protos import decode, element_type
from ortlet_full.ort_writer.builder import SIZE_LIMIT, require_fits


class ExternalData(NamedTuple):
    """Where a model's external data is."""

    folders: list[Path]  # locations are relative to the first, and must lead into one of them
    files: Mapping[str, memoryview]


def declared_size(data_type: int, dims: Sequence[int]) -> int:
    return packed_size(math.prod(dims), element_type(data_type).bits)


def read_tensor(proto: TensorProto, external: ExternalData) -> Tensor:
    return to_tensor(_read_array(proto, external))


def external_location(proto: TensorProto) -> str:
    entries: dict[str, str] = {entry.key: entry.value for entry in proto.external_data}
    return entries.get("location", "")


def initializers_by_name(graph: GraphProto) -> dict[str, TensorProto]:
    """Editing tools repeat some. Of two that differ, onnxruntime takes either, depending on their size."""
    found: dict[str, TensorProto] = {}
    for proto in graph.initializer:
        if (first := found.setdefault(proto.name, proto)) is not proto and first != proto:
            raise InvalidGraph(f"the model has two different initializers named {proto.name!r}")
    return found


def check_supplied(graph: GraphProto, tensors: Mapping[str, Tensor]) -> None:
    external = {proto.name: proto for proto in graph.initializer if proto.data_location == TensorProto.EXTERNAL}
    for name, tensor in tensors.items():
        if name not in external:
            raise InvalidArgument(f"the model has no initializer {name!r} with external data")
        dtype, shape = element_type(external[name].data_type), list(external[name].dims)
        if (dtype, shape) != (tensor.dtype, list(tensor.shape)):
            raise InvalidArgument(f"initializer {name!r} is a tensor({dtype}) of shape {shape}, not {describe(tensor)}")


def dense_equivalent(proto: SparseTensorProto, values: Tensor, indices: Tensor) -> Tensor:
    """Operators see a dense tensor."""
    require_fits(declared_size(proto.values.data_type, proto.dims))
    try:
        return densify(values, indices, tuple(proto.dims), SIZE_LIMIT)
    except InvalidGraph as error:
        raise InvalidGraph(f"sparse tensor {proto.values.name!r} is invalid: {error}") from None


def _read_array(proto: TensorProto, external: ExternalData) -> Array:
    dtype = element_type(proto.data_type)
    try:
        if min(proto.dims, default=0) < 0:
            raise ValueError(f"its shape is {list(proto.dims)}")
        if dtype is STRING:
            return np.array([decode(text) for text in proto.string_data], object).reshape(tuple(proto.dims))
        if proto.data_location == TensorProto.EXTERNAL:
            data = _read_external_data(proto, external)
            proto = TensorProto(name=proto.name, data_type=dtype, dims=proto.dims, raw_data=data)
        return numpy_helper.to_array(proto)
    except ValueError as error:
        raise InvalidGraph(f"tensor {proto.name!r} is invalid: {error}") from None


def _read_external_data(proto: TensorProto, external: ExternalData) -> bytes:
    entries = {entry.key: entry.value for entry in proto.external_data}
    location, offset = external_location(proto), int(entries.get("offset", 0))
    subject = f"tensor {proto.name!r} has its data in {location!r}"
    if not (external.folders or external.files):
        raise InvalidArgument(f"{subject}, so the model must be given by its path")
    if Path(location).drive:  # Windows would log in to a server that the model names, just to resolve the path
        raise InvalidGraph(f"{subject}, which is outside the model's folder")
    size = declared_size(proto.data_type, proto.dims)
    if int(entries.get("length", 0)) not in (0, size):
        raise ValueError(f"it takes {size} bytes, but its external data is said to have {entries['length']}")
    if external.files:
        content = external.files.get(os.path.normpath(location))
        if content is None:
            raise Fail(f"{subject}, which is not among the files that were given in memory")
        _require_span(len(content), offset, size, subject)
        return bytes(content[offset : offset + size])
    try:
        return _read_file(external.folders, location, offset, size, subject)
    except OSError as error:
        raise Fail(f"{subject}, which cannot be read: {error.strerror}") from error


def _require_span(available: int, offset: int, size: int, subject: str) -> None:
    if not 0 <= offset <= available - size:
        raise InvalidGraph(f"{subject}, which has {available} bytes: too few for {size} at offset {offset}")


def _read_file(folders: list[Path], location: str, offset: int, size: int, subject: str) -> bytes:
    path = Path(os.path.realpath(folders[0] / location))  # unlike `resolve`, it leaves a loop of links to `stat`
    if not any(path.is_relative_to(folder.resolve()) for folder in folders):
        raise InvalidGraph(f"{subject}, which is outside the model's folder")
    if not path.is_file():
        raise NoSuchFile(f"{subject}, but there is no such file beside the model")
    _require_span(path.stat().st_size, offset, size, subject)
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)
