from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT32
from ortlet.errors import InvalidArgument
from ortlet.lowering import axes
from ortlet.lowering.convolution.algorithms import FEWEST_INTERLEAVED_CHANNELS
from ortlet.lowering.convolution.operands import check_weights
from ortlet.lowering.convolution.pooling import pool
from ortlet.lowering.convolution.taps import sparse_reaches, sum_taps
from ortlet.lowering.joins import pad_with
from ortlet.lowering.products.integers import (
    Requantization,
    Rows,
    as_kernel_input,
    column_scales,
    empty_sums,
    excess_of,
    group_by_group,
    integer_kernels,
    is_symmetric,
    multiply,
    requantize,
    require_bytes,
    whole_groups,
)
from ortlet.lowering.quantization import INT8, single, zero_point
from ortlet.lowering.windows import UNIT_AXIS, WindowAxis, find_window
from ortlet.ops.quantized import depthwise, winograd
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

EXACT_FLOAT_TERMS = 2**24 // 255  # float32 holds the total of so many centred bytes
FEWEST_OVERLAPS = 3  # windows over each pixel, from which it pays to add up its channels only once
TAP_OVERHEAD = 128  # twice that of floats, since products of bytes are quicker and their sums are as wide


@operator("ConvInteger", since=10)
def conv_integer(
    plan: Plan,
    x: Tensor,
    w: Tensor,
    x_zero: Tensor | None = None,
    w_zero: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    require_bytes(x, w)
    check_weights(x, w, group, kernel_shape)
    window = find_window(x.shape[2:], w.shape[2:], strides, dilations, pads, auto_pad)
    return axes.channels_first(_convolve(plan, axes.channels_last(x), x_zero, w, w_zero, None, None, window, group))


@operator("QLinearConv", "com.microsoft.QLinearConv")
def qlinear_conv(
    plan: Plan,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    channels_last: int = 0,
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    if channels_last:
        x = axes.channels_first(x)
    require_bytes(x, w)
    check_weights(x, w, group, kernel_shape)
    require_bytes(y_zero)
    if bias is not None and (bias.shape != w.shape[:1] or bias.dtype is not INT32):
        raise InvalidArgument(f"the bias {bias} is not an int32 for each of {w.shape[0]} output channels")
    window = find_window(x.shape[2:], w.shape[2:], strides, dilations, pads, auto_pad)
    scales = plan.prepack(column_scales, (_per_channel(w_scale, w), single(x_scale), single(y_scale)), w.shape[0])
    output = Requantization(scales, single(y_zero))
    y = _convolve(plan, axes.channels_last(x), x_zero, w, w_zero, bias and plan.contiguous(bias), output, window, group)
    return y if channels_last else axes.channels_first(y)


def _per_channel(parameter: Tensor, w: Tensor) -> Tensor:
    if parameter.size == 1:
        return parameter.reshape()
    if parameter.shape != w.shape[:1]:
        raise InvalidArgument(f"{parameter} does not have a value for each of {w.shape[0]} output channels")
    return parameter


def _convolve(
    plan: Plan,
    x: Tensor,
    x_zero: Tensor | None,
    w: Tensor,
    w_zero: Tensor | None,
    bias: Tensor | None,
    output: Requantization | None,
    window: Sequence[WindowAxis],
    groups: int,
) -> Tensor:
    """`x` and the result have channels last; `w` is as in ONNX."""
    x_zero, w_zero = single(zero_point(plan, x_zero, x.dtype)), _per_channel(zero_point(plan, w_zero, w.dtype), w)
    shape = (x.shape[0], *[along.outputs for along in window], w.shape[0])
    if 0 in shape or x.size == 0:
        return empty_sums(plan, shape, bias, output)
    if depthwise.is_thin(w, groups):
        return depthwise.convolve(plan, x, x_zero, w, w_zero, bias, output, window)
    overlaps = math.prod(w.shape[2:]) >= FEWEST_OVERLAPS * math.prod(along.stride for along in window)
    if not is_symmetric(w_zero) and overlaps and math.prod(w.shape[1:]) <= EXACT_FLOAT_TERMS:
        totals = _window_totals(plan, x, x_zero, window, groups).reshape(*shape[:-1], groups, 1)
        excess = excess_of(plan, w_zero.reshape(groups, shape[-1] // groups) if w_zero.rank else w_zero)
        center = plan.scalar(w.dtype, 0 if w.dtype is INT8 else 128)
        sums = _convolve(plan, x, x_zero, w, center, bias, None, window, groups)
        sums = plan.map("sub", sums.reshape(*shape[:-1], groups, shape[-1] // groups), plan.map("mul", totals, excess))
        return requantize(plan, plan.reshape(sums, shape), output)
    if groups == 1 and is_symmetric(w_zero) and winograd.pays(window, x.shape[0], x.shape[-1], w.shape[0]):
        return winograd.convolve(plan, x, x_zero, w, bias, output, window)
    if groups == 1 and (reaches := sparse_reaches(x, window, TAP_OVERHEAD)):
        multiply_tap = partial(_multiply_tap, plan, x_zero, w, w_zero)
        sums = sum_taps(plan, whole_groups(plan, as_kernel_input(plan, x)), window, reaches, multiply_tap)
        return requantize(plan, sums if bias is None else plan.map("add", sums, bias), output)

    by_group = (groups, w.shape[0] // groups)
    planar = x.strides[-1] != 1 and x.shape[-1] < FEWEST_INTERLEAVED_CHANNELS and _has_dense_rows(window[-1])
    taps = range(3, w.rank + 1)
    return multiply(
        plan,
        _patches(plan, as_kernel_input(plan, x), x_zero, window, groups, planar),
        w.reshape(*by_group, *w.shape[1:]).permute(0, *((2, *taps) if planar else (*taps, 2)), 1),
        w_zero.reshape(*by_group) if w_zero.rank else w_zero,
        bias,
        output and Requantization(output.scales.reshape(*by_group), output.zero),
    ).reshape(*shape)


def _multiply_tap(plan: Plan, x_zero: Tensor, w: Tensor, w_zero: Tensor, pixels: Tensor, tap: Sequence[int]) -> Tensor:
    for index in tap:
        w = w.select(2, index)
    rows = Rows(
        pixels, 1, w.shape[1], x_zero, pixels.shape[:-1], lambda y: y.reshape(y.size // y.shape[-1], y.shape[-1])
    )
    return multiply(plan, rows, w.permute(1, 0), w_zero, None, None)


def _window_totals(plan: Plan, x: Tensor, zero: Tensor, window: Sequence[WindowAxis], groups: int) -> Tensor:
    """The sum of x - zero over each window and the channels of each group, which are added first."""
    ones = plan.scalar(INT8, 1).broadcast_to((groups, x.shape[-1] // groups, *[1] * len(window)))
    each_pixel = [UNIT_AXIS._replace(outputs=extent) for extent in x.shape[1:-1]]
    pixels = _convolve(plan, x, zero, ones, None, None, None, each_pixel, groups)
    totals = pool(plan, "sum", axes.channels_first(plan.cast(pixels, FLOAT)), window)
    return plan.map("whole_to_int32", axes.channels_last(totals))


def _has_dense_rows(across: WindowAxis) -> bool:
    return across.size > 1 and across.dilation == 1


def _patches(plan: Plan, x: Tensor, zero: Tensor, window: Sequence[WindowAxis], groups: int, planar: bool) -> Rows:
    """Each output pixel is a row of a matrix: a view of its patch of the image, which is never copied out."""
    channels, pixel = x.shape[-1] // groups, 1 if planar else x.shape[-1]
    by_rows = planar or (groups == 1 and _has_dense_rows(window[-1]))  # rather than a run for each tap
    run = pixel * window[-1].size if by_rows else channels
    # Runs are read in whole groups. What lies beyond one meets weights of zero, but it has to exist.
    excess = -run % integer_kernels().depth_group
    before, after = [0, *[along.before for along in window], 0], [0, *[along.after for along in window], 0]
    after[-2] += -(-excess // pixel)
    if planar or any(before + after):
        order = (0, x.rank - 1, *range(1, x.rank - 1)) if planar else None
        x = pad_with(plan, x, before, after, as_kernel_input(plan, zero), order)
    else:
        x = plan.contiguous(x)

    batch_stride, *pixel_strides, channel_stride = x.strides
    places = [(along.outputs, along.stride * stride) for along, stride in zip(window, pixel_strides)]
    taps = [(along.size, along.dilation * stride) for along, stride in zip(window, pixel_strides)]
    patch = [*[(channels, channel_stride)] * planar, *(taps[:-1] if by_rows else taps), (run + excess, 1)]
    group_stride = channels * channel_stride if planar else channels
    extents, strides = zip((groups, group_stride), (x.shape[0], batch_stride), *places, *patch)
    shape = (x.shape[0], *[along.outputs for along in window], groups)
    return Rows(x.strided(extents, strides), len(patch), run, zero, shape, group_by_group)
