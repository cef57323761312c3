"""Normalization over the last axes."""

from __future__ import annotations

import math

from ortlet._core import NormalizeStep, Tensor
from ortlet.base.dtype import FLOAT
from ortlet.lowering.axes import normalize_axis
from ortlet.lowering.moments import inverse_deviation, mean_square, moments
from ortlet.lowering.precision import real
from ortlet.plan.builder import Plan


def normalize(
    plan: Plan, x: Tensor, axis: int, scale: Tensor | None, bias: Tensor | None, epsilon: float, centered: bool = True
) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + bias over the axes from `axis` on, in float32 or double."""
    axis, x = normalize_axis(axis, x.rank), real(plan, x)
    if x.dtype is FLOAT:
        # The step takes a scale and a bias that are the same for each row. Any others follow it.
        row = x.shape[axis:]
        scale_row = _as_row(plan, scale, row)
        bias_row = _as_row(plan, bias, row) if scale is None or scale_row is not None else None
        rows = plan.contiguous(x).reshape(math.prod(x.shape[:axis]), math.prod(row))
        y = plan.empty(FLOAT, x.shape)
        plan.add(NormalizeStep(rows, scale_row, bias_row, y, epsilon, centered))
        scale, bias = scale if scale_row is None else None, bias if bias_row is None else None
    else:
        center, factor = row_statistics(plan, x, axis, epsilon, centered)
        y = plan.map("mul", x if center is None else plan.map("sub", x, center), factor)
    if scale is not None:
        y = plan.map("mul", y, plan.cast(scale, y.dtype).broadcast_to(y.shape))
    return y if bias is None else plan.map("add", y, plan.cast(bias, y.dtype).broadcast_to(y.shape))


def _as_row(plan: Plan, x: Tensor | None, row: tuple[int, ...]) -> Tensor | None:
    return None if x is None or x.shape != row else plan.contiguous(plan.cast(x, FLOAT))


def row_statistics(plan: Plan, x: Tensor, axis: int, epsilon: float, centered: bool) -> tuple[Tensor | None, Tensor]:
    """The mean, if x is to be centered, and the inverse of the standard deviation."""
    axes, x = range(normalize_axis(axis, x.rank), x.rank), real(plan, x)
    center, variance = moments(plan, x, axes) if centered else (None, mean_square(plan, x, axes))
    return center, inverse_deviation(plan, variance, epsilon)
