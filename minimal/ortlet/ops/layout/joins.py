"""Tensors that are put together from pieces."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import CopyStep, Tensor
from ortlet.errors import InvalidArgument
from ortlet.lowering.joins import concat
from ortlet.plan.builder import Integers, Plan
from ortlet.plan.registry import operator

operator("Concat", since=4)(concat)


@operator("Tile", since=6)
def tile(plan: Plan, x: Tensor, repeats: Integers) -> Tensor:
    counts = plan.read(repeats)
    if len(counts) != x.rank or min(counts, default=0) < 0:
        raise InvalidArgument(f"{counts} is not a number of repeats for each axis of shape {list(x.shape)}")
    return repeat(plan, x, counts)


def repeat(plan: Plan, x: Tensor, counts: Sequence[int]) -> Tensor:
    """The whole of each axis, a number of times over."""
    shape: list[int] = []
    once: list[int] = []
    repeated: list[int] = []
    for extent, count in zip(x.shape, counts):
        shape.append(extent * count)
        once += (extent,) if 1 in (extent, count) else (1, extent)
        repeated += (extent * count,) if 1 in (extent, count) else (count, extent)
    source = x.reshape(*once).broadcast_to(repeated)
    if source.rank == x.rank:
        return source
    y = plan.empty(x.dtype, shape, x.order)
    plan.add(CopyStep(source, y.reshape(*repeated)))
    return y
