"""The recurrence of linear attention. For each token, a head's state S, a matrix of keys by values, becomes

    S = exp(decay) S;  S += k (rate (v - k' S))';  y = q' S

Without a rate, the value is added as it is. A decay is one number, or one for each element of the key.
Tensors are float32 [batch, heads, group, tokens, size]; only queries have several in a group.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from ortlet._core import Tensor
from ortlet.base.dtype import BOOL, FLOAT
from ortlet.lowering.constants import diagonals
from ortlet.lowering.cumulative import accumulate
from ortlet.lowering.joins import concat
from ortlet.lowering.products.matrices import matmul
from ortlet.lowering.reduction import total
from ortlet.plan.builder import Plan

# Work within a chunk grows with its square, and by the size of a key if each element has its own decay.
CHUNK, CHUNK_FOR_DECAY_VECTORS = 32, 16


class Tokens(NamedTuple):
    q: Tensor
    k: Tensor
    v: Tensor
    decay: Tensor | None
    rate: Tensor | None

    def part(self, start: int, count: int) -> Tokens:
        q, k, v = (x.slice(3, start, count) for x in self[:3])
        return Tokens(q, k, v, *(x and x.slice(3, start, count) for x in (self.decay, self.rate)))


def recur(plan: Plan, tokens: Tokens, state: Tensor) -> tuple[Tensor, Tensor]:
    """The results, and the state after the last token."""
    length = tokens.q.shape[3]
    size = CHUNK_FOR_DECAY_VECTORS if tokens.decay and tokens.decay.shape[4] > 1 else CHUNK
    results = [plan.constant(FLOAT, (*tokens.q.shape[:3], 0, state.shape[4]), ())]
    for start in range(0, length, size):
        count = min(size, length - start)
        y, state = (_one_token if count == 1 else _chunk)(plan, tokens.part(start, count), state)
        results.append(y)
    return concat(plan, *results, axis=3), state


def _one_token(plan: Plan, token: Tokens, state: Tensor) -> tuple[Tensor, Tensor]:
    """Fading the key instead of the state lets one step fade the state and add to it."""
    q, k, v, decay, rate = token
    left = plan.map("exp", decay) if decay else plan.scalar(FLOAT, 1).reshape(1, 1)
    if rate is not None:
        v = plan.map("mul", plan.map("sub", v, matmul(plan, plan.map("mul", k, left), state)), rate)
    state = plan.map("add", plan.map("mul", state, _transposed(left)), plan.map("mul", _transposed(k), v))
    return matmul(plan, q, state), state


def _chunk(plan: Plan, tokens: Tokens, state: Tensor) -> tuple[Tensor, Tensor]:
    """Many tokens in a few products: each meets the first state, and what the tokens before it have written."""
    q, k, v, decay, rate = tokens
    *heads, count, _ = k.shape
    decay = decay or plan.scalar(FLOAT, 0).broadcast_to((*heads, count, 1))
    since_start, since_token = plan.map("exp", accumulate(plan, "sum", decay, 3)), _fading(plan, decay)

    def from_state(x: Tensor) -> Tensor:
        return matmul(plan, plan.map("mul", x, since_start), state)

    if rate is not None:
        overlaps = plan.map("mul", _scores(plan, k, k, since_token), rate)
        v = matmul(plan, _unit_inverse(plan, overlaps), plan.map("mul", plan.map("sub", v, from_state(k)), rate))
    y = plan.map("add", from_state(q), matmul(plan, _scores(plan, q, k, since_token), v))
    kept = plan.map("mul", state, _transposed(since_start.slice(3, count - 1, 1)))
    written = matmul(plan, _transposed(plan.map("mul", k, since_token.select(3, count - 1))), v)
    return y, plan.map("add", written, kept)


def _fading(plan: Plan, decay: Tensor) -> Tensor:
    """[..., i, j, size]: what is left at token i of what token j wrote.

    Each is a sum of its own: a difference of running sums would lose the small decays that follow a large one.
    """
    *heads, count, size = decay.shape
    ahead = diagonals(plan, count, count).reshape(count, count, 1)
    terms = plan.map("where", plan.map("less", ahead, 0), decay.reshape(*heads, count, 1, size), 0)
    return plan.map("where", plan.map("less", 0, ahead), 0, plan.map("exp", accumulate(plan, "sum", terms, 3)))


def _scores(plan: Plan, x: Tensor, k: Tensor, fading: Tensor) -> Tensor:
    """[..., i, j]: the product of x at token i with what is left of the key of token j."""
    if fading.shape[5] == 1:
        return plan.map("mul", matmul(plan, x, _transposed(k)), fading.select(5, 0))
    faded = plan.map("mul", fading, k.reshape(*k.shape[:3], 1, *k.shape[3:]))
    return total(plan, plan.map("mul", faded, x.reshape(*x.shape[:4], 1, x.shape[4])), [5]).select(5, 0)


def _unit_inverse(plan: Plan, x: Tensor) -> Tensor:
    """The inverse of the identity plus what x has below its diagonal, from those of ever larger diagonal blocks.

    The shorter series in powers of x would cancel badly where keys are alike.
    """
    count = x.shape[-1]
    inverse = plan.cast(plan.map("equal", diagonals(plan, count, count), 0), FLOAT)
    for level in range((count - 1).bit_length()):
        corners = plan.map("where", _corners(count, level), x, 0)
        inverse = plan.map("sub", inverse, matmul(plan, matmul(plan, inverse, corners), inverse) if level else corners)
    return inverse


@cache
def _corners(count: int, level: int) -> Tensor:
    """The lower left quarter of each diagonal block of 2 << level rows."""
    inside = [i > j and (i ^ j) >> level == 1 for i in range(count) for j in range(count)]
    return Tensor.from_values(BOOL, (count, count), inside)


def _transposed(x: Tensor) -> Tensor:
    return x.move_axis(-1, -2)
