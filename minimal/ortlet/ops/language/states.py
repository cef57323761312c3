"""What the layers that carry a state from call to call share."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from ortlet._core import Tensor
from ortlet.base.dtype import INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.constants import zero
from ortlet.plan.builder import Plan


def initial_state(state: Tensor | None, like: Tensor, shape: Sequence[int]) -> Tensor:
    if state is not None and state.shape != tuple(shape):
        raise InvalidArgument(f"the state should have shape {list(shape)}, not {list(state.shape)}")
    return state or zero(like.dtype).broadcast_to(shape)


def spans(plan: Plan, boundaries: Tensor, tokens: int) -> list[tuple[int, int]]:
    """The start and length of each sequence in a packed batch."""
    edges = plan.read(plan.cast(boundaries, INT64))
    if len(edges) < 2 or edges[0] != 0 or edges[-1] != tokens or edges != sorted(edges):
        raise InvalidArgument(f"the boundaries {edges} do not divide {tokens} tokens into sequences")
    return [(start, end - start) for start, end in pairwise(edges)]
