"""Attention for one new token, with a cache of fixed size whose rows beams may borrow from each other."""

from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.attention.heads import (
    add_biases,
    attend,
    bias_unless,
    check_heads,
    grouped_product,
    join_heads,
    scaled,
    split_heads,
)
from ortlet.lowering.gathering import pick
from ortlet.lowering.joins import concat
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.DecoderMaskedMultiHeadAttention")
def decoder_attention(
    plan: Plan,
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    mask: Tensor | None = None,
    score_bias: Tensor | None = None,
    past_k: Tensor | None = None,
    past_v: Tensor | None = None,
    past_length: Tensor | None = None,
    beam_width: Tensor | None = None,
    origins: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    output_qk: int = 0,
    past_present_share_buffer: int = 0,
    scale: float = 0.0,
) -> list[Tensor]:
    """Without a past, the keys and values are the heads of an encoder's result."""
    if q.rank != 3 or q.shape[1] != 1:
        raise InvalidArgument(f"{q} is not one token of each sequence")
    if k is None or v is None:
        q, k, v = (q.slice(2, part * q.shape[2] // 3, q.shape[2] // 3) for part in range(3))
    width, dtype = q.shape[2], q.dtype

    def heads(x: Tensor, part: int) -> Tensor:
        return split_heads(plan.map("add", x, bias.slice(0, part * width, width)) if bias else x, num_heads)

    q, presents = scaled(plan, heads(q, 0), scale or None), [k, v]
    if past_k is not None:
        if not (past_present_share_buffer and past_v and past_length and past_length.size == 1 and past_k.rank == 4):
            raise InvalidArgument("past_key needs past_value, one past_sequence_length and past_present_share_buffer")
        (length,) = plan.read(plan.cast(past_length, INT64))
        if not 0 <= length < past_k.shape[2]:
            raise InvalidArgument(f"a cache of {past_k.shape[2]} has no room for a token after {length}")
        pairs = (past_k, heads(k, 1)), (past_v, heads(v, 2))
        presents = [
            concat(plan, past.slice(2, 0, length), new, past.slice(2, length + 1, past.shape[2] - length - 1), axis=2)
            for past, new in pairs
        ]
        if origins is not None and beam_width is not None:
            k, v = (concat(plan, _of_beams(plan, past, origins, length), new, axis=2) for past, new in pairs)
        else:
            k, v = (present.slice(2, 0, length + 1) for present in presents)
    check_heads(q, k, v)
    if mask is not None:
        visible = plan.map("less", 0, mask.slice(-1, 0, k.shape[2])).reshape(q.shape[0], 1, 1, k.shape[2])
        score_bias = add_biases(plan, bias_unless(plan, visible, mask_filter_value), score_bias)
    results = [join_heads(plan, plan.cast(attend(plan, q, k, v, score_bias), dtype)), *presents]
    if output_qk:
        scores = grouped_product(plan, q, k.move_axis(2, 3))
        results.append(plan.map("add", scores, plan.cast(score_bias, scores.dtype)) if score_bias else scores)
    return results


def _of_beams(plan: Plan, past: Tensor, origins: Tensor, length: int) -> Tensor:
    """`origins` is [batch, beams, tokens]: the beam in whose cache each token of each beam lies."""
    rows, heads, _, size = past.shape
    if origins.rank != 3 or origins.shape[0] * origins.shape[1] != rows:
        raise InvalidArgument(f"the cache_indirection {origins} does not fit the cache {past}")
    batch, beams, _ = origins.shape
    by_beam = past.slice(2, 0, length).reshape(batch, beams, heads, length, size).permute(0, 3, 1, 2, 4)
    picked = pick(plan, by_beam, origins.slice(2, 0, length).reshape(batch, beams, length, 1), (0, 2), wraps=False)
    return picked.reshape(rows, length, heads, size).move_axis(1, 2)
