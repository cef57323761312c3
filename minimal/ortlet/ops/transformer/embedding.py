from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import INT32
from ortlet.errors import InvalidArgument
from ortlet.lowering.gathering import pick
from ortlet.lowering.normalization import normalize
from ortlet.lowering.quantization import dequantize, single, zero_point
from ortlet.lowering.reduction import total
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(
    plan: Plan,
    word_ids: Tensor,
    segment_ids: Tensor | None,
    words: Tensor,
    places: Tensor,
    segments: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None = None,
    place_ids: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,  # only tells shape inference whether the second output is there
) -> list[Tensor]:
    """The result, the number of tokens that the mask keeps in each sequence, and the sum before it is normalized."""
    terms = _embeddings(plan, word_ids, segment_ids, place_ids, words, places, segments)
    return _normalize_sum(plan, terms, scale, shift, mask, epsilon)


@operator("com.microsoft.QEmbedLayerNormalization")
def quantized_embed_layer_normalization(
    plan: Plan,
    word_ids: Tensor,
    segment_ids: Tensor | None,
    words: Tensor,
    places: Tensor,
    segments: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None,
    words_step: Tensor,
    places_step: Tensor,
    segments_step: Tensor | None,
    scale_step: Tensor,
    shift_step: Tensor,
    words_zero: Tensor,
    places_zero: Tensor,
    segments_zero: Tensor | None,
    scale_zero: Tensor,
    shift_zero: Tensor,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    """Only the rows that are looked up are dequantized."""

    def floats(x: Tensor, step: Tensor | None, zero: Tensor | None) -> Tensor:
        if step is None or zero is None:
            raise InvalidArgument("each table needs a scale and a zero point")
        return dequantize(plan, x, single(step), zero_point(plan, single(zero), x.dtype))

    rows = _embeddings(plan, word_ids, segment_ids, None, words, places, segments)
    terms = list(map(floats, rows, (words_step, places_step, segments_step), (words_zero, places_zero, segments_zero)))
    scale, shift = floats(scale, scale_step, scale_zero), floats(shift, shift_step, shift_zero)
    return _normalize_sum(plan, terms, scale, shift, mask, epsilon)[:2]


def _embeddings(
    plan: Plan,
    word_ids: Tensor,
    segment_ids: Tensor | None,
    place_ids: Tensor | None,
    words: Tensor,
    places: Tensor,
    segments: Tensor | None,
) -> list[Tensor]:
    if word_ids.rank != 2 or (segment_ids is None) != (segments is None):
        raise InvalidArgument("the ids must be matrices, and segment ids go with a table of segments")
    if any(x is not None and x.rank != 2 for x in (words, places, segments)):
        raise InvalidArgument("the tables must be matrices")
    terms = [
        _look_up(plan, words, word_ids),
        places.slice(0, 0, word_ids.shape[1]) if place_ids is None else _look_up(plan, places, place_ids),
    ]
    return [*terms, _look_up(plan, segments, segment_ids)] if segments and segment_ids else terms


def _normalize_sum(
    plan: Plan, terms: list[Tensor], scale: Tensor, shift: Tensor, mask: Tensor | None, epsilon: float
) -> list[Tensor]:
    x, batch = terms[0], terms[0].shape[0]
    for term in terms[1:]:
        x = plan.map("add", x, term.broadcast_to(x.shape))
    if mask is None:
        counts = plan.scalar(INT32, 0).broadcast_to((batch,))
    elif mask.rank != 2:
        raise InvalidArgument("the mask must be a matrix")
    else:
        counts = total(plan, plan.cast(plan.map("equal", mask, 1), INT32), [1]).reshape(batch)
    return [plan.cast(normalize(plan, x, -1, scale, shift, epsilon), x.dtype), counts, x]


def _look_up(plan: Plan, table: Tensor, ids: Tensor) -> Tensor:
    return pick(plan, table, ids.reshape(*ids.shape, 1), (), wraps=False)
