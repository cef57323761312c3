"""Attributes as tensors, and inputs as rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT64, STRING, DType
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.lowering.operands import eager_plan

Table: TypeAlias = Sequence[Any] | Tensor  # a list that a model may give in either form


def vector(dtype: DType, table: Table) -> Tensor:
    if isinstance(table, memoryview):
        table = Tensor.from_buffer(FLOAT if table.format == "f" else INT64, (len(table),), table)
    if not isinstance(table, Tensor):
        return Tensor.from_values(dtype, (len(table),), table)
    plan = eager_plan()
    return plan.contiguous(plan.cast(table, dtype)).reshape(table.size)


def matrix(name: str, values: Sequence[float], rows: int) -> Tensor:
    if rows < 1 or not values or len(values) % rows:
        raise InvalidGraph(f"its {len(values)} {name} do not make {rows} rows")
    return Tensor.from_values(FLOAT, (rows, len(values) // rows), values)


def label_vector(integers: Sequence[int], strings: Sequence[str]) -> Tensor:
    if bool(integers) == bool(strings):
        raise InvalidGraph("it needs labels that are either integers or strings")
    return vector(INT64, integers) if integers else vector(STRING, strings)


def one_of(name: str, choice: str, choices: Collection[str]) -> str:
    if choice not in choices:
        raise InvalidGraph(f"{name} is {choice!r}, but must be one of {', '.join(choices)}")
    return choice


def as_rows(x: Tensor) -> Tensor:
    if x.rank not in (1, 2):
        raise InvalidArgument(f"it takes a row of features or a matrix of them, not {x}")
    return x if x.rank == 2 else x.reshape(1, x.size)
