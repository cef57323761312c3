"""A transposed convolution is an ordinary one with a channel for each phase of the stride, then interleaved.

Where phases differ in their number of taps, each kind gets a convolution of its own. Filling the shorter ones with
zeros would carry an infinity or a NaN to outputs that it does not reach.

With very few outputs, or only one pixel, each pixel is instead multiplied by the whole kernel, and the products are
added up in place.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ortlet._core import CopyStep, Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import channels_first, channels_last, per_channel
from ortlet.lowering.convolution.algorithms import convolve
from ortlet.lowering.convolution.folding import can_fold, fold
from ortlet.lowering.convolution.operands import check_floats, check_weights
from ortlet.lowering.joins import pad_with
from ortlet.lowering.precision import real
from ortlet.lowering.products.matrices import matmul
from ortlet.lowering.windows import FEW_CHANNELS, WindowAxis, with_defaults
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

FEWEST_COLUMNS = 16
FEWEST_PLANAR_PIXELS = 256


class Phases(NamedTuple):
    """Along one axis, neighbouring elements of the kernel that each begin a phase with the same number of taps."""

    first: int
    number: int
    period: int  # from one tap of a phase to the next, in the kernel
    along: WindowAxis
    origin: int  # the output that the first phase gives at the window's first place


@operator("ConvTranspose")
def conv_transpose(
    plan: Plan,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    check_weights(x, w, group, kernel_shape, transposed=True)
    check_floats(x, bias, w.shape[1] * group)
    image, rank = x.shape[2:], x.rank - 2
    strides, dilations, pads = with_defaults(image, w.shape[2:], auto_pad, strides, dilations, pads)
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(w.shape[2:], dilations)]
    extras = output_padding or (0,) * rank
    if len(extras) != rank or 0 < len(output_shape) < rank:
        raise InvalidArgument(f"output_padding and output_shape need a number for each of {rank} axes")
    whole = [(n - 1) * stride + span + extra for n, stride, span, extra in zip(image, strides, spans, extras)]
    if auto_pad.startswith("SAME") and not output_shape:
        output_shape = [extent * stride for extent, stride in zip(image, strides)]
    starts, extents = _cropping(whole, pads, output_shape[-rank:], auto_pad)

    images, kernel = channels_last(real(plan, x)), w.shape[2:]
    is_pixel = max(image) == 1  # as a generator's first layer has, whose convolution would be nearly all padding
    if group == 1 and (is_pixel or _is_thin(w, strides)) and can_fold(images, rank, *strides, *dilations, *starts):
        y = fold(plan, _blocks(plan, channels_first(images), w), extents, strides, dilations, starts)
    else:
        parts = []
        for phases in itertools.product(*map(_phases, image, kernel, strides, dilations, starts, extents)):
            weights = plan.prepack(_by_phase, (w,), tuple([(*kind[:3], kind.along.size) for kind in phases]), group)
            y = convolve(plan, images, weights, [kind.along for kind in phases], group, w.is_concrete)
            parts.append((phases, _split_phases(y, [kind.number for kind in phases], group, w.shape[1])))
        y = _interleave(plan, parts, strides, dilations, extents)
    if bias is not None:
        y = plan.map("add", y, per_channel(plan.cast(bias, y.dtype), y.rank))
    return plan.cast(y, x.dtype)


def _is_thin(w: Tensor, strides: Sequence[int]) -> bool:
    """Whether the phases that have the same taps are too few to fill a product's columns."""
    phases = math.prod([stride if size % stride == 0 else 1 for size, stride in zip(w.shape[2:], strides)])
    return w.shape[1] * phases < FEWEST_COLUMNS


def _blocks(plan: Plan, x: Tensor, w: Tensor) -> Tensor:
    """Each pixel times the kernel, as [batch, outputs, taps..., pixels...]. Vectors lie along the pixels of planes."""
    (batch, channels, *image), taps = x.shape, math.prod(w.shape[1:])
    matrix = plan.prepack(_as_matrix, (w,))
    if x.is_contiguous and math.prod(image) >= FEWEST_PLANAR_PIXELS:
        products = matmul(plan, matrix.slice(1, 0, taps).permute(1, 0), x.reshape(batch, channels, math.prod(image)))
    else:
        products = channels_first(matmul(plan, channels_last(x), matrix).slice(-1, 0, taps))
    return products.reshape(batch, *w.shape[1:], *image)


def _as_matrix(plan: Plan, w: Tensor) -> Tensor:
    """With columns of zeros up to a whole vector, since a product is slow to store a partial one."""
    matrix = plan.cast(plan.reshape(w, (w.shape[0], math.prod(w.shape[1:]))), FLOAT)
    return pad_with(plan, matrix, (0, 0), (0, -matrix.shape[1] % FEW_CHANNELS), plan.scalar(FLOAT, 0))


def _cropping(
    whole: Sequence[int], pads: Sequence[int], wanted: Sequence[int], auto_pad: str
) -> tuple[Sequence[int], Sequence[int]]:
    """Where the result starts in the whole output, and its size."""
    if wanted:
        surplus = [max(extent - size, 0) for extent, size in zip(whole, wanted)]
        starts: Sequence[int] = [(total + (auto_pad != "SAME_UPPER")) // 2 for total in surplus]
    else:
        starts = pads[: len(whole)]
        wanted = [extent - before - after for extent, before, after in zip(whole, pads, pads[len(whole) :])]
    if min(wanted) < 1:
        raise InvalidArgument(f"the output would have shape {list(wanted)}")
    return starts, wanted


def _phases(extent: int, size: int, stride: int, dilation: int, start: int, wanted: int) -> list[Phases]:
    """Input i and element j of the kernel meet at output i * stride + j * dilation - start."""
    common = math.gcd(stride, dilation)
    period, spacing = stride // common, dilation // common
    fewest, longer = divmod(size, period)
    kinds = []
    for first, number, taps in ((0, longer, fewest + 1), (longer, period - longer, fewest)):
        if number and taps:
            reach, origin = (taps - 1) * spacing, first * dilation - start
            # Places whose outputs would all be cropped are left out, as far as less padding can do that.
            skipped = min(max(-((origin + (number - 1) * dilation) // stride), 0), reach)
            after = min(max(-((origin - wanted) // stride) - extent, 0), reach)
            along = WindowAxis(taps, 1, spacing, reach - skipped, after, extent + after - skipped)
            kinds.append(Phases(first, number, period, along, origin + skipped * stride))
    return kinds


def _by_phase(plan: Plan, w: Tensor, kinds: tuple[tuple[int, int, int, int], ...], groups: int) -> Tensor:
    """[inputs, outputs, kernel...] as the weights [groups * phases * outputs, inputs, taps...] of a convolution."""
    (inputs, outputs, *_), (input_stride, output_stride, *strides) = w.shape, w.strides
    phases, taps, last = [], [], 0
    for (first, number, period, size), stride in zip(kinds, strides):
        phases.append((number, stride))
        taps.append((size, -period * stride))
        last += (first + (size - 1) * period) * stride
    depth = inputs // groups
    axes = [(groups, depth * input_stride), *phases, (outputs, output_stride), (depth, input_stride), *taps]
    shape, steps = zip(*axes)
    rank = len(kinds)
    return plan.copy(w.strided(shape, steps, last)).reshape(math.prod(shape[: rank + 2]), *shape[rank + 2 :])


def _split_phases(y: Tensor, phases: Sequence[int], groups: int, outputs: int) -> Tensor:
    """[batch, places..., groups * phases * outputs] as [batch, place, phase, place, phase..., groups, outputs]."""
    rank = len(phases)
    pairs = [axis for place in range(1, rank + 1) for axis in (place, place + rank + 1)]
    return y.reshape(*y.shape[:-1], groups, *phases, outputs).permute(0, *pairs, rank + 1, 2 * rank + 2)


def _interleave(
    plan: Plan,
    blocks: Sequence[tuple[Sequence[Phases], Tensor]],
    strides: Sequence[int],
    dilations: Sequence[int],
    extents: Sequence[int],
) -> Tensor:
    """With one block, one dimension and one group, nothing has to move."""
    phases, block = blocks[0]
    batch, channels = block.shape[0], math.prod(block.shape[-2:])
    lows, sizes, fills = [], [], True
    for axis, (stride, dilation, extent) in enumerate(zip(strides, dilations, extents)):
        kinds = [phases[axis] for phases, _ in blocks]
        low = min(0, *[kind.origin for kind in kinds])
        ends = [kind.origin + (kind.along.outputs - 1) * stride + (kind.number - 1) * dilation + 1 for kind in kinds]
        lows.append(low)
        sizes.append(max(extent, *ends) - low)
        fills = fills and sizes[-1] == kinds[0].along.outputs * kinds[0].number and (dilation == 1 or stride == 1)

    if fills and len(blocks) == 1:
        y = plan.reshape(block, (batch, *sizes, channels))
    else:
        y = plan.empty(block.dtype, (batch, *sizes, channels))
        steps, pitches = [CopyStep(plan.scalar(y.dtype, 0).broadcast_to(y.shape), y)], y.strides[1:-1]
        moves = [pitch * n for pitch, *pair in zip(pitches, strides, dilations) for n in pair]
        for phases, block in blocks:
            if block.size:
                offset = sum((kind.origin - low) * pitch for kind, low, pitch in zip(phases, lows, pitches))
                target = y.strided(block.shape, (y.strides[0], *moves, block.shape[-1], 1), offset)
                steps.append(CopyStep(block, target))
        plan.add(*steps)
    for axis, (low, extent) in enumerate(zip(lows, extents), 1):
        y = y.slice(axis, -low, extent)
    return channels_first(y)
