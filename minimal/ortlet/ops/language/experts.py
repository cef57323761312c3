from __future__ import annotations

import math

from ortlet._core import GemmStep, Tensor
from ortlet.base.dtype import BOOL, FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.experts import Layer, activated, check_layers, choose, mix, normalized, of_chosen, with_bias
from ortlet.lowering.gathering import element_picks
from ortlet.lowering.products.packing import as_panels
from ortlet.lowering.ranking import rank
from ortlet.lowering.reduction import total
from ortlet.lowering.refusals import refuse
from ortlet.lowering.scattering import scatter
from ortlet.lowering.softmax import softmax
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.MoE")
def mixture_of_experts(
    plan: Plan,
    x: Tensor,
    scores: Tensor,
    w1: Tensor,
    bias1: Tensor | None,
    w2: Tensor,
    bias2: Tensor | None = None,
    w3: Tensor | None = None,
    bias3: Tensor | None = None,
    *,
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    activation_type: str = "relu",
    k: int = 1,
    normalize_routing_weights: int = 0,
    swiglu_fusion: int = 0,
    swiglu_limit: float = math.inf,
    swiglu_limit_after_activation: int = 0,
    use_sparse_mixer: int = 0,
) -> Tensor:
    refuse(fc3=w3 or bias3, use_sparse_mixer=use_sparse_mixer)
    refuse(swiglu_limit_after_activation=swiglu_limit_after_activation)
    check_layers(x, w1.shape, w2.shape, activation_type)
    chosen = choose(plan, x, scores, w1.shape[0], k)
    shares = of_chosen(plan, softmax(plan, plan.cast(scores, FLOAT)), chosen)
    first, second = _layer(plan, w1, bias1), _layer(plan, w2, bias2)
    first = activated(plan, first, activation_type, swiglu_fusion, activation_alpha, activation_beta, swiglu_limit)
    return mix(plan, x, chosen, normalized(plan, shares) if normalize_routing_weights else shares, first, second)


def _layer(plan: Plan, w: Tensor, bias: Tensor | None) -> Layer:
    panels = as_panels(plan, w.move_axis(1, 2))

    def multiply(expert: int, x: Tensor) -> Tensor:
        y = plan.empty(FLOAT, (x.shape[0], w.shape[1]))
        plan.add(GemmStep(plan.contiguous(x), panels.select(0, expert), y))
        return y

    return with_bias(plan, multiply, bias, w.shape[:2])


@operator("com.microsoft.MoEGroupRouter")
def group_router(
    plan: Plan,
    logits: Tensor,
    bias: Tensor,
    projection_weight: Tensor | None = None,
    *,
    top_k: int,
    group_topk: int = 2,
    n_group: int = 1,
    router_sentinel: float = -10000.0,
    topk_group: int = 1,
) -> list[Tensor]:
    """The logarithms of the gates of the best experts in the best groups; or all gates, with the bias and without."""
    refuse(projection_weight=projection_weight)
    if not bias.size or bias.shape != logits.shape[-1:] or min(n_group, group_topk) < 1 or bias.size % n_group:
        raise InvalidArgument(f"{logits} and {bias} are not of {n_group} groups of experts, {group_topk} to be summed")
    tokens, size = logits.size // bias.size, bias.size // n_group
    gates = plan.map("sigmoid", plan.reshape(plan.cast(logits, FLOAT), (tokens, bias.size)))
    scores = plan.map("add", gates, bias)
    groups = scores.reshape(tokens, n_group, size)
    merits = total(plan, rank(plan, groups, 2, min(group_topk, size))[0], [2]).select(2, 0)
    is_open = _among_best(plan, merits, topk_group).reshape(tokens, n_group, 1)
    is_chosen = _among_best(plan, plan.reshape(plan.map("where", is_open, groups, -math.inf), scores.shape), top_k)
    routed = plan.map("where", is_chosen, plan.map("log", plan.map("max", gates, 1e-20)), router_sentinel)
    return [plan.cast(routed, logits.dtype), scores, gates]


def _among_best(plan: Plan, scores: Tensor, k: int) -> Tensor:
    best = rank(plan, scores, 1, k)[1]
    no, yes = plan.scalar(BOOL, False).broadcast_to(scores.shape), plan.scalar(BOOL, True).broadcast_to(best.shape)
    return scatter(plan, no, lambda y: element_picks(y, best, 1), yes, None)
