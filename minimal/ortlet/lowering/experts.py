"""A mixture of experts: each token passes through the few that a router scores highest, and no others are read."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT64
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.activations import relu, swish
from ortlet.lowering.gathering import element_picks, pick, take
from ortlet.lowering.joins import concat
from ortlet.lowering.ranking import rank
from ortlet.lowering.reduction import total
from ortlet.plan.builder import Plan

Layer: TypeAlias = Callable[[int, Tensor], Tensor]  # of an expert's number, and of its tokens as rows


def choose(plan: Plan, x: Tensor, scores: Tensor, experts: int, k: int) -> Tensor:
    """[tokens, k] experts."""
    if x.rank not in (2, 3) or scores.shape != (math.prod(x.shape[:-1]), experts) or k < 1:
        raise InvalidArgument(f"{scores} does not choose {k} of {experts} experts for each token of {x}")
    return rank(plan, scores, 1, k)[1]


def of_chosen(plan: Plan, values: Tensor, chosen: Tensor) -> Tensor:
    return pick(plan, *element_picks(plan.cast(values, FLOAT), chosen, 1))


def normalized(plan: Plan, shares: Tensor) -> Tensor:
    sums = total(plan, shares, [1])
    return plan.map("where", plan.map("equal", sums, 0), 0, plan.map("div", shares, sums))


def with_bias(plan: Plan, layer: Layer, bias: Tensor | None, shape: Sequence[int]) -> Layer:
    if bias is None:
        return layer
    if bias.shape != tuple(shape):
        raise InvalidArgument(f"the biases should have shape {list(shape)}, not {list(bias.shape)}")
    return lambda expert, x: plan.map("add", layer(expert, x), plan.cast(bias.select(0, expert), FLOAT))


def activated(plan: Plan, layer: Layer, name: str, fusion: int, alpha: float, beta: float, limit: float) -> Layer:
    """For SwiGLU the layer gives gates and values, in turns if `fusion` is 1 and in halves if it is 2."""
    if name not in ("relu", "gelu", "silu", "identity", "swiglu") or (name == "swiglu" and fusion not in (1, 2)):
        raise Unsupported(f"ortlet does not have the activation {name!r} with swiglu_fusion {fusion}")

    def apply(expert: int, x: Tensor) -> Tensor:
        y = layer(expert, x)
        match name:
            case "relu":
                return relu(plan, y)
            case "gelu":
                return plan.map("tanh_gelu", y)
            case "silu":
                return swish(plan, y)
            case "identity":
                return y
        half = y.shape[1] // 2
        gate, value = (y.slice(1, side, half, 2) if fusion == 1 else y.slice(1, side * half, half) for side in (0, 1))
        if limit != math.inf:
            gate, value = plan.map("min", gate, limit), plan.map("clamp", value, p=-limit, q=limit)
        return plan.map("mul", swish(plan, gate, alpha=alpha), plan.map("add", value, beta))

    return apply


def mix(plan: Plan, x: Tensor, chosen: Tensor, shares: Tensor, first: Layer, second: Layer) -> Tensor:
    """The choices end the segment, and what follows is planned for them: one product for each expert in use."""
    if not x.size:
        return x
    (count, k), width = chosen.shape, x.shape[-1]
    rows = plan.reshape(plan.cast(x, FLOAT), (count, width))
    choices: dict[int, list[int]] = defaultdict(list)
    for choice, expert in enumerate(plan.read(chosen)):
        choices[expert].append(choice)
    results = [
        second(expert, first(expert, _rows(plan, rows, [choice // k for choice in own])))
        for expert, own in choices.items()
    ]
    order = [choice for own in choices.values() for choice in own]
    by_token = _rows(plan, concat(plan, *results, axis=0), sorted(range(len(order)), key=order.__getitem__))
    y = total(plan, plan.map("mul", by_token.reshape(count, k, width), shares.reshape(count, k, 1)), [1])
    return plan.reshape(plan.cast(y, x.dtype), x.shape)


def _rows(plan: Plan, x: Tensor, numbers: list[int]) -> Tensor:
    return plan.contiguous(take(plan, x, Tensor.from_values(INT64, (len(numbers),), numbers), 0))


def check_layers(x: Tensor, first: Sequence[int], second: Sequence[int], activation: str) -> None:
    """The shapes are [experts, outputs, inputs]."""
    if len(first) == len(second) == 3 and x.rank and min(*first, *second) > 0:
        experts, width, inner = second
        if (width, *first) == (x.shape[-1], experts, inner * (2 if activation == "swiglu" else 1), width):
            return
    raise InvalidArgument(f"layers of shapes {list(first)} and {list(second)} do not fit {x} and {activation}")
