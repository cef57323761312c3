"""The activations that a fused operator or a recurrent layer can name."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, FLOAT_MAX
from ortlet.errors import Unsupported
from ortlet.lowering.precision import real
from ortlet.plan.builder import Number, Plan


def relu(plan: Plan, x: Tensor) -> Tensor:
    return plan.map("clamp", x, p=0.0, q=math.inf) if x.dtype is FLOAT else plan.map("max", x, 0)


def clip_by_attributes(plan: Plan, x: Tensor, *, min: float = -FLOAT_MAX, max: float = FLOAT_MAX) -> Tensor:
    if x.dtype is FLOAT and min <= max:
        return plan.map("clamp", x, p=min, q=max)
    return clip(plan, x, plan.scalar(x.dtype, min), plan.scalar(x.dtype, max))


def clip(plan: Plan, x: Tensor, low: Number | None = None, high: Number | None = None) -> Tensor:
    """A bound that is left out is the type's largest number, so it clips an infinity."""
    if x.dtype is FLOAT and (low is None or low.is_concrete) and (high is None or high.is_concrete):
        (p,), (q,) = (-FLOAT_MAX,) if low is None else low.values(), (FLOAT_MAX,) if high is None else high.values()
        if not (math.isnan(p) or math.isnan(q)):
            return plan.map("clamp", x, p=p, q=q)
    if x.dtype in (FLOAT, DOUBLE):
        largest = FLOAT_MAX if x.dtype is FLOAT else sys.float_info.max
        low, high = low or plan.scalar(x.dtype, -largest), high or plan.scalar(x.dtype, largest)
    if low is not None:
        x = plan.map("max", x, low.reshape())
    return x if high is None else plan.map("min", x, high.reshape())


def leaky_relu(plan: Plan, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return plan.map("leaky_relu", x, p=alpha)


def hard_sigmoid(plan: Plan, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return plan.map("hard_sigmoid", x, p=alpha, q=beta)


def hard_swish(plan: Plan, x: Tensor) -> Tensor:
    return plan.map("hard_swish", x, p=1 / 6, q=0.5)


def swish(plan: Plan, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return plan.map("swish", x, p=alpha)


def sigmoid(plan: Plan, x: Tensor) -> Tensor:
    return plan.map("sigmoid", x)


def tanh(plan: Plan, x: Tensor) -> Tensor:
    return plan.map("tanh", x)


def thresholded_relu(plan: Plan, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    wide = real(plan, x)
    return plan.cast(plan.map("where", plan.map("less", alpha, wide), wide, 0), x.dtype)


def elu(plan: Plan, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return selu(plan, x, alpha=alpha, gamma=1.0)


def selu(plan: Plan, x: Tensor, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Tensor:
    return plan.map("elu", x, p=alpha, q=gamma)


def softplus(plan: Plan, x: Tensor) -> Tensor:
    return plan.map("softplus", x)


def softsign(plan: Plan, x: Tensor) -> Tensor:
    wide = real(plan, x)
    return plan.cast(plan.map("div", wide, plan.map("add", plan.map("abs", wide), 1)), x.dtype)


def affine(plan: Plan, x: Tensor, *, alpha: float = 1.0, beta: float = 0.0) -> Tensor:
    return plan.map("affine", x, p=alpha, q=beta)


def scaled_tanh(plan: Plan, x: Tensor, *, alpha: float = 1.0, beta: float = 1.0) -> Tensor:
    return affine(plan, tanh(plan, affine(plan, x, alpha=beta)), alpha=alpha)


def parametric_softplus(plan: Plan, x: Tensor, *, alpha: float = 1.0, beta: float = 1.0) -> Tensor:
    return affine(plan, softplus(plan, affine(plan, x, alpha=beta)), alpha=alpha)


def activate(plan: Plan, x: Tensor, name: str, parameters: Sequence[float] = ()) -> Tensor:
    """An activation that a fused operator names, with its parameters in the order of the operator's own attributes."""
    if not name:
        return x
    if name not in NAMED_ACTIVATIONS:
        raise Unsupported(f"ortlet does not know the fused activation {name!r}")
    function, attributes = NAMED_ACTIVATIONS[name]
    return function(plan, x, **dict(zip(attributes, parameters)))


NAMED_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[str, ...]]] = {
    "Affine": (affine, ("alpha", "beta")),
    "Clip": (clip_by_attributes, ("min", "max")),
    "Elu": (elu, ("alpha",)),
    "HardSigmoid": (hard_sigmoid, ("alpha", "beta")),
    "HardSwish": (hard_swish, ()),
    "LeakyRelu": (leaky_relu, ("alpha",)),
    "ParametricSoftplus": (parametric_softplus, ("alpha", "beta")),
    "Relu": (relu, ()),
    "ScaledTanh": (scaled_tanh, ("alpha", "beta")),
    "Selu": (selu, ("alpha", "gamma")),
    "Sigmoid": (sigmoid, ()),
    "Softplus": (softplus, ()),
    "Softsign": (softsign, ()),
    "Tanh": (tanh, ()),
    "ThresholdedRelu": (thresholded_relu, ("alpha",)),
}
