from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.lowering.activations import activate
from ortlet.lowering.axes import channels_first, channels_last
from ortlet.lowering.convolution.algorithms import (
    convolve,
)
from ortlet.lowering.convolution.operands import check_floats, check_weights
from ortlet.lowering.precision import real
from ortlet.lowering.windows import find_window
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("Conv", "com.microsoft.FusedConv")
def conv(
    plan: Plan,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
    activation: str = "",
    activation_params: Sequence[float] = (),
) -> Tensor:
    check_weights(x, w, group, kernel_shape)
    check_floats(x, bias, w.shape[0])
    window = find_window(x.shape[2:], w.shape[2:], strides, dilations, pads, auto_pad)
    y = convolve(plan, channels_last(real(plan, x)), w, window, group)
    if bias is not None:
        y = plan.map("add", y, plan.cast(bias, y.dtype))
    y = channels_first(y)
    if residual is not None:
        y = plan.map("add", y, plan.cast(residual, y.dtype).broadcast_to(y.shape))
    return plan.cast(activate(plan, y, activation, activation_params), x.dtype)
