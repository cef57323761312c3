from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import RoutineStep, Tensor
from ortlet.base.dtype import FLOAT, INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering import axes
from ortlet.lowering.convolution.byte_pooling import max_pool_bytes
from ortlet.lowering.convolution.pooling import average_pool, pool
from ortlet.lowering.products.integers import require_bytes
from ortlet.lowering.quantization import centred, single, zero_point
from ortlet.lowering.reduction import as_rows
from ortlet.lowering.windows import find_pool_window
from ortlet.ops.quantized.elementwise import from_floats
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.NhwcMaxPool")
def nhwc_max_pool(
    plan: Plan,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    require_bytes(x)
    window = find_pool_window(x.shape[1:-1], kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    x = axes.channels_first(x)
    y = max_pool_bytes(plan, x, window) if len(window) <= 2 else plan.cast(pool(plan, "maximum", x, window), x.dtype)
    return axes.channels_last(y)


def _images(x: Tensor, channels_last: int) -> Tensor:
    require_bytes(x)
    if x.rank < 3:
        raise InvalidArgument(f"{x} is not a batch of images")
    return axes.channels_first(x) if channels_last else x


def _rescaled(
    plan: Plan, means: Tensor, x: Tensor, x_scale: Tensor, y_scale: Tensor, y_zero: Tensor | None, channels_last: int
) -> Tensor:
    """Scaling comes after averaging, since small integers add up exactly in whatever order a processor takes them."""
    y = from_floats(plan, plan.map("mul", means, plan.cast(single(x_scale), FLOAT)), y_scale, y_zero, x)
    return axes.channels_last(y) if channels_last else y


@operator("com.microsoft.QLinearAveragePool")
def qlinear_average_pool(
    plan: Plan,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    y_scale: Tensor,
    y_zero: Tensor | None = None,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    means = average_pool(
        plan,
        centred(plan, _images(x, channels_last), single(zero_point(plan, x_zero, x.dtype))),
        kernel_shape=kernel_shape,
        auto_pad=auto_pad,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
        pads=pads,
        strides=strides,
    )
    return _rescaled(plan, means, x, x_scale, y_scale, y_zero, channels_last)


@operator("com.microsoft.QLinearGlobalAveragePool")
def qlinear_global_average_pool(
    plan: Plan,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    y_scale: Tensor,
    y_zero: Tensor | None = None,
    *,
    channels_last: int = 0,
) -> Tensor:
    images, zero = _images(x, channels_last), plan.cast(single(zero_point(plan, x_zero, x.dtype)), INT64)
    rows, order = as_rows(plan, images, range(2, x.rank))
    outer, pixels, inner = rows.shape
    sums = plan.empty(INT64, (*images.shape[:2], *(1,) * (x.rank - 2)), order)
    plan.add(RoutineStep("sum_bytes", (rows,), (sums.permute(*order).reshape(outer, inner),)))
    count = Tensor.from_values(INT64, (), (pixels,))
    totals = plan.cast(plan.map("sub", sums, plan.map("mul", zero, count)), FLOAT)
    return _rescaled(plan, plan.map("div", totals, plan.cast(count, FLOAT)), x, x_scale, y_scale, y_zero, channels_last)
