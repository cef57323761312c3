"""The declared types of values."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias, TypeVar

from ortlet.base.dtype import DType

Dimension: TypeAlias = int | str | None
"""A size, a symbolic name, or unknown. Equal names do not promise equal sizes: exporters reuse them."""
Declared = TypeVar("Declared", bound="ValueType | None")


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


class OptionalType(NamedTuple):
    """Only of a model's inputs and outputs. Inside the graph, an optional has the type of what it holds."""

    element: ValueType
    is_optional: bool = True  # or, as a tuple, it would equal the type of a sequence

    def __str__(self) -> str:
        return f"optional({self.element})"


ValueType: TypeAlias = TensorType | SequenceType | MapType | OptionalType


def held_type(declared: Declared) -> ValueType | Declared:
    return declared.element if isinstance(declared, OptionalType) else declared
