"""Choosing the best token, or drawing one."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import accumulate

from ortlet._core import Tensor
from ortlet.errors import Fail
from ortlet.lowering.ranking import rank
from ortlet.lowering.reduction import total
from ortlet.plan.builder import Plan

BLOCK = 256  # a draw finds its block and then its place in that, so Python sees some hundreds of numbers


def best(plan: Plan, scores: Tensor) -> tuple[int, float]:
    """The first of the likeliest tokens, and its score."""
    (score,), (token,) = (y.values() for y in rank(plan, scores, 0, 1))
    if not math.isfinite(score):
        raise Fail(f"no token can be chosen, because the best score is {score}")
    return token, score


def weigh(plan: Plan, scores: Tensor, temperature: float = 1) -> Tensor:
    """Weights in proportion to the probabilities, of which the largest is 1."""
    gaps = plan.map("sub", scores, best(plan, scores)[1])
    return plan.map("exp", gaps if temperature == 1 else plan.map("div", gaps, temperature))


def draw(plan: Plan, weights: Tensor, uniform: float) -> int:
    """The place where the running sum of the weights passes this share of their total."""
    return _locate(weights, _block_sums(plan, weights), uniform)


def draw_from_nucleus(plan: Plan, weights: Tensor, share: float, uniform: Callable[[], float]) -> int:
    """Draws among the heaviest places that together reach a share of the total.

    Nothing is sorted. A place is among them if those that outweigh it fall short of the share. If they do not, they
    hold all the places that are, and the next draw is among them alone.
    """
    sums = _block_sums(plan, weights)
    limit = share * sum(sums)
    while True:
        place = _locate(weights, sums, uniform())
        if share >= 1:
            return place
        weights = plan.map("where", plan.map("less", weights.select(0, place), weights), weights, 0)
        sums = _block_sums(plan, weights)
        if sum(sums) < limit:
            return place


def _block_sums(plan: Plan, weights: Tensor) -> list[float]:
    blocks, rest = divmod(weights.size, BLOCK)
    whole = total(plan, weights.slice(0, 0, blocks * BLOCK).reshape(blocks, BLOCK), [1]).values() if blocks else []
    return [*whole, sum(weights.slice(0, blocks * BLOCK, rest).values()) if rest else 0]


def _locate(weights: Tensor, sums: list[float], uniform: float) -> int:
    block, uniform = _passing(sums, uniform)
    start = block * BLOCK
    return start + _passing(weights.slice(0, start, min(BLOCK, weights.size - start)).values(), uniform)[0]


def _passing(weights: list[float], share: float) -> tuple[int, float]:
    """The place, which never has a weight of 0, and how far into it the share reaches."""
    running = list(accumulate(weights))
    goal = share * running[-1]
    place = min(bisect_right(running, goal), bisect_left(running, running[-1]))
    return place, (goal - (running[place - 1] if place else 0)) / weights[place]
