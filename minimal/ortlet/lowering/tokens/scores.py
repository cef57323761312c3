"""Reading a decoder's logits, and making tokens less likely."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.gathering import pick
from ortlet.lowering.scattering import scatter
from ortlet.plan.builder import Plan


def last_scores(plan: Plan, logits: Tensor, row: int = 0) -> Tensor:
    """Those for the token that follows one sequence of the batch."""
    if logits.rank not in (2, 3) or not logits.size or row >= logits.shape[0] or logits.dtype.kind != "f":
        raise InvalidArgument(f"the logits must be floats of shape [batch, tokens, vocabulary], not {logits}")
    scores = logits.select(0, row)
    return plan.contiguous(plan.cast(scores if scores.rank == 1 else scores.select(0, scores.shape[0] - 1), FLOAT))


def penalize(plan: Plan, scores: Tensor, tokens: Iterable[int], penalty: float) -> Tensor:
    """Lowers each of the tokens once, by a factor, whatever the sign of its score."""
    if penalty == 1:
        return scores
    places = _places(scores, set(tokens))
    old = pick(plan, scores, places, ())
    new = plan.map("where", plan.map("less", old, 0), plan.map("mul", old, penalty), plan.map("div", old, penalty))
    return replace(plan, scores, places, new)


def ban(plan: Plan, scores: Tensor, tokens: Collection[int], score: float) -> Tensor:
    if not tokens:
        return scores
    return replace(plan, scores, _places(scores, tokens), plan.scalar(FLOAT, score).broadcast_to((len(tokens),)))


def replace(plan: Plan, scores: Tensor, places: Tensor, new: Tensor) -> Tensor:
    """`places` is a column of tokens."""
    return scatter(plan, scores, lambda y: (y, places, ()), new, None)


def _places(scores: Tensor, tokens: Collection[int]) -> Tensor:
    for token in (min(tokens, default=0), max(tokens, default=0)):
        if not 0 <= token < scores.size:
            raise InvalidArgument(f"there is no token {token} in a vocabulary of {scores.size}")
    return Tensor.from_values(INT64, (len(tokens), 1), tokens)
