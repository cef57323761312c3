"""A dilated convolution that lies mostly in its padding, as a sum of pointwise ones."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ortlet._core import Tensor
from ortlet.lowering.joins import pad_with
from ortlet.lowering.windows import WindowAxis
from ortlet.plan.builder import Plan

TAP_OVERHEAD = 64  # what placing and adding one tap's product costs for each output, in multiply-adds
MOST_TAPS = 49  # each is a few steps to plan


class Reach(NamedTuple):
    """The outputs along an axis for which one tap lies in the image."""

    tap: int
    first: int
    length: int
    pixel: int  # that the first of them reads


def _reaches(along: WindowAxis, extent: int) -> list[Reach]:
    found = []
    for tap in range(along.size):
        offset = tap * along.dilation - along.before
        first, stop = max(-(offset // along.stride), 0), min(-((offset - extent) // along.stride), along.outputs)
        if first < stop:
            found.append(Reach(tap, first, stop - first, first * along.stride + offset))
    return found


def sparse_reaches(x: Tensor, window: Sequence[WindowAxis], overhead: int = TAP_OVERHEAD) -> list[list[Reach]] | None:
    """Those of each axis, if going tap by tap pays. `x` has channels last."""
    taps = math.prod(along.size for along in window)
    if max(along.dilation for along in window) == 1 or taps > MOST_TAPS:
        return None
    reaches = [_reaches(along, extent) for along, extent in zip(window, x.shape[1:])]
    products = x.shape[-1] * math.prod(sum(reach.length for reach in axis) for axis in reaches)
    outputs = math.prod(along.outputs for along in window)
    pays = 0 < products < outputs * (0.75 * x.shape[-1] * taps - overhead * math.prod(map(len, reaches)))
    return reaches if pays else None


def sum_taps(
    plan: Plan,
    x: Tensor,
    window: Sequence[WindowAxis],
    reaches: Sequence[Sequence[Reach]],
    multiply: Callable[[Tensor, Sequence[int]], Tensor],
) -> Tensor:
    """`multiply` is given the part of the image that a tap reaches, and the tap's place in the kernel."""
    terms = []
    for tap in itertools.product(*reaches):
        pixels = x
        for axis, (reach, along) in enumerate(zip(tap, window), 1):
            pixels = pixels.slice(axis, reach.pixel, reach.length, along.stride)
        term = multiply(pixels, [reach.tap for reach in tap])
        before = [0, *[reach.first for reach in tap], 0]
        after = [0, *[along.outputs - reach.first - reach.length for reach, along in zip(tap, window)], 0]
        terms.append(pad_with(plan, term, before, after, plan.scalar(term.dtype, 0)) if any(before + after) else term)
    return functools.reduce(functools.partial(plan.map, "add"), terms)
