"""The types that operators compute in."""

from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT
from ortlet.plan.builder import Plan, wider


def widened(plan: Plan, x: Tensor) -> Tensor:
    """In float32, double, int64 or uint64, whichever is its kin."""
    return x if x.dtype is FLOAT else plan.cast(x, wider(x.dtype) or x.dtype)


def real(plan: Plan, x: Tensor) -> Tensor:
    """In float32 or double, so that a formula of several steps is rounded to a narrow type only once."""
    dtype = x.dtype
    return x if dtype is FLOAT else plan.cast(x, FLOAT if dtype.kind == "f" and dtype is not DOUBLE else DOUBLE)
