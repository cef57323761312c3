"""Normalization within and across the channels of an image, and along chosen axes."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import CopyStep, Tensor
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import channels_first, channels_last, normalize_axes, normalize_axis
from ortlet.lowering.moments import inverse_deviation, mean_squared_distance, moments
from ortlet.lowering.normalization import normalize
from ortlet.lowering.powers import power, square
from ortlet.lowering.precision import real
from ortlet.lowering.reduction import mean, norm
from ortlet.ops.normalization.layer import stashed
from ortlet.ops.normalization.scaling import scale_channels
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("InstanceNormalization", since=6)
def instance_normalization(plan: Plan, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return group_normalization(plan, x, scale, bias, num_groups=max(_channels(x), 1), epsilon=epsilon, version=21)


@operator("GroupNormalization", since=18)
def group_normalization(
    plan: Plan,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    version: int,
) -> Tensor:
    """Before version 21, the channels of a group share their scale and bias."""
    channels = _channels(x)
    if num_groups < 1 or channels % num_groups:
        raise InvalidArgument(f"{channels} channels cannot be split into {num_groups} groups")
    members = channels // num_groups if version >= 21 else 1
    if not scale.shape == bias.shape == (num_groups * members,):
        raise InvalidArgument(f"{scale} and {bias} are not vectors of {num_groups * members}")
    groups = real(plan, stashed(plan, x, stash_type)).reshape(
        x.shape[0], num_groups, channels // num_groups, *x.shape[2:]
    )
    scale, bias = (plan.cast(t, groups.dtype).reshape(num_groups, members, *(1,) * (x.rank - 2)) for t in (scale, bias))
    if groups.is_contiguous or groups.strides[-1] == 1:
        y = normalize(plan, groups, 2, None, None, epsilon).reshape(*x.shape)
        each = (*groups.shape[1:3], *scale.shape[2:])
        scale, bias = (plan.reshape(t.broadcast_to(each), (channels, *each[2:])) for t in (scale, bias))
        return plan.cast(scale_channels(plan, y, scale, bias), x.dtype)
    # Over the axes that lie outside the groups in memory, and then over the others, so that nothing is copied.
    axes = [axis for axis in range(2, groups.rank) if groups.shape[axis] != 1]
    outer = [axis for axis in axes if groups.strides[axis] > groups.strides[1]]
    inner = [axis for axis in axes if axis not in outer]
    first, second = (outer, inner) if outer else (inner, [])
    center = _mean_if_any(plan, mean(plan, groups, first), second)
    variance = _mean_if_any(plan, mean_squared_distance(plan, groups, center, first), second)
    factor = plan.map("mul", inverse_deviation(plan, variance, epsilon), scale)
    y = plan.map("add", plan.map("mul", plan.map("sub", groups, center), factor), bias)
    return plan.cast(plan.reshape(y, x.shape), x.dtype)


def _mean_if_any(plan: Plan, x: Tensor, axes: Sequence[int]) -> Tensor:
    return mean(plan, x, axes) if axes else x


def _channels(x: Tensor) -> int:
    if x.rank < 2:
        raise InvalidArgument(f"{x} has no axis of channels")
    return x.shape[1]


@operator("LRN")
def local_response_normalization(
    plan: Plan, x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    channels, wide = _channels(x), channels_last(real(plan, x))
    if size < 1:
        raise InvalidArgument(f"the size must be positive, not {size}")
    if x.size == 0:
        return x
    before, after = min((size - 1) // 2, channels - 1), min(size // 2, channels - 1)
    padded = plan.empty(wide.dtype, (*wide.shape[:-1], before + channels + after))
    margins = padded.slice(-1, 0, before), padded.slice(-1, before + channels, after)
    plan.add(
        CopyStep(square(plan, wide), padded.slice(-1, before, channels)),
        *[CopyStep(plan.scalar(wide.dtype, 0).broadcast_to(margin.shape), margin) for margin in margins],
    )
    energy = padded.slice(-1, 0, channels)
    for offset in range(1, before + after + 1):
        energy = plan.map("add", energy, padded.slice(-1, offset, channels))
    divisor = power(plan, plan.map("add", plan.map("mul", energy, alpha / size), bias), beta)
    return plan.cast(channels_first(plan.map("div", wide, divisor)), x.dtype)


@operator("LpNormalization")
def lp_normalization(plan: Plan, x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    if p not in (1, 2):
        raise InvalidArgument(f"p must be 1 or 2, not {p}")
    wide = real(plan, x)
    length = norm(plan, wide, [normalize_axis(axis, x.rank)], p)
    return plan.cast(plan.map("div", wide, plan.map("where", plan.map("equal", length, 0), 1, length)), x.dtype)


@operator("MeanVarianceNormalization")
def image_normalization(plan: Plan, x: Tensor, *, across_channels: int = 0, normalize_variance: int = 1) -> Tensor:
    """As in onnxruntime, the statistics are those of the whole batch."""
    axes = (0, 1, 2, 3) if across_channels else (0, 2, 3)
    if normalize_variance:
        return mean_variance_normalization(plan, x, axes=axes)
    return plan.map("sub", x, mean(plan, x, normalize_axes(axes, x.rank)))


@operator("MeanVarianceNormalization", since=9)
def mean_variance_normalization(
    plan: Plan, x: Tensor, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9
) -> Tensor:
    wide = real(plan, x)
    center, variance = moments(plan, wide, normalize_axes(axes, x.rank) or range(x.rank))
    deviation = plan.map("add", plan.map("sqrt", variance), epsilon)
    return plan.cast(plan.map("div", plan.map("sub", wide, center), deviation), x.dtype)
