"""Runs of tokens: hashing them for a table of embeddings, and keeping a decoder from repeating one."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.base.dtype import BOOL, INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.gathering import element_picks
from ortlet.lowering.joins import concat
from ortlet.lowering.refusals import refuse
from ortlet.lowering.scattering import scatter
from ortlet.ops.language.states import initial_state, spans
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.NGramRepeatBlock")
def block_repeats(plan: Plan, ids: Tensor, scores: Tensor, *, ngram_size: int) -> Tensor:
    if (
        ids.rank != 2
        or scores.rank != 2
        or scores.dtype.kind != "f"
        or ids.shape[0] != scores.shape[0]
        or ngram_size < 1
    ):
        raise InvalidArgument(f"it needs ids and float scores of one batch, and a size: {ids}, {scores}, {ngram_size}")
    runs = ids.shape[1] - ngram_size + 1
    if runs < 1:
        return scores
    repeats = plan.scalar(BOOL, True).broadcast_to((ids.shape[0], runs))
    for place in range(ngram_size - 1):
        repeats = plan.map("and", repeats, plan.map("equal", ids.slice(1, place, runs), ids.slice(1, runs + place, 1)))
    limits = plan.map("where", repeats, -math.inf, plan.scalar(scores.dtype, math.inf))
    endings = ids.slice(1, ngram_size - 1, runs)
    return scatter(plan, scores, lambda y: element_picks(y, endings, 1), limits, "min", wraps=False)


@operator("com.microsoft.NGramHashMapping")
def hash_ngrams(
    plan: Plan,
    ids: Tensor,
    multipliers: Tensor,
    sizes: Tensor,
    past: Tensor | None = None,
    offsets: Tensor | None = None,
    end: Tensor | None = None,
    segments: Tensor | None = None,
    past_segments: Tensor | None = None,  # only the packed form has them
    *,
    max_ngram_size: int,
    n_head_per_ngram: int,
    pad_id: int,
    reset_on_eos: int = 0,
) -> list[Tensor]:
    """For each token, several hashes of each run that ends with it. Then the last ids and segments."""
    reach, heads = max_ngram_size - 1, n_head_per_ngram
    if ids.rank != 2 or ids.dtype.kind != "i" or min(reach, heads) < 1 or multipliers.size <= reach:
        raise InvalidArgument(f"{ids} cannot be hashed by {multipliers} in runs of {max_ngram_size}, {heads} times")
    if sizes.shape != (reach * heads,) or min(plan.read(sizes)) < 1 or (offsets or sizes).shape != sizes.shape:
        raise InvalidArgument(f"each of the {reach * heads} hashes needs a positive size, and one offset or none")
    batch, length = ids.shape
    filler = end.reshape() if end else plan.cast(plan.scalar(INT64, pad_id), ids.dtype)
    history = concat(plan, initial_state(past or filler.broadcast_to((batch, reach)), ids, (batch, reach)), ids, axis=1)
    if segments is not None:
        before = past_segments or segments.slice(1, 0, 1).broadcast_to((batch, reach))
        segments = concat(plan, initial_state(before, segments, (batch, reach)), segments, axis=1)

    def back(x: Tensor, distance: int) -> Tensor:
        return x.slice(1, reach - distance, length).reshape(batch, length, 1)

    mixed, is_cut, hashes = plan.map("mul", back(history, 0), multipliers.select(0, 0)), plan.scalar(BOOL, False), []
    for distance in range(1, max_ngram_size):
        earlier = back(history, distance)
        if end is not None and reset_on_eos:
            is_cut = plan.map("or", is_cut, plan.map("equal", earlier, filler))
        if segments is not None:
            is_same = plan.map("equal", back(segments, distance), back(segments, 0))
            is_cut = plan.map("or", is_cut, plan.map("not", is_same))
        term = plan.map("mul", plan.map("where", is_cut, filler, earlier), multipliers.select(0, distance))
        mixed = plan.map("bit_xor", mixed, term)
        hashes.append(plan.map("mod", mixed, sizes.slice(0, (distance - 1) * heads, heads)))
    y = concat(plan, *hashes, axis=2)
    states = [x.slice(1, length, reach) for x in (history, segments) if x is not None]
    return [plan.map("add", y, offsets) if offsets else y, *states]


@operator("com.microsoft.VarlenNGramHashMapping")
def hash_packed_ngrams(
    plan: Plan,
    ids: Tensor,
    multipliers: Tensor,
    sizes: Tensor,
    boundaries: Tensor,
    past: Tensor | None = None,
    offsets: Tensor | None = None,
    end: Tensor | None = None,
    segments: Tensor | None = None,
    past_segments: Tensor | None = None,
    capture_count: Tensor | None = None,
    *,
    max_ngram_size: int,
    n_head_per_ngram: int,
    pad_id: int,
    reset_on_eos: int = 0,
    state_update_capacity: int = 0,
    outputs: Sequence[bool],
) -> list[Tensor]:
    refuse(state_update_capacity=state_update_capacity, capture_count=capture_count, state_update=any(outputs[3:]))
    if ids.rank != 1 or (segments or ids).shape != ids.shape:
        raise InvalidArgument(f"{ids} is not a vector of tokens, with one segment for each or none")
    results = [
        hash_ngrams(
            *(plan, ids.slice(0, start, count).reshape(1, count), multipliers, sizes),
            *(past and past.slice(0, index, 1), offsets, end),
            segments and segments.slice(0, start, count).reshape(1, count),
            past_segments and past_segments.slice(0, index, 1),
            max_ngram_size=max_ngram_size,
            n_head_per_ngram=n_head_per_ngram,
            pad_id=pad_id,
            reset_on_eos=reset_on_eos,
        )
        for index, (start, count) in enumerate(spans(plan, boundaries, ids.size))
    ]
    hashes, *states = zip(*results)
    return [concat(plan, *hashes, axis=1).select(0, 0), *[concat(plan, *parts, axis=0) for parts in states]]
