"""Tensors that are made from a few numbers."""

from __future__ import annotations

import math
from typing import Any

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, INT64, STRING, DType
from ortlet.errors import InvalidArgument, InvalidGraph, Unsupported
from ortlet.lowering.constants import diagonals, positions, zero
from ortlet.lowering.operands import read_together
from ortlet.plan.builder import Integers, Number, Plan
from ortlet.plan.registry import operator

LITERAL_TYPES = {"value_float": FLOAT, "value_int": INT64, "value_string": STRING}


@operator("Constant")
def constant(plan: Plan, **attributes: Any) -> Tensor:
    if len(attributes) != 1:
        raise InvalidGraph(f"it needs exactly one value, but has the attributes {sorted(attributes)}")
    ((name, value),) = attributes.items()
    if isinstance(value, Tensor):
        return value
    if name in LITERAL_TYPES:
        return plan.scalar(LITERAL_TYPES[name], value)
    return plan.constant(LITERAL_TYPES[name.removesuffix("s")], (len(value),), value)


@operator("ConstantOfShape", since=9)
def constant_of_shape(plan: Plan, shape: Integers, *, value: Tensor | None = None) -> Tensor:
    return (zero(FLOAT) if value is None else value.reshape()).broadcast_to(plan.read(shape))


@operator("Range", since=11)
def arange(plan: Plan, start: Number, limit: Number, delta: Number, *, stash_type: int = FLOAT) -> Tensor:
    dtype = start.dtype
    if not (start.size == limit.size == delta.size == 1 and dtype is limit.dtype is delta.dtype):
        raise InvalidArgument(f"{start}, {limit} and {delta} are not scalars of one type")
    (first,), (last,), (step,) = read_together(plan, start, limit, delta)
    if step == 0:
        raise InvalidArgument("the step cannot be 0")
    if dtype.kind == "u" and max(first, last, step) >= 2**63:
        raise Unsupported("a range must lie within int64")
    if dtype.kind != "f":
        return plan.cast(positions(plan, max(-((first - last) // step), 0), first, step), dtype)

    wide = dtype if dtype.bits >= 32 else DType(stash_type)
    if wide not in (FLOAT, DOUBLE):
        raise Unsupported(f"a range of {dtype} is computed in float or double, not {wide}")
    count = (last - first) / step
    if not abs(count) < math.inf:
        raise InvalidArgument(f"the range from {first} to {last} in steps of {step} has no length")
    steps = plan.cast(positions(plan, max(math.ceil(count), 0)), wide)
    return plan.cast(plan.map("add", plan.map("mul", steps, step), first), dtype)


@operator("EyeLike", since=9)
def eye_like(plan: Plan, x: Tensor, *, dtype: int | None = None, k: int = 0) -> Tensor:
    if x.rank != 2:
        raise InvalidArgument(f"shape {list(x.shape)} is not a matrix's")
    (rows, columns), wanted = x.shape, x.dtype if dtype is None else DType(dtype)
    return diagonals(plan, rows, columns, lambda line: plan.cast(plan.map("equal", line, k), wanted))
