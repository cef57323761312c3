"""Beam search: the likeliest few continuations of each prompt are kept side by side."""

from __future__ import annotations

from bisect import insort
from typing import NamedTuple

from ortlet._core import Tensor, log_softmax_step
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.joins import concat
from ortlet.lowering.ranking import rank
from ortlet.lowering.softmax import by_rows
from ortlet.ops.search.models import Model, Running, matrix
from ortlet.ops.search.rules import Rules
from ortlet.plan.builder import Plan

UNSTARTED = -1e9  # the score of all beams but one at first, so that they do not all take the same token


class Beam(NamedTuple):
    score: float
    tokens: list[int]
    parent: int  # its row in the logits that it was chosen from


class Search(NamedTuple):
    width: int
    returned: int
    max_length: int
    length_penalty: float
    early_stopping: bool
    pad: int
    rules: Rules


class _Finished:
    """The best whole sequences for one prompt, best first."""

    def __init__(self, search: Search) -> None:
        self._search, self.is_done = search, False
        self.beams: list[Beam] = []

    def add(self, beam: Beam) -> None:
        insort(self.beams, beam._replace(score=self._by_length(beam.score, len(beam.tokens))), key=lambda b: -b.score)
        del self.beams[self._search.width :]

    def consider_stopping(self, best_score: float, length: int) -> None:
        if len(self.beams) == self._search.width:
            self.is_done = self._search.early_stopping or self.beams[-1].score >= self._by_length(best_score, length)

    def _by_length(self, score: float, length: int) -> float:
        return score * float(length**-self._search.length_penalty)


def beam_search(plan: Plan, model: Model, search: Search, wants_scores: bool) -> Running[list[Tensor]]:
    """The sequences, their scores and, if they are wanted, the scores of every token at every step."""
    width, prompts = search.width, model.prompts
    beams = [Beam(UNSTARTED if i else 0, prompt, row) for row, prompt in enumerate(prompts) for i in range(width)]
    finished, history = [_Finished(search) for _ in prompts], []
    logits, rows = (yield from model.start()), [beam.parent for beam in beams]  # at first, beams share their prompt's
    for length in range(len(prompts[0]), search.max_length):
        if not (is_first := length == len(prompts[0])):
            logits = yield from model.advance([beam.tokens for beam in beams], [beam.parent for beam in beams])
            rows = list(range(len(beams)))
        each = [
            _scores(plan, search.rules, logits, row, beam, i // width, is_first)
            for i, (row, beam) in enumerate(zip(rows, beams))
        ]
        scores = concat(plan, *each, axis=0).reshape(len(prompts), width, each[0].size)
        history += [scores] * wants_scores
        beams = _next_beams(plan, search, scores, beams, rows, finished)
        if all(results.is_done for results in finished):
            break

    for i, beam in enumerate(beams):
        if not finished[i // width].is_done:
            finished[i // width].add(beam)
    chosen, shape = (
        [b for results in finished for b in results.beams[: search.returned]],
        (len(prompts), search.returned),
    )
    sequences = matrix([beam.tokens + [search.pad] * (search.max_length - len(beam.tokens)) for beam in chosen])
    outputs = [
        sequences.reshape(*shape, search.max_length),
        Tensor.from_values(FLOAT, shape, [b.score for b in chosen]),
    ]
    return [*outputs, _stacked(plan, history, search.max_length - len(prompts[0]))] if wants_scores else outputs


def _scores(plan: Plan, rules: Rules, logits: Tensor, row: int, beam: Beam, source: int, is_first: bool) -> Tensor:
    """Of the beam with each token added."""
    likelihoods = by_rows(plan, rules.read(plan, logits, row), 0, log_softmax_step)
    return plan.map("add", rules.apply(plan, likelihoods, beam.tokens, source, is_first), beam.score)


def _next_beams(
    plan: Plan, search: Search, scores: Tensor, beams: list[Beam], rows: list[int], finished: list[_Finished]
) -> list[Beam]:
    batch, width, size = scores.shape
    if size < 2:
        raise InvalidArgument("a beam search needs a vocabulary of at least 2 tokens")
    # Each beam may end, so it takes twice as many candidates to be sure of enough that go on.
    values, places = (y.values() for y in rank(plan, scores.reshape(batch, width * size), 1, 2 * width))
    following: list[Beam] = []
    for source, results in enumerate(finished):
        if results.is_done:
            following += [Beam(0, [*beam.tokens, search.pad], 0) for beam in beams[source * width :][:width]]
            continue
        for position in range(2 * width):
            score, place = values[2 * width * source + position], places[2 * width * source + position]
            parent, token = source * width + place // size, place % size
            if token != search.rules.eos:
                following.append(Beam(score, [*beams[parent].tokens, token], rows[parent]))
            elif position < width:
                results.add(beams[parent]._replace(score=score))
            if len(following) == (source + 1) * width:
                break
        # onnxruntime looks here, although past the first prompt these are not all the prompt's own candidates.
        results.consider_stopping(max(values[width * source :][: 2 * width]), len(beams[0].tokens))
    return following


def _stacked(plan: Plan, history: list[Tensor], steps: int) -> Tensor:
    """Steps that were never taken have zeros."""
    shape = history[0].shape
    unused = plan.scalar(FLOAT, 0).broadcast_to((steps - len(history), *shape))
    return concat(plan, *(x.reshape(1, *shape) for x in history), plan.require_room(unused), axis=0)
