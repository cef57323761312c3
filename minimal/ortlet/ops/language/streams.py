"""Hyper-connections: a token has several residual streams, as [..., streams, size] or [..., streams * size]."""

from __future__ import annotations

import math

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.normalization import normalize
from ortlet.lowering.products.matrices import matmul, times
from ortlet.lowering.reduction import total
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.BranchwiseRMSNorm")
def branchwise_rms_norm(
    plan: Plan, x: Tensor, scale: Tensor | None = None, *, epsilon: float = 1e-5, num_branches: int = 0
) -> Tensor:
    streams = _streams(plan, x, num_branches)
    if scale is not None and scale.shape == (math.prod(streams.shape[-2:]),):
        scale = scale.reshape(*streams.shape[-2:])
    return plan.reshape(plan.cast(_rms_norm(plan, streams, scale, epsilon), x.dtype), x.shape)


@operator("com.microsoft.HyperConnectionPreMix")
def pre_mix(plan: Plan, x: Tensor, mix: Tensor, *, num_branches: int = 0, reduction_scale: float = 1.0) -> Tensor:
    streams = _streams(plan, x, num_branches)
    y = total(plan, plan.map("mul", streams, _gates(plan, mix, streams)), [streams.rank - 2]).select(-2, 0)
    return plan.cast(times(plan, y, reduction_scale), x.dtype)


@operator("com.microsoft.HyperConnectionPostMix")
def post_mix(
    plan: Plan, x: Tensor, update: Tensor, mix: Tensor, exchange: Tensor | None = None, *, num_branches: int = 0
) -> Tensor:
    streams = _streams(plan, x, num_branches)
    *tokens, count, size = streams.shape
    if update.shape != (*tokens, size) or (exchange and exchange.shape != (*tokens, count, count)):
        raise InvalidArgument(f"the block's output {update} or the mix {exchange} does not fit the streams {streams}")
    if exchange is not None:
        streams = matmul(plan, plan.cast(exchange, FLOAT).move_axis(-1, -2), streams)
    injected = plan.map("mul", _gates(plan, mix, streams), plan.cast(update, FLOAT).reshape(*tokens, 1, size))
    return plan.reshape(plan.cast(plan.map("add", streams, injected), x.dtype), x.shape)


@operator("com.microsoft.EngramGate")
def engram_gate(
    plan: Plan,
    key: Tensor,
    query: Tensor,
    value: Tensor,
    key_scale: Tensor,
    query_scale: Tensor,
    result_scale: Tensor | None = None,
    *,
    epsilon: float = 1e-5,
) -> list[Tensor]:
    """Lets a remembered value into each stream, as far as its key agrees with that stream."""
    if key.rank != 4 or query.shape != key.shape or value.shape != (*key.shape[:2], key.shape[3]):
        raise InvalidArgument(f"the keys {key}, queries {query} and values {value} do not fit each other")
    batch, length, _, size = key.shape
    products = plan.map("mul", _rms_norm(plan, key, key_scale, epsilon), _rms_norm(plan, query, query_scale, epsilon))
    score = plan.map("div", total(plan, products, [3]), math.sqrt(size))
    root = plan.map("sqrt", plan.map("max", plan.map("abs", score), 1e-6))
    gate = plan.map("sigmoid", plan.map("mul", plan.map("sign", score), root))
    results = [plan.map("mul", gate, plan.cast(value, FLOAT).reshape(batch, length, 1, size))]
    if result_scale is not None:
        results.append(_rms_norm(plan, results[0], result_scale, epsilon))
    return [plan.cast(y, key.dtype) for y in results]


def _streams(plan: Plan, x: Tensor, count: int) -> Tensor:
    if count < 0 or x.rank < (1 if count else 2) or x.shape[-1] % (count or 1):
        raise InvalidArgument(f"{x} does not hold streams, with num_branches {count}")
    return plan.cast(x.reshape(*x.shape[:-1], count, x.shape[-1] // count) if count else x, FLOAT)


def _gates(plan: Plan, mix: Tensor, streams: Tensor) -> Tensor:
    """There is one for each stream, or for each element."""
    *tokens, count, size = streams.shape
    if mix.shape in ((*tokens, count), (*tokens, count, 1)):
        return plan.cast(mix, FLOAT).reshape(*tokens, count, 1)
    if mix.shape in (streams.shape, (*tokens, count * size)):
        return plan.cast(mix, FLOAT).reshape(*streams.shape)
    raise InvalidArgument(f"the gates {mix} do not fit the streams {streams}")


def _rms_norm(plan: Plan, x: Tensor, scale: Tensor | None, epsilon: float) -> Tensor:
    return normalize(plan, plan.cast(x, FLOAT), -1, scale, None, epsilon, centered=False)
