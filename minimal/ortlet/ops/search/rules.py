"""What a search does to a sequence's scores before it chooses, in onnxruntime's order."""

from __future__ import annotations

import math
from typing import NamedTuple

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.joins import concat
from ortlet.lowering.ranking import rank
from ortlet.lowering.reduction import total
from ortlet.lowering.tokens.scores import ban, last_scores, penalize
from ortlet.plan.builder import Plan

LOWEST = -3.4028234663852886e38  # of a float: the score of what is ruled out
LATEST_FIRST_TIMESTAMP = 50  # one second


class Timestamps(NamedTuple):
    """Whisper's timestamps come in pairs, and never go back."""

    eos: int
    first: int  # the token of time 0; all after it are later times
    never: list[int]
    opening: list[int]  # those that cannot follow a timestamp

    def apply(self, plan: Plan, scores: Tensor, sequence: list[int]) -> Tensor:
        first, size = self.first, scores.size
        if not 0 <= self.eos < first < size:
            raise InvalidArgument(f"timestamps from token {first} on do not fit a vocabulary of {size}")
        stamps = [place for place, token in enumerate(sequence) if token >= first]
        has_begun = bool(stamps) and stamps[0] < len(sequence) - 1
        scores = ban(plan, scores, self.never + self.opening * has_begun, LOWEST)
        is_open = has_begun and sequence[-1] >= first > sequence[-2]  # a time waits for its pair
        if is_open:
            scores = _rule_out(plan, scores, 0, self.eos)
        elif sequence[-1] >= first:
            scores = _rule_out(plan, scores, first, size)
        if stamps:
            scores = _rule_out(plan, scores, first, sequence[stamps[-1]] + (not is_open))
        if not has_begun:
            scores = _rule_out(plan, scores, first + LATEST_FIRST_TIMESTAMP + 1, size)
        times = scores.slice(0, first, size - first)
        best_text, best_time = (rank(plan, x, 0, 1)[0].values()[0] for x in (scores.slice(0, 0, first), times))
        if best_time <= LOWEST:
            return scores
        (weight,) = total(plan, plan.map("exp", plan.map("sub", times, best_time)), [0]).values()
        return _rule_out(plan, scores, 0, first) if best_time + math.log(weight) > best_text else scores


class Rules(NamedTuple):
    eos: int
    vocab_size: int  # if it is positive, the logits beyond it are padding
    no_repeat_ngram_size: int
    min_length: int
    repetition_penalty: float
    vocab_mask: Tensor | None
    prefix_vocab_mask: Tensor | None
    temperature: float = 1
    timestamps: Timestamps | None = None

    def read(self, plan: Plan, logits: Tensor, row: int) -> Tensor:
        scores = last_scores(plan, logits, row)
        return scores.slice(0, 0, self.vocab_size) if self.vocab_size > 0 else scores

    def apply(self, plan: Plan, scores: Tensor, sequence: list[int], source: int, is_first: bool) -> Tensor:
        """`source` is the sequence's place in the batch."""
        scores = penalize(plan, scores, sequence, self.repetition_penalty)
        scores = ban(plan, scores, _repeating(sequence, self.no_repeat_ngram_size), LOWEST)
        if self.vocab_mask is not None:
            scores = _masked(plan, scores, self.vocab_mask, "vocab_mask")
        if self.prefix_vocab_mask is not None and is_first:
            scores = _masked(plan, scores, self.prefix_vocab_mask.select(0, source), "prefix_vocab_mask")
        if len(sequence) < self.min_length and self.eos >= 0:
            scores = ban(plan, scores, [self.eos], LOWEST)
        if self.temperature > 0 and self.temperature != 1:
            scores = plan.map("div", scores, self.temperature)
        return scores if self.timestamps is None else self.timestamps.apply(plan, scores, sequence)


def _repeating(sequence: list[int], size: int) -> set[int]:
    """The tokens that would end a run of this size which the sequence already has."""
    if size <= 0:
        return set()
    start = sequence[len(sequence) - size + 1 :]
    return {sequence[end] for end in range(size - 1, len(sequence)) if sequence[end - size + 1 : end] == start}


def _masked(plan: Plan, scores: Tensor, mask: Tensor, name: str) -> Tensor:
    if mask.shape != scores.shape:
        raise InvalidArgument(f"{name} must have an element for each of {scores.size} tokens, not {list(mask.shape)}")
    return plan.map("where", plan.map("equal", mask, 0), LOWEST, scores)


def _rule_out(plan: Plan, scores: Tensor, start: int, stop: int) -> Tensor:
    stop = min(stop, scores.size)
    if start >= stop:
        return scores
    gap = plan.scalar(FLOAT, LOWEST).broadcast_to((stop - start,))
    return concat(plan, scores.slice(0, 0, start), gap, scores.slice(0, stop, scores.size - stop), axis=0)
