"""Casts between numbers and strings."""

from __future__ import annotations

import math
from functools import partial

from ortlet._core import Tensor, decimal_strings
from ortlet.base.dtype import DOUBLE, INT64, STRING, DType
from ortlet.errors import InvalidArgument
from ortlet.lowering.precision import widened
from ortlet.plan.builder import Plan


def to_strings(plan: Plan, x: Tensor) -> Tensor:
    texts: Tensor = plan.call(_format, plan.contiguous(widened(plan, x)))[0]
    return texts


def from_strings(plan: Plan, x: Tensor, dtype: DType) -> Tensor:
    numbers: Tensor = plan.call(partial(_parse, dtype), x)[0]
    return numbers


def _format(x: Tensor) -> list[Tensor]:
    if x.dtype is INT64:
        return [decimal_strings(x)]
    return [Tensor.from_values(STRING, x.shape, map(_format_float if x.dtype.kind == "f" else str, x.values()))]


def _format_float(value: float) -> str:
    """As onnxruntime writes it."""
    return "NaN" if math.isnan(value) else str(value).upper() if math.isinf(value) else f"{value:.8g}"


def _parse(dtype: DType, x: Tensor) -> list[Tensor]:
    try:
        return [Tensor.from_values(dtype, x.shape, map(float if dtype is DOUBLE else _parse_integer, x.values()))]
    except (ValueError, OverflowError) as error:
        raise InvalidArgument(f"a string cannot be cast to a number: {error}") from None


def _parse_integer(text: str) -> int:
    """Drops any fraction, and wraps into int64."""
    try:
        value = int(text)
    except ValueError:
        value = int(float(text))
    return (value + 2**63) % 2**64 - 2**63
