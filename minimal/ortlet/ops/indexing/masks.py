"""Between masks and positions."""

from __future__ import annotations

import math

from ortlet._core import Tensor
from ortlet.base.dtype import BOOL, INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import normalize_axis
from ortlet.lowering.constants import diagonals, zero
from ortlet.lowering.gathering import take
from ortlet.lowering.masks import nonzero
from ortlet.lowering.precision import real
from ortlet.ops.indexing.scatter import scatter_elements
from ortlet.plan.builder import Number, Plan
from ortlet.plan.registry import operator

operator("NonZero", since=9)(nonzero)


@operator("Compress", since=9)
def compress(plan: Plan, x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    condition = plan.reshape(condition, (condition.size,))
    if axis is None:
        x, axis = plan.reshape(x, (x.size,)), 0
    axis = normalize_axis(axis, x.rank)
    kept = nonzero(plan, condition.slice(0, 0, min(condition.size, x.shape[axis])))
    return take(plan, x, kept.select(0, 0), axis)


@operator("OneHot", since=9)
def one_hot(plan: Plan, indices: Tensor, depth: Number, values: Tensor, *, axis: int = -1, version: int) -> Tensor:
    if depth.size != 1 or values.shape != (2,):
        raise InvalidArgument(f"it needs one depth and two values, not {depth} and {values}")
    (number,) = plan.read(depth)
    if not -1 < number < 2**63:
        raise InvalidArgument(f"the depth cannot be {number}")
    classes = int(number)
    axis = normalize_axis(axis, indices.rank + 1)
    blank = values.select(0, 0).broadcast_to((*indices.shape[:axis], classes, *indices.shape[axis:]))
    if classes == 0:
        return blank
    if indices.dtype.kind == "f":  # a cast would take NaN for class 0
        wide = real(plan, indices)
        indices = plan.map("where", plan.map("equal", wide, wide), wide, math.inf)
    chosen = plan.cast(indices, INT64).reshape(*indices.shape[:axis], 1, *indices.shape[axis:])
    places = plan.map("min", plan.map("max", chosen, -classes if version >= 11 else 0), classes - 1)
    marks = take(plan, values, plan.cast(plan.map("equal", places, chosen), INT64), 0)  # off, for an index outside
    return scatter_elements(plan, blank, places, marks, axis=axis)


@operator("Trilu", since=14)
def triangle(plan: Plan, x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    if x.rank < 2 or (k is not None and k.size != 1):
        raise InvalidArgument(f"it needs matrices and one diagonal, not {x} and {k}")
    (rows, columns), edge = x.shape[-2:], 0 if k is None else k.reshape()
    kept = diagonals(
        plan, rows, columns, lambda line: plan.map("less_equal", *((edge, line) if upper else (line, edge)))
    )
    return plan.map("and", kept, x) if x.dtype is BOOL else plan.map("where", kept, x, zero(x.dtype))
