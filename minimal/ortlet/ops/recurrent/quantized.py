"""What onnxruntime's dynamic quantizer makes of an LSTM."""

from __future__ import annotations

from typing import Annotated, Any

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.quantization import dequantize, quantize_dynamically
from ortlet.lowering.reduction import reduce
from ortlet.ops.recurrent.layers import lstm
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.DynamicQuantizeLSTM")
def dynamic_quantize_lstm(
    plan: Plan,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    h: Tensor | None,
    c: Tensor | None,
    peepholes: Tensor | None,
    w_scale: Tensor,
    w_zero: Tensor,
    r_scale: Tensor,
    r_zero: Tensor,
    **attributes: Annotated[Any, lstm],
) -> Any:
    """The input and each state are rounded to bytes. Their products with the weights are then taken in float."""
    if x.dtype is not FLOAT or x.rank != 3:
        raise InvalidArgument(f"X must be of float and have three axes, but is {x}")
    w, r = plan.prepack(_float_weights, (w, w_scale, w_zero)), plan.prepack(_float_weights, (r, r_scale, r_zero))
    if lengths is not None and lengths.size:  # the range is that of the times that some sequence reaches
        times = plan.constant(lengths.dtype, (x.shape[0], 1, 1), range(x.shape[0]))
        x = plan.map("where", plan.map("less", times, reduce(plan, "max", lengths, range(lengths.rank))), x, 0)
    x = dequantize(plan, *quantize_dynamically(plan, x))
    attributes["rounds_states"] = True
    return lstm(plan, x, w, r, bias, lengths, h, c, peepholes, **attributes)


def _float_weights(plan: Plan, weights: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    """They are stored transposed, with a scale for each direction or for each of its columns."""
    if weights.rank != 3 or not {scale.shape, zero.shape} <= {weights.shape[:1], weights.shape[::2]}:
        raise InvalidArgument(f"the scales {scale} and zero points {zero} do not fit the weights {weights}")
    scale, zero = (each.reshape(each.shape[0], 1, each.shape[1] if each.rank == 2 else 1) for each in (scale, zero))
    return dequantize(plan, weights, scale, zero).permute(0, 2, 1)
