"""Convolutions with one 8-bit filter for each channel, or a few."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ortlet._core import ByteWindowStep, Tensor
from ortlet.base.dtype import INT32
from ortlet.lowering.axes import per_channel
from ortlet.lowering.convolution import algorithms
from ortlet.lowering.joins import pad_with
from ortlet.lowering.products.integers import (
    Requantization,
    as_int8,
    as_kernel_input,
    integer_kernels,
    is_symmetric,
    requantize,
)
from ortlet.lowering.quantization import centred
from ortlet.lowering.reduction import reduce
from ortlet.lowering.windows import FEW_CHANNELS, UNIT_AXIS, WindowAxis
from ortlet.plan.builder import Plan

EXACT_FLOAT_TAPS = 2**24 // 255**2  # float32 holds any sum of so many products of centred bytes


def is_thin(w: Tensor, groups: int) -> bool:
    """Whether the groups would leave a GEMM's vectors nearly empty, and float32 is exact for them."""
    is_small = w.shape[0] < groups * FEW_CHANNELS if w.shape[1] == 1 else w.shape[:2] == (2 * groups, 2)
    return groups > 1 and is_small and math.prod(w.shape[1:]) <= EXACT_FLOAT_TAPS


def convolve(
    plan: Plan,
    x: Tensor,
    x_zero: Tensor,
    w: Tensor,
    w_zero: Tensor,
    bias: Tensor | None,
    output: Requantization | None,
    window: Sequence[WindowAxis],
) -> Tensor:
    """For thin groups. `x` and the result have channels last; `w` is as in ONNX."""
    down, across = (UNIT_AXIS, *window)[-2:]
    batch, channels = x.shape[0], x.shape[-1]
    columns = ((across.size - 1) * across.dilation + 1) * -(-down.size // 4)
    has_kernel = w.shape[:2] == (channels, 1) and len(window) <= 2 and columns <= integer_kernels().depthwise_columns
    if output is None or not is_symmetric(w_zero) or not has_kernel:
        taps, groups = plan.prepack(_centred_weights, (w, w_zero)), channels // w.shape[1]
        floats = algorithms.convolve(plan, centred(plan, x, x_zero), taps, window, groups)  # never Winograd's, so exact
        sums = plan.map("whole_to_int32", floats)
        return requantize(plan, sums if bias is None else plan.map("add", sums, bias), output)

    taps = w.reshape(channels, down.size, across.size)
    weights = plan.prepack(_pack, (taps,))
    offsets, scales = plan.prepack(_pack_channels, (taps, x_zero, bias or plan.scalar(INT32, 0), output.scales))
    image = plan.contiguous(as_kernel_input(plan, x))
    image = image.reshape(batch, x.shape[1] if len(window) == 2 else 1, x.shape[-2], channels)
    y = plan.empty(output.zero.dtype, (batch, down.outputs, across.outputs, channels))
    plan.add(ByteWindowStep(image, y, down[:4], across[:4], weights, offsets, scales, x_zero, output.zero))
    return y.reshape(batch, *[along.outputs for along in window], channels)


def _centred_weights(plan: Plan, w: Tensor, zero: Tensor) -> Tensor:
    return centred(plan, w, per_channel(zero, w.rank + 1) if zero.rank else zero)


def _in_blocks(plan: Plan, x: Tensor, *padding: int) -> Tensor:
    """[channels, ...] as [blocks, vectors, sixteens, lanes, ...]: the order in which the kernel has its channels."""
    lanes = integer_kernels().lanes
    x = pad_with(plan, x, [0] * x.rank, [-x.shape[0] % (4 * lanes), *padding], plan.scalar(x.dtype, 0))
    blocks = x.reshape(x.shape[0] // (4 * lanes), -(-lanes // 4), 4, min(lanes, 4), *x.shape[1:])
    return blocks.permute(0, 2, 1, *range(3, blocks.rank))


def _pack(plan: Plan, taps: Tensor) -> Tensor:
    blocks = _in_blocks(plan, as_int8(plan, taps), -taps.shape[1] % 4, 0)
    *channels, rows, columns = blocks.shape
    return plan.copy(blocks.reshape(*channels, rows // 4, 4, columns).permute(0, 6, 4, 1, 2, 3, 5))


def _pack_channels(plan: Plan, taps: Tensor, x_zero: Tensor, bias: Tensor, scales: Tensor) -> tuple[Tensor, ...]:
    totals = reduce(plan, "sum", plan.cast(as_int8(plan, taps), INT32), (1, 2)).reshape(taps.shape[0])
    offsets = plan.map("sub", bias, plan.map("mul", totals, plan.cast(as_kernel_input(plan, x_zero), INT32)))
    return plan.copy(_in_blocks(plan, offsets)), plan.copy(_in_blocks(plan, scales))
