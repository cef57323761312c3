"""Adding overlapping blocks up into an image."""

from __future__ import annotations

from collections.abc import Sequence
from operator import mul

from ortlet._core import RoutineStep, Tensor
from ortlet.base.dtype import FLOAT
from ortlet.plan.builder import Plan


def can_fold(x: Tensor, rank: int, *numbers: int) -> bool:
    return x.dtype is FLOAT and rank <= 2 and max(numbers) < 2**31


def fold(
    plan: Plan, x: Tensor, image: Sequence[int], strides: Sequence[int], dilations: Sequence[int], pads: Sequence[int]
) -> Tensor:
    """[batch, channels, place in the block..., block...] as images. What falls outside them is dropped."""
    rank = len(image)
    block, places = x.shape[2 : 2 + rank], x.shape[2 + rank :]
    if [*strides, *dilations, *pads, *image] == [*block, *[1] * rank, *[0] * rank, *map(mul, block, places)]:
        tiles = x.permute(0, 1, *[axis for i in range(2, 2 + rank) for axis in (i + rank, i)])  # nothing overlaps
        return plan.copy(tiles).reshape(*x.shape[:2], *image)
    y = plan.empty(FLOAT, (*x.shape[:2], *image))
    if len(image) == 1:
        x = x.reshape(*x.shape[:2], 1, x.shape[2], 1, x.shape[3])
        image, strides, dilations, pads = (1, *image), (1, *strides), (1, *dilations), (0, *pads)
    plan.add(RoutineStep("fold", (x,), (y.reshape(*x.shape[:2], *image),), (*strides, *dilations, *pads)))
    return y
