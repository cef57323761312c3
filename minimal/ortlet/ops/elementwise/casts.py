from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, INT64, STRING, DType
from ortlet.errors import InvalidArgument
from ortlet.ops.elementwise.spelling import from_strings, to_strings
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

_ROUND_MODES = ("up", "nearest", "down")  # as the kernel numbers them


@operator("Cast", since=6)
def cast(plan: Plan, x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    dtype = DType(to)
    if x.dtype is dtype:
        return x
    if dtype is STRING:
        return to_strings(plan, x)
    if x.dtype is STRING:
        x = from_strings(plan, x, INT64 if dtype.kind in "iu" else DOUBLE)

    if dtype.kind == "f" and dtype.bits < 32:
        if round_mode not in _ROUND_MODES:
            raise InvalidArgument(f"round_mode must be up, nearest or down, not {round_mode!r}")
        if x.dtype.bits >= 32 and x.dtype is not FLOAT:
            x = plan.map("to_odd_float", plan.cast(x, DOUBLE))  # so that rounding twice does no harm
        return plan.map(f"to_{dtype}", plan.cast(x, FLOAT), p=not saturate, q=_ROUND_MODES.index(round_mode))
    if dtype.bits < 8:
        return _to_narrow_integer(plan, x, dtype)
    return plan.cast(x, dtype)


def _to_narrow_integer(plan: Plan, x: Tensor, dtype: DType) -> Tensor:
    """An integer that is out of range wraps. For a float ONNX leaves the result open, and its reference gives 0."""
    whole = plan.cast(x, INT64)
    y = plan.map(f"to_{dtype}", whole, p=True)
    if x.dtype.kind != "f":
        return y
    return plan.cast(plan.map("where", plan.map("equal", plan.cast(y, INT64), whole), whole, 0), dtype)


@operator("CastLike", since=15)
def cast_like(plan: Plan, x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return cast(plan, x, to=like.dtype, saturate=saturate, round_mode=round_mode)


@operator("BitCast", since=26)
def bit_cast(plan: Plan, x: Tensor, *, to: int) -> Tensor:
    if DType(to).bits != x.dtype.bits:
        raise InvalidArgument(f"{x.dtype} and {DType(to)} do not have the same number of bits")
    return x.bitcast(DType(to))
