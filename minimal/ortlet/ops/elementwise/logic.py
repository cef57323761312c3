"""Comparisons, and operations on truth values and bits."""

from __future__ import annotations

import math

from ortlet._core import Tensor
from ortlet.base.dtype import STRING
from ortlet.errors import InvalidArgument
from ortlet.lowering.precision import real
from ortlet.lowering.strings import equal_strings
from ortlet.ops.elementwise.arithmetic import define_map
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

define_map("Not", "not", since=1)
define_map("LessOrEqual", "less_equal", since=12)
for _op in ("And", "Less", "Or", "Where", "Xor"):
    define_map(_op, _op.lower(), since=7)
for _op in ("And", "Not", "Or", "Xor"):
    define_map(f"Bitwise{_op}", f"bit_{_op.lower()}", since=18)


@operator("Greater", since=7)
def greater(plan: Plan, a: Tensor, b: Tensor) -> Tensor:
    return plan.map("less", b, a)


@operator("GreaterOrEqual", since=12)
def greater_or_equal(plan: Plan, a: Tensor, b: Tensor) -> Tensor:
    return plan.map("less_equal", b, a)


@operator("Equal", since=7)
def equal(plan: Plan, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype is STRING:
        return equal_strings(plan, a, b)
    return plan.map("equal", a, b)


@operator("IsNaN", since=9)
def is_nan(plan: Plan, x: Tensor) -> Tensor:
    x = real(plan, x)
    return plan.map("not", plan.map("equal", x, x))


@operator("IsInf", since=10)
def is_inf(plan: Plan, x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    x = real(plan, x)
    if detect_negative and detect_positive:
        x = plan.map("abs", x)
    return plan.map("equal", x, math.inf if detect_positive else -math.inf if detect_negative else math.nan)


@operator("BitShift", since=11)
def bit_shift(plan: Plan, x: Tensor, places: Tensor, *, direction: str) -> Tensor:
    if direction not in ("LEFT", "RIGHT"):
        raise InvalidArgument(f"the direction must be LEFT or RIGHT, not {direction!r}")
    return plan.map(f"shift_{direction.lower()}", x, places)
