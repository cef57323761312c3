"""Means and variances, of float32 or double."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.lowering.powers import square
from ortlet.lowering.reduction import mean
from ortlet.plan.builder import Plan


def moments(plan: Plan, x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The mean and the variance."""
    center = mean(plan, x, axes)
    return center, mean_square(plan, plan.map("sub", x, center), axes)


def mean_square(plan: Plan, x: Tensor, axes: Sequence[int]) -> Tensor:
    return mean(plan, square(plan, x), axes)


def inverse_deviation(plan: Plan, variance: Tensor, epsilon: float) -> Tensor:
    return plan.map("reciprocal", plan.map("sqrt", plan.map("add", variance, epsilon)))
