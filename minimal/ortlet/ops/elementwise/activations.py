from __future__ import annotations

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument
from ortlet.lowering.activations import (
    clip,
    clip_by_attributes,
    elu,
    hard_sigmoid,
    hard_swish,
    leaky_relu,
    relu,
    selu,
    sigmoid,
    softplus,
    softsign,
    swish,
    tanh,
    thresholded_relu,
)
from ortlet.lowering.precision import real
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

operator("Relu", since=6)(relu)
operator("Clip", since=6)(clip_by_attributes)
operator("Clip", since=11)(clip)
operator("LeakyRelu", since=6)(leaky_relu)
operator("HardSigmoid", since=6)(hard_sigmoid)
operator("HardSwish", since=14)(hard_swish)
operator("Swish", since=24)(swish)
operator("Sigmoid", since=6)(sigmoid)
operator("Tanh", since=6)(tanh)


@operator("PRelu", since=7)
def prelu(plan: Plan, x: Tensor, slope: Tensor) -> Tensor:
    return plan.map("prelu", x, slope)


operator("ThresholdedRelu")(thresholded_relu)


@operator("Shrink", since=9)
def shrink(plan: Plan, x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    wide = real(plan, x)
    y = plan.map("where", plan.map("less", lambd, wide), plan.map("sub", wide, bias), 0)
    return plan.cast(plan.map("where", plan.map("less", wide, -lambd), plan.map("add", wide, bias), y), x.dtype)


operator("Elu", since=6)(elu)
operator("Selu", since=6)(selu)


@operator("Celu", since=12)
def celu(plan: Plan, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    wide = real(plan, x)
    below = plan.map("mul", plan.map("expm1", plan.map("div", wide, alpha)), alpha)
    return plan.cast(plan.map("where", plan.map("less", 0, wide), wide, below), x.dtype)


operator("Softplus")(softplus)
operator("Softsign")(softsign)


@operator("Mish", since=18)
def mish(plan: Plan, x: Tensor) -> Tensor:
    return plan.map("mish", x)


@operator("com.microsoft.QuickGelu")
def quick_gelu(plan: Plan, x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return swish(plan, x, alpha=alpha)


@operator("Gelu", since=20)
def gelu(plan: Plan, x: Tensor, *, approximate: str = "none") -> Tensor:
    if approximate not in ("none", "tanh"):
        raise InvalidArgument(f"approximate must be none or tanh, not {approximate!r}")
    return plan.map("gelu" if approximate == "none" else "tanh_gelu", x)


@operator("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def bias_gelu(plan: Plan, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return gelu(plan, _biased(plan, x, bias))


@operator("com.microsoft.FastGelu")
def fast_gelu(plan: Plan, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return gelu(plan, _biased(plan, x, bias), approximate="tanh")


def _biased(plan: Plan, x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else plan.map("add", x, bias)


@operator("SwiGLU", since=28)
def swiglu(plan: Plan, gate: Tensor, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _gated(plan, swish(plan, real(plan, gate), alpha=alpha), x)


@operator("GeGLU", since=29)
def geglu(plan: Plan, gate: Tensor, x: Tensor, *, approximate: str = "none") -> Tensor:
    return _gated(plan, gelu(plan, real(plan, gate), approximate=approximate), x)


def _gated(plan: Plan, gate: Tensor, x: Tensor) -> Tensor:
    if gate.shape != x.shape:
        raise InvalidArgument(f"the gate has shape {list(gate.shape)}, but the values have {list(x.shape)}")
    return plan.cast(plan.map("mul", gate, real(plan, x)), x.dtype)
