"""Tells an input file's kind by its content, and hands it to its reader."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from ortlet._core import Tensor
from ortlet.api.feeds import Inputs
from ortlet.cli.arguments import only_input
from ortlet.cli.media.pictures import check_picture_options, read_picture
from ortlet.cli.media.sound import read_sound
from ortlet.errors import InvalidArgument
from ortlet.graph.types import TensorType
from ortlet.interop.arrays import elements, from_lists

_Read = dict[str, tuple[object, str]]  # each input's value and its origin


def read_inputs(path: Path, inputs: Inputs, name: str, args: argparse.Namespace) -> Iterator[tuple[str, object, str]]:
    """The names, values and origins that a file gives. `name` is empty unless the user said which input it is for."""
    data = path.read_bytes()
    try:
        contents = json.loads(data)
    except (ValueError, RecursionError) as error:
        if path.suffix.lower() == ".json":
            raise InvalidArgument(f"{path} is not valid JSON: {error}") from None
    else:
        yield from ((key, value, str(path)) for key, value in _by_input(contents, path, inputs, name).items())
        return

    name = name or only_input(inputs, path)
    read = read_sound if data[8:12] == b"WAVE" else read_picture
    try:
        tensor, steps = read(data, _wanted(inputs, name, args), args)
    except InvalidArgument as error:
        raise InvalidArgument(f"{path}, for input {name!r}: {error}") from None
    yield name, tensor, f"{path}: {', '.join(steps)}"


def finish_inputs(given: _Read, inputs: Inputs, args: argparse.Namespace) -> _Read:
    """Once all are read. NumPy saves float64 unless it is told otherwise, which few models take."""
    check_picture_options(args, [origin for _, origin in given.values()])
    converted: _Read = {}
    for name, (value, origin) in given.items():
        declared = inputs.types[name]
        if isinstance(value, Tensor) and isinstance(declared, TensorType) and value.dtype is not declared.dtype:
            if not value.dtype.kind == declared.dtype.kind == "f":
                stored = f"{origin} holds {value.dtype}"
                raise InvalidArgument(f"input {name!r} is a {declared}, but {stored}: save it with the input's type")
            tensor = from_lists(elements(value), declared.dtype).reshape(*value.shape)
            converted[name] = tensor, f"{origin}, converted from {value.dtype}"
    return given | converted


def _by_input(contents: object, path: Path, inputs: Inputs, name: str) -> dict[str, object]:
    """An object holds inputs by their names, unless it is itself the value of an input that is a map."""
    if isinstance(contents, dict):
        if name in contents and isinstance(inputs.types[name], TensorType):
            return {name: contents[name]}
        takes_only_tensors = all(isinstance(declared, TensorType) for declared in inputs.types.values())
        if not name and (takes_only_tensors or contents.keys() <= inputs.types.keys()):
            return contents
    return {name or only_input(inputs, path): contents}


def _wanted(inputs: Inputs, name: str, args: argparse.Namespace) -> TensorType:
    """The input's type, with the sizes that --shape and --dim give."""
    declared, shapes, sizes = inputs.types[name], dict(args.shape), dict(args.dim)
    if not isinstance(declared, TensorType) or declared.dtype.kind not in "fiu":
        raise InvalidArgument(f"only a JSON or NumPy file can give a {declared}")
    shape = shapes.get(name, shapes.get("", declared.shape))
    if shape is None:
        raise InvalidArgument("the model does not give the input's rank: use --shape")
    return TensorType(declared.dtype, tuple(sizes.get(size, size) for size in shape))
