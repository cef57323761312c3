from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import INT32
from ortlet.errors import InvalidArgument
from ortlet.lowering.gathering import pick
from ortlet.lowering.normalization import normalize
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
    if word_ids.rank != 2 or (segment_ids is None) != (segments is None):
        raise InvalidArgument("the ids must be matrices, and segment ids go with a table of segments")
    if any(x is not None and x.rank != 2 for x in (words, places, segments, mask)):
        raise InvalidArgument("the tables and the mask must be matrices")
    batch, length = word_ids.shape
    x = _look_up(plan, words, word_ids)
    terms = [places.slice(0, 0, length) if place_ids is None else _look_up(plan, places, place_ids)]
    if segments is not None and segment_ids is not None:
        terms.append(_look_up(plan, segments, segment_ids))
    for term in terms:
        x = plan.map("add", x, term.broadcast_to(x.shape))

    if mask is None:
        counts = plan.scalar(INT32, 0).broadcast_to((batch,))
    else:
        counts = total(plan, plan.cast(plan.map("equal", mask, 1), INT32), [1]).reshape(batch)
    return [plan.cast(normalize(plan, x, -1, scale, shift, epsilon), x.dtype), counts, x]


def _look_up(plan: Plan, table: Tensor, ids: Tensor) -> Tensor:
    return pick(plan, table, ids.reshape(*ids.shape, 1), (), wraps=False)
