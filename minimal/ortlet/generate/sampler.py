"""How the next token is chosen."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Sequence

from ortlet.api.value import OrtValue
from ortlet.base.seeding import next_seed
from ortlet.errors import InvalidArgument
from ortlet.lowering.ranking import rank
from ortlet.lowering.tokens.choice import best, draw_from_nucleus, weigh
from ortlet.lowering.tokens.scores import ban, last_scores, penalize
from ortlet.plan.builder import eager_plan

_COLDEST = 1e-30  # a lower temperature might be 0 as a float


class Sampler:
    """Draws tokens by their probabilities. With a `temperature` of 0 it is greedy, and takes the likeliest.

    In this order: `repetition_penalty` above 1 lowers the tokens that the sequence already has, `banned` tokens are
    ruled out, the logits are divided by the `temperature`, only the `top_k` likeliest tokens stay (0 is all), and of
    those only the likeliest that together reach a probability of `top_p`. Samplers with one `seed` draw alike.
    """

    def __init__(
        self,
        *,
        temperature: float = 1.0,
        top_k: int = 0,
        top_p: float = 1.0,
        repetition_penalty: float = 1.0,
        banned: Iterable[int] = (),
        seed: int | None = None,
    ) -> None:
        for name, value, is_valid, wanted in (
            ("temperature", temperature, 0 <= temperature < 1 / _COLDEST, "0 or more"),
            ("top_k", top_k, isinstance(top_k, int) and top_k >= 0, "a whole number, 0 or more"),
            ("top_p", top_p, 0 < top_p <= 1, "above 0, and at most 1"),
            ("repetition_penalty", repetition_penalty, 0 < repetition_penalty < math.inf, "above 0"),
        ):
            if not is_valid:
                raise InvalidArgument(f"{name} must be {wanted}, not {value!r}")
        self._temperature, self._top_k, self._top_p = temperature, top_k, top_p
        self._penalty, self._banned = repetition_penalty, list(banned)
        self._random = random.Random(next_seed() if seed is None else seed)

    def choose(self, logits: OrtValue, tokens: Sequence[int]) -> int:
        """The token to follow `tokens`, from logits of shape [1, positions, vocabulary] or [1, vocabulary]."""
        plan = eager_plan()
        scores = penalize(plan, last_scores(plan, logits._tensor()), tokens, self._penalty)
        scores = ban(plan, scores, self._banned, -math.inf)
        if self._temperature < _COLDEST:
            return best(plan, scores)[0]
        candidates: Sequence[int] = range(scores.size)
        if 0 < self._top_k < scores.size:
            scores, places = rank(plan, scores, 0, self._top_k)
            candidates = places.values()
        weights = weigh(plan, scores, self._temperature)
        return candidates[draw_from_nucleus(plan, weights, self._top_p, self._random.random)]
