"""Tensors that are made from a few numbers."""

from __future__ import annotations

from collections.abc import Callable

from ortlet._core import PositionsStep, Tensor
from ortlet.base.dtype import INT64, STRING, DType
from ortlet.plan.builder import Plan


def zero(dtype: DType) -> Tensor:
    """A scalar of any type: the empty string, or no bits set."""
    if dtype is STRING:
        return Tensor.from_values(STRING, (), ("",))
    return Tensor.from_buffer(dtype, (), bytes(dtype.itemsize))


def positions(plan: Plan, count: int, start: int = 0, step: int = 1) -> Tensor:
    """A vector of evenly spaced int64."""
    y = plan.empty(INT64, (count,))
    plan.add(PositionsStep(y, start, step))
    return y


def diagonals(plan: Plan, rows: int, columns: int, each: Callable[[Tensor], Tensor] = lambda line: line) -> Tensor:
    """For each element of a matrix, how far above the main diagonal it is, or what `each` makes of that.

    Every row is a stretch of one line, so `each` is applied to that alone.
    """
    line = each(positions(plan, rows + columns, -rows))
    return line.strided((rows, columns), (-1, 1), rows)
