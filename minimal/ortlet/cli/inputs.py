"""A model's inputs, from files, from the command line, or generated."""

from __future__ import annotations

import argparse
import json
import os
import random
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

from ortlet._core import Tensor
from ortlet.api.feeds import Inputs, list_names
from ortlet.api.session import InferenceSession
from ortlet.api.value import OrtValue
from ortlet.base.dtype import STRING, DType
from ortlet.cli.arguments import count
from ortlet.cli.terminal import format_shape, say_table
from ortlet.errors import InvalidArgument
from ortlet.graph.types import TensorType, ValueType
from ortlet.interop import npy
from ortlet.interop.arrays import from_lists

INPUT_PREFIX, OUTPUT_PREFIX, KEYS_PREFIX = "in:", "out:", "keys:"  # in the .npz file of a test case
_RANDOM_PERIOD = 4099  # random numbers repeat after a prime count, which is quick and lines up with no axis
_MAX_GENERATED_BYTES = 1 << 32


def add_input_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("inputs", "Those that are not given are generated.")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument(
        "-i",
        "--input",
        metavar="[NAME=]VALUE",
        help="a .npy file, a .npz file of named arrays, or JSON such as sr=16000",
        **repeated,
    )
    group.add_argument(
        "--dim", type=_dimension, metavar="NAME=N", help="a named dimension's size (default: 1)", **repeated
    )
    group.add_argument(
        "--shape", type=named_shape, metavar="NAME=1,3,N,N", help="a generated input's shape", **repeated
    )
    group.add_argument("--seed", type=count, default=0, metavar="N", help="seed of the generator (default: 0)")


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=N")
    return name, count(size.strip())


def named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    return name, tuple(map(count, sizes.strip("[]() ").lower().replace("x", " ").replace(",", " ").split()))


def gather_inputs(session: InferenceSession, args: argparse.Namespace, *, show: bool) -> dict[str, OrtValue]:
    """Every input that the session needs, already of its declared type."""
    inputs = session._inputs
    given: dict[str, tuple[object, str]] = {}
    for argument in args.input:
        for name, value, origin in _read_argument(inputs, argument):
            inputs.check_name(name)
            if name in given:
                raise InvalidArgument(f"input {name!r} is given twice")
            _check_stored_type(name, inputs.types[name], value, origin)
            given[name] = value, origin

    missing = {name: inputs.types[name] for name in inputs.required if name not in given}
    shapes = {name or _only_input(inputs, "--shape"): shape for name, shape in args.shape}
    _check_sizes(missing, shapes, dict(args.dim))
    sizes = _sizes_of_given(inputs, given) | dict(args.dim)
    generator = random.Random(args.seed)
    for name, declared in missing.items():
        given[name] = _generate(name, declared, shapes.get(name), sizes, generator), "generated"

    feeds = {name: OrtValue(inputs.convert(name, value), inputs.types[name]) for name, (value, _) in given.items()}
    if show:
        say_table([(name, *describe_type(value), given[name][1]) for name, value in feeds.items()], "Inputs")
    return feeds


def describe_type(value: OrtValue) -> tuple[str, str]:
    return value.data_type(), format_shape(value.shape()) if value.is_tensor() else ""


def _read_argument(inputs: Inputs, argument: str) -> Iterator[tuple[str, object, str]]:
    """The names, values and origins that one --input gives. Both names and paths may have "=" in them."""
    name = max((name for name in inputs.types if argument.startswith(f"{name}=")), key=len, default="")
    text = argument.removeprefix(f"{name}=")
    if not name and "=" in argument and not Path(argument).exists():
        inputs.check_name(argument.partition("=")[0])
    if not text:
        raise InvalidArgument(f"--input {argument!r} gives no file or value")
    try:
        contents = json.loads(text)
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith(("[", "{", '"')):
            raise InvalidArgument(f"--input {argument} is not valid JSON: {error}") from None
    else:
        yield name or _only_input(inputs, text), contents, "given"
        return

    contents = npy.read(Path(os.path.expanduser(text)))  # noqa: PTH111 (Path's raises for an unknown user)
    if isinstance(contents, Tensor):
        yield name or _only_input(inputs, text), contents, text
        return
    arrays = with_prefix(contents, INPUT_PREFIX) or contents
    if not name:
        yield from ((key, array, text) for key, array in arrays.items())
    elif name in arrays or len(arrays) == 1:
        yield name, arrays.get(name, next(iter(arrays.values()))), text
    else:
        raise InvalidArgument(f"{text} has no array {name!r}; it has {list_names(arrays)}")


def _check_stored_type(name: str, declared: ValueType | None, value: object, origin: str) -> None:
    """NumPy saves float64 unless it is told otherwise, which few models take."""
    if isinstance(value, Tensor) and isinstance(declared, TensorType) and value.dtype is not declared.dtype:
        cure = " after .astype(np.float32)" if declared.dtype is DType.FLOAT else " with that type"
        raise InvalidArgument(f"input {name!r} is a {declared}, but {origin} holds {value.dtype}: save it{cure}")


def with_prefix(arrays: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}


def _only_input(inputs: Inputs, what: str) -> str:
    if len(inputs.required) != 1:
        raise InvalidArgument(f"put NAME= before {what} to say which input it is for: {list_names(inputs.required)}")
    return inputs.required[0]


def _dimensions(declared: ValueType | None) -> tuple[object, ...]:
    return declared.shape or () if isinstance(declared, TensorType) else ()


def _check_sizes(
    missing: dict[str, ValueType | None], shapes: dict[str, tuple[int, ...]], sizes: dict[str, int]
) -> None:
    free = {size: None for declared in missing.values() for size in _dimensions(declared) if isinstance(size, str)}
    if unknown := [name for name in shapes if name not in missing]:
        raise InvalidArgument(f"--shape: {unknown[0]!r} is not among the generated inputs: {list_names(missing)}")
    if sizes and not free:
        raise InvalidArgument("--dim: no generated input has a named dimension; give a whole shape with --shape")
    if unknown := [name for name in sizes if name not in free]:
        raise InvalidArgument(f"--dim: {unknown[0]!r} is not among the dimensions to generate: {list_names(free)}")


def _sizes_of_given(inputs: Inputs, given: dict[str, tuple[object, str]]) -> dict[Any, int]:
    """Lets a generated mask, say, take its length from the tokens that were given."""
    sizes: dict[Any, int] = {}
    for name, (value, _) in given.items():
        if isinstance(tensor := inputs.convert(name, value), Tensor):
            sizes |= {key: size for key, size in zip(_dimensions(inputs.types[name]), tensor.shape) if key is not None}
    return sizes


def _generate(
    name: str,
    declared: ValueType | None,
    shape: tuple[int, ...] | None,
    sizes: dict[Any, int],
    generator: random.Random,
) -> Tensor:
    if not isinstance(declared, TensorType):
        raise InvalidArgument(f"input {name!r} is a {declared}, which cannot be generated: give it with --input")
    if shape is None:
        if declared.shape is None:
            raise InvalidArgument(f"the model does not give the rank of input {name!r}: use --shape or --input")
        shape = tuple(size if isinstance(size, int) else sizes.get(size, 1) for size in declared.shape)
    dtype, size = declared.dtype, prod(shape)
    if size * dtype.itemsize > _MAX_GENERATED_BYTES:
        raise InvalidArgument(f"input {name!r} of shape {format_shape(shape)} is too large to generate (over 4 GiB)")
    if dtype is STRING:
        return Tensor.from_values(dtype, shape, ["text"] * size)
    period = _sample(dtype, min(size, _RANDOM_PERIOD), generator)
    data = bytearray(period) * -(-size // _RANDOM_PERIOD)
    return Tensor.from_buffer(dtype, shape, memoryview(data)[: size * dtype.itemsize])


def _sample(dtype: DType, size: int, generator: random.Random) -> bytes:
    if dtype in (DType.UINT8, DType.INT8):
        return generator.randbytes(size)
    if dtype.kind in "iub":  # wider integers are indices, lengths and masks, for all of which 1 is valid
        return (1).to_bytes(dtype.itemsize, "little") * size
    return from_lists([generator.random() for _ in range(size)], dtype).tobytes()
