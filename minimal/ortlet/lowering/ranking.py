"""The largest or smallest elements along an axis."""

from __future__ import annotations

import math

from ortlet._core import RankStep, Tensor
from ortlet.base.dtype import INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import move_axis
from ortlet.lowering.precision import widened
from ortlet.plan.builder import Plan


def rank(plan: Plan, x: Tensor, axis: int, k: int, largest: bool = True) -> list[Tensor]:
    """The k best values along an axis, best first, and their positions. NaN is larger than any number."""
    rows = plan.contiguous(move_axis(widened(plan, x), axis, -1))
    *others, n = rows.shape
    if not 0 <= k <= n:
        raise InvalidArgument(f"{k} elements cannot be chosen from an axis of {n}")
    count = math.prod(others)
    values, positions = plan.empty(rows.dtype, (count, k)), plan.empty(INT64, (count, k))
    plan.add(RankStep(rows.reshape(count, n), positions, values, largest))
    return [move_axis(y.reshape(*others, k), -1, axis) for y in (plan.cast(values, x.dtype), positions)]
