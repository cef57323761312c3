"""Lines a result up with the expected one, for the commands that compare them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, STRING, DType
from ortlet.interop.arrays import Data, describe


class Unlike(Exception):
    """Two results have no elements to compare. The message goes on from "the output"."""


def paired_tensors(actual: Data, expected: Data, where: str = "") -> Iterator[tuple[str, Tensor, Tensor]]:
    """The tensors that make up two results, in pairs of one type and shape, each after the words that place it."""
    if actual is None or expected is None:
        if actual is not expected:
            raise Unlike(where + ("is empty, and should not be" if actual is None else "has a value, and should not"))
    elif isinstance(actual, tuple) and isinstance(expected, tuple):
        if len(actual) != len(expected):
            raise Unlike(f"{where}has {len(actual)} tensors, not {len(expected)}")
        for position, pair in enumerate(zip(actual, expected)):
            yield from paired_tensors(*pair, f"{where}at position {position} ")
    elif isinstance(actual, tuple) or isinstance(expected, tuple):
        raise Unlike(
            where + ("is a sequence, not a tensor" if isinstance(actual, tuple) else "is a tensor, not a sequence")
        )
    elif (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise Unlike(f"{where}is {describe(actual)}, not {describe(expected)}")
    elif actual.dtype is DType.OBJECT:
        for position, (got, wanted) in enumerate(zip(actual.values(), expected.values())):
            if got.keys() != wanted.keys():
                raise Unlike(f"{where}has other keys in map {position}")
            yield from paired_tensors(
                _vector([*map(got.get, wanted)]), _vector([*wanted.values()]), f"{where}in map {position} "
            )
    else:
        yield where, actual, expected


def _vector(values: list[Any]) -> Tensor:
    return Tensor.from_values(STRING if str in map(type, values) else DOUBLE, (len(values),), values)
