"""onnxruntime's attention operators."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.errors import Unsupported
from ortlet.lowering.attention.multi_head import attend_projections, multi_head_attention
from ortlet.lowering.products.matrices import matmul
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.Attention")
def projected_attention(
    plan: Plan,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    score_bias: Tensor | None = None,
    past_length: Tensor | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: Sequence[int] = (),
    scale: float = 0.0,
    unidirectional: int = 0,
    outputs: Sequence[bool],
) -> list[Tensor]:
    if do_rotary or past_present_share_buffer or past_length is not None:
        raise Unsupported("ortlet has neither rotary embeddings nor a shared buffer for this operator")
    projections = matmul(plan, x, weights)
    if bias is not None:
        projections = plan.map("add", projections, bias)
    return attend_projections(
        *(plan, projections, qkv_hidden_sizes, mask, past, score_bias, any(outputs[1:])),
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        scale=scale,
        unidirectional=unidirectional,
    )


operator("com.microsoft.MultiHeadAttention")(multi_head_attention)
