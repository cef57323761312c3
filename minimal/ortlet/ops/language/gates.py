"""Short chains of elementwise work, which the plan fuses anyway."""

from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.activations import swish
from ortlet.lowering.normalization import normalize
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.GatedAdd")
def gated_add(plan: Plan, x: Tensor, y: Tensor, gate: Tensor, gate_weight: Tensor | None = None) -> Tensor:
    if gate_weight is not None:
        raise Unsupported("gate_weight is for CUDA")
    if y.shape != x.shape or gate.shape != (*x.shape[:-1], 1):
        raise InvalidArgument(f"it needs two tensors of one shape and a gate for each row, not {x}, {y} and {gate}")
    return plan.map("add", x, plan.map("mul", y, gate))


@operator("com.microsoft.ScaledSiLU")
def scaled_silu(plan: Plan, x: Tensor, scale: Tensor | None = None, *, alpha: float = 1.0) -> Tensor:
    if scale is not None and scale.size != 1:
        raise InvalidArgument(f"the scale must be one number, not {scale}")
    factor = alpha if scale is None else plan.cast(scale, FLOAT).reshape()
    return plan.cast(swish(plan, plan.map("mul", plan.cast(x, FLOAT), factor)), x.dtype)


@operator("com.microsoft.GatedRMSNorm")
def gated_rms_norm(
    plan: Plan, x: Tensor, scale: Tensor, gate: Tensor, *, activation: str = "silu", epsilon: float = 1e-5
) -> Tensor:
    if activation not in ("silu", "swish", "sigmoid"):
        raise InvalidArgument(f"there is no gate activation {activation!r}")
    if gate.shape != x.shape or not x.rank or scale.rank != 1 or not scale.size or x.shape[-1] % scale.size:
        raise InvalidArgument(f"{x} cannot be normalized in groups like {scale} and gated by {gate}")
    groups = plan.reshape(plan.cast(x, FLOAT), (x.size // scale.size, scale.size))
    y, gate = normalize(plan, groups, -1, scale, None, epsilon, centered=False), plan.cast(gate, FLOAT)
    gate = plan.map("sigmoid", gate) if activation == "sigmoid" else swish(plan, gate)
    return plan.cast(plan.map("mul", y.reshape(*x.shape), gate), x.dtype)


@operator("com.microsoft.LinearAttentionGate")
def linear_attention_gate(plan: Plan, a: Tensor, bias: Tensor, scale: Tensor, b: Tensor | None = None) -> list[Tensor]:
    """The decay and the rate of learning that LinearAttention takes."""
    if not (bias.shape == scale.shape == a.shape[-1:] and (b or a).shape == a.shape):
        raise InvalidArgument(f"{a} needs a bias and a scale for each head, and rates of its own shape")
    decay = plan.map("mul", plan.map("softplus", plan.map("add", plan.cast(a, FLOAT), bias)), scale)
    return [plan.cast(decay, a.dtype), *([plan.map("sigmoid", b)] if b else [])]
