"""Windows as a view, for the types and results that the tuned kernels do not cover."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.base.dtype import INT64
from ortlet.lowering.joins import pad_with
from ortlet.lowering.reduction import reduce
from ortlet.lowering.windows import WindowAxis
from ortlet.plan.builder import Plan

NOWHERE = 1 << 62  # an index that any real one is below


def patches_of(plan: Plan, x: Tensor, window: Sequence[WindowAxis], padding: float) -> Tensor:
    """[batch, channels, image...] as [batch, channels, outputs..., taps...]."""
    reaches = [(along.outputs - 1) * along.stride + (along.size - 1) * along.dilation + 1 for along in window]
    after = [max(reach - along.before - extent, 0) for reach, along, extent in zip(reaches, window, x.shape[2:])]
    x = pad_with(plan, x, [0, 0, *[along.before for along in window]], [0, 0, *after], plan.scalar(x.dtype, padding))
    places = [(along.outputs, along.stride * stride) for along, stride in zip(window, x.strides[2:])]
    taps = [(along.size, along.dilation * stride) for along, stride in zip(window, x.strides[2:])]
    extents, strides = zip(*zip(x.shape[:2], x.strides), *places, *taps)
    return x.strided(extents, strides)


def reduce_patches(plan: Plan, name: str, patches: Tensor) -> Tensor:
    rank = patches.rank // 2 + 1
    return reduce(plan, name, patches, range(rank, patches.rank)).reshape(*patches.shape[:rank])


def positions_of_maxima(
    plan: Plan, x: Tensor, maxima: Tensor, window: Sequence[WindowAxis], column_major: bool
) -> Tensor:
    """The flat index in `x` of the first element of each window that equals its maximum."""
    indices = plan.constant(INT64, x.shape[2:], range(math.prod(x.shape[2:])))
    candidates = patches_of(plan, indices.reshape(1, 1, *indices.shape), window, NOWHERE)
    spread = (*maxima.shape, *(1,) * len(window))
    patches = patches_of(plan, x, window, 0)
    # A NaN makes the maximum NaN, and equals nothing.
    candidates = plan.map(
        "where",
        plan.map("equal", patches, patches),
        plan.map("where", plan.map("equal", patches, maxima.reshape(*spread)), candidates, NOWHERE),
        candidates,
    )
    first = reduce_patches(plan, "min", candidates)
    is_found = plan.map("less", first, NOWHERE)  # a dilated window can step over the whole image
    first = plan.map("where", is_found, _transposed_index(plan, first, x.shape[2:]) if column_major else first, -1)
    starts = range(0, x.size, indices.size) if x.size else [0] * math.prod(x.shape[:2])
    return plan.map("add", first, plan.constant(INT64, (*x.shape[:2], *(1,) * len(window)), starts))


def _transposed_index(plan: Plan, index: Tensor, shape: Sequence[int]) -> Tensor:
    result = plan.scalar(INT64, 0)
    for extent in reversed(shape):
        outer = plan.map("div", index, extent)
        coordinate = plan.map("sub", index, plan.map("mul", outer, extent))
        result, index = plan.map("add", plan.map("mul", result, extent), coordinate), outer
    return result
