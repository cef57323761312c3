"""onnxruntime's GroupQueryAttention: causal attention over a cache, in which each sequence has its own length.

The lengths are read while planning. The cache's used part, its window and the angles are then views, and need no masks.
"""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import CopyStep, Tensor
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.attention.heads import (
    add_biases,
    attend,
    check_heads,
    grouped_product,
    join_heads,
    scaled,
    split_heads,
)
from ortlet.lowering.joins import concat
from ortlet.lowering.operands import read_together
from ortlet.ops.transformer.attention import weigh, window_bias, zero_if_blind
from ortlet.ops.transformer.rotary import check_tables, counted_from, look_up, rotate
from ortlet.plan.builder import Integer, Integers, Plan
from ortlet.plan.registry import operator

LATER_INPUTS = ("head_sink", "k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens")


@operator("com.microsoft.GroupQueryAttention")
def group_query_attention(
    plan: Plan,
    q: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    past_k: Tensor | None,
    past_v: Tensor | None,
    last_places: Integers,
    total_length: Integer,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    places: Tensor | None = None,
    bias: Tensor | None = None,
    *later: Tensor | None,
    num_heads: int,
    kv_num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    k_quant_type: str = "NONE",
    kv_cache_bit_width: int = 0,
    local_window_size: int = -1,
    qk_norm_epsilon: float = 1e-6,  # only for inputs that are refused
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    sliding_window_cache: int = 0,
    smooth_softmax: int = -1,
    softcap: float = 0.0,
    v_quant_type: str = "NONE",
    outputs: Sequence[bool],
) -> list[Tensor]:
    lacking = {name: x is not None for name, x in zip(LATER_INPUTS, later)} | {
        "causal=0": causal != 1,
        "a quantized cache": kv_cache_bit_width or k_quant_type != "NONE" or v_quant_type != "NONE",
        "qk_output": qk_output or any(outputs[3:]),
        "sliding_window_cache": sliding_window_cache,
        "smooth_softmax": smooth_softmax == 1,
        "local_window_size=0": local_window_size == 0,
    }
    if any(lacking.values()):
        raise Unsupported(f"ortlet has this operator without {', '.join(name for name in lacking if lacking[name])}")
    lasts, totals = read_together(plan, last_places, total_length)
    q, k, v = _heads(q, k, v, num_heads, kv_num_heads)
    past_k, past_v = _past(past_k, past_v, k)
    batch, _, length, _ = q.shape
    if len(lasts) != batch or len(totals) != 1 or totals[0] < length:
        raise InvalidArgument(f"seqlens_k {lasts} and the total length {totals} do not fit {batch} x {length} tokens")
    (total,) = totals
    is_prompt, capacity = total == length, max(total, past_k.shape[2])
    if bias is not None:
        if bias.rank != 4 or bias.shape[2] != length or bias.shape[3] < total:
            raise InvalidArgument(f"the bias {bias} is not for {length} queries and {total} keys")
        bias = bias.broadcast_to((batch, *bias.shape[1:]))
    if do_rotary:
        if cos is None or sin is None:
            raise InvalidArgument("do_rotary needs cos_cache and sin_cache")
        starts = [0] if is_prompt else [last + 1 - length for last in lasts]
        q, k = rotate(plan, [q, k], *_angles(plan, cos, sin, places, starts, is_prompt, q), rotary_interleaved)

    def run(last: int, *operands: Tensor, bias: Tensor | None) -> list[Tensor]:
        q, k, v, past_k, past_v = operands
        start = 0 if is_prompt else last + 1 - length  # a first prompt may be padded on the right
        if not (0 <= last < total and 0 <= start <= past_k.shape[2]):
            raise InvalidArgument(
                f"seqlens_k {last} does not fit {length} tokens, a cache of {past_k.shape[2]} and a total of {total}"
            )
        k, v = _append(plan, past_k, k, start, capacity), _append(plan, past_v, v, start, capacity)
        y = _attend(plan, scaled(plan, q, scale or None), k, v, bias, start, last + 1, local_window_size, softcap)
        return [join_heads(plan, plan.cast(y, q.dtype)), k, v]

    operands = q, k, v, past_k, past_v
    if len(set(lasts)) <= 1:
        return run(lasts[0] if lasts else length - 1, *operands, bias=bias)
    sequences = [
        run(last, *[x.slice(0, i, 1) for x in operands], bias=bias and bias.slice(0, i, 1))
        for i, last in enumerate(lasts)
    ]
    return [concat(plan, *pieces, axis=0) for pieces in zip(*sequences)]


def _heads(q: Tensor, k: Tensor | None, v: Tensor | None, heads: int, groups: int) -> tuple[Tensor, Tensor, Tensor]:
    if min(heads, groups) < 1 or (k is None) != (v is None):
        raise InvalidArgument("the numbers of heads must be positive, and key and value go together")
    if k is None or v is None:
        packed = split_heads(q, heads + 2 * groups)
        q, k, v = packed.slice(1, 0, heads), packed.slice(1, heads, groups), packed.slice(1, heads + groups, groups)
    else:
        q, k, v = split_heads(q, heads), split_heads(k, groups), split_heads(v, groups)
    check_heads(q, k, v)
    if k.shape != v.shape or k.dtype is not v.dtype or k.shape[0] != q.shape[0]:
        raise InvalidArgument(f"the keys {k} and values {v} must be alike, and have the batch size of {q}")
    if k.shape[2] != q.shape[2]:
        raise Unsupported(f"ortlet needs a new key for each query, not {k.shape[2]} for {q.shape[2]}")
    return q, k, v


def _past(past_k: Tensor | None, past_v: Tensor | None, k: Tensor) -> tuple[Tensor, Tensor]:
    if past_k is None and past_v is None:
        return k.slice(2, 0, 0), k.slice(2, 0, 0)
    if past_k is None or past_v is None or past_k.shape != past_v.shape:
        raise InvalidArgument("past_key and past_value go together, and have one shape")
    if past_k.shape[:2] + past_k.shape[3:] != k.shape[:2] + k.shape[3:] or not past_k.dtype is past_v.dtype is k.dtype:
        raise InvalidArgument(f"the cache {past_k} does not fit the keys {k}")
    return past_k, past_v


def _angles(
    plan: Plan, cos: Tensor, sin: Tensor, places: Tensor | None, starts: list[int], is_prompt: bool, q: Tensor
) -> tuple[Tensor, Tensor]:
    check_tables(cos, sin)
    batch, _, length, _ = q.shape
    if places is not None:
        if places.shape != (batch, length):
            raise InvalidArgument(f"{places} is not a position for each of {batch} x {length} tokens")
        if is_prompt and places.size:
            places = counted_from(plan, places.select(0, 0).select(0, 0), length)
        return look_up(plan, cos, sin, places)
    starts = starts if len(set(starts)) > 1 else starts[:1] or [0]
    if min(starts) < 0 or max(starts) + length > cos.shape[0]:
        raise InvalidArgument(f"{length} tokens from positions {starts} are outside the {cos.shape[0]} of cos_cache")
    rows = [[x.slice(0, start, length).reshape(1, length, x.shape[1]) for start in starts] for x in (cos, sin)]
    cos, sin = [concat(plan, *pieces, axis=0) if len(pieces) > 1 else pieces[0] for pieces in rows]
    return cos, sin


def _append(plan: Plan, past: Tensor, new: Tensor, start: int, capacity: int) -> Tensor:
    """The first `start` rows of the past, the new ones, and then zeros."""
    batch, groups, length, size = new.shape
    y, end = plan.empty(new.dtype, (batch, groups, capacity, size)), start + length
    steps = [CopyStep(past.slice(2, 0, start), y.slice(2, 0, start)), CopyStep(new, y.slice(2, start, length))]
    if end < capacity:
        unused = y.slice(2, end, capacity - end)
        steps.append(CopyStep(plan.scalar(y.dtype, 0).broadcast_to(unused.shape), unused))
    plan.add(*steps)
    return y


def _attend(
    plan: Plan, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, start: int, end: int, window: int, softcap: float
) -> Tensor:
    """The first query is at `start`, and the keys stop at `end`. A window counts the query's own key."""
    first = max(start + 1 - window, 0) if window > 0 else 0
    queries, keys, past = q.shape[2], end - first, start - first
    k, v, bias = k.slice(2, first, keys), v.slice(2, first, keys), bias and bias.slice(3, first, keys)
    slides = 0 < window < past + queries
    if not (slides or softcap > 0):
        return attend(plan, q, k, v, bias, past + 1)
    bias = add_biases(plan, bias, window_bias(plan, queries, keys, past, None, window - 1 if slides else -1, 0))
    if softcap > 0:
        return grouped_product(plan, weigh(plan, q, k, bias, softcap)[-1], v)
    return zero_if_blind(plan, attend(plan, q, k, v, bias, past + 1), bias)
