"""The declared types of values."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from ortlet.base.dtype import DType

Dimension: TypeAlias = int | str | None
"""A size, a symbolic name, or unknown. Equal names do not promise equal sizes: exporters reuse them."""


class TensorType(NamedTuple):
    dtype: DType
    shape: tuple[Dimension, ...] | None = None  # None when even the rank is unknown
    denotation: str = ""
    dimension_denotations: tuple[str, ...] = ()  # empty, or one for each dimension

    def __str__(self) -> str:
        return f"tensor({self.dtype})"


class SequenceType(NamedTuple):
    element: ValueType

    def __str__(self) -> str:
        return f"seq({self.element})"


class MapType(NamedTuple):
    key: DType
    value: ValueType

    def __str__(self) -> str:
        return f"map({self.key},{self.value})"


ValueType: TypeAlias = TensorType | SequenceType | MapType
