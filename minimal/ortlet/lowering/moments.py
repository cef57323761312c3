"""Means and variances, of float32 or double."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import RoutineStep, Tensor
from ortlet.base.dtype import FLOAT
from ortlet.lowering.powers import square
from ortlet.lowering.reduction import as_rows, mean
from ortlet.plan.builder import Plan

FEWEST_DEVIATIONS = 256  # that lie together, and so repay a call of their own


def moments(plan: Plan, x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The mean and the variance."""
    center = mean(plan, x, axes)
    return center, mean_squared_distance(plan, x, center, axes)


def mean_squared_distance(plan: Plan, x: Tensor, center: Tensor, axes: Sequence[int]) -> Tensor:
    """`center` is the same all along the axes."""
    rows, order = as_rows(plan, x, axes)
    outer, n, inner = rows.shape
    if x.dtype is not FLOAT or n * inner < FEWEST_DEVIATIONS:
        return mean_square(plan, plan.map("sub", x, center), axes)
    sums = plan.empty(FLOAT, [1 if axis in axes else extent for axis, extent in enumerate(x.shape)], order)
    centers = plan.contiguous(center.broadcast_to(sums.shape).permute(*order)).reshape(outer, inner)
    plan.add(RoutineStep("deviations", (rows, centers), (sums.permute(*order).reshape(outer, inner),)))
    return plan.map("div", sums, Tensor.from_values(FLOAT, (), (n,)))


def mean_square(plan: Plan, x: Tensor, axes: Sequence[int]) -> Tensor:
    return mean(plan, square(plan, x), axes)


def inverse_deviation(plan: Plan, variance: Tensor, epsilon: float) -> Tensor:
    return plan.map("reciprocal", plan.map("sqrt", plan.map("add", variance, epsilon)))
