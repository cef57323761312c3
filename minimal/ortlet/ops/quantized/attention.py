from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.attention.multi_head import attend_projections
from ortlet.lowering.quantization import single
from ortlet.ops.quantized.matmul import matmul_integer_to_float
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.QAttention")
def quantized_attention(
    plan: Plan,
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    mask: Tensor | None = None,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    past: Tensor | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
    outputs: Sequence[bool],
) -> list[Tensor]:
    """Only the projection is in integers."""
    if do_rotary or past_present_share_buffer:
        raise Unsupported("ortlet has neither rotary embeddings nor a shared buffer for this operator")
    if x.rank != 3 or weights.rank != 2 or bias.shape != weights.shape[1:]:
        raise InvalidArgument(f"the input {x}, weights {weights} and bias {bias} do not fit each other")
    x_scale, x_zero = single(x_scale), x_zero and single(x_zero)
    projections = matmul_integer_to_float(plan, x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    return attend_projections(
        *(plan, projections, (), mask, past, None, any(outputs[1:])),
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        scale=scale,
        unidirectional=unidirectional,
    )
