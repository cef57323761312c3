"""Chooses how a float convolution is computed."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ortlet._core import GemmStep, Tensor
from ortlet.base.configuration import LEFT_OUT
from ortlet.base.dtype import DOUBLE, FLOAT
from ortlet.lowering.axes import move_axis
from ortlet.lowering.convolution import winograd
from ortlet.lowering.convolution.depthwise import convolve_depthwise
from ortlet.lowering.joins import pad_with
from ortlet.lowering.products.one_row import multiply_one_row
from ortlet.lowering.products.packing import as_panels
from ortlet.lowering.windows import UNIT_AXIS, WindowAxis, is_special
from ortlet.plan.builder import Plan

FEWEST_INTERLEAVED_CHANNELS = 8  # an image with fewer, such as a photo, is read from its planes as they are


def convolve(
    plan: Plan, x: Tensor, w: Tensor, window: Sequence[WindowAxis], groups: int, is_weight: bool = False
) -> Tensor:
    """Picks the algorithm. `x` and the result are float32 or double, with channels last; `w` is as in ONNX.

    `is_weight` says that `w` was made of a constant, so that the choice is the same with prepacking turned off.
    """
    is_weight = is_weight or w.is_concrete
    shape = (x.shape[0], *[along.outputs for along in window], w.shape[0])
    if 0 in shape or x.size == 0:
        return plan.scalar(x.dtype, 0).broadcast_to(shape)
    if x.dtype is DOUBLE:
        from ortlet.lowering.convolution.doubles import convolve_doubles  # late, since it is rare

        return convolve_doubles(plan, x, w, shape, window, groups)
    dilations = [along.dilation for along in window]
    if is_special(w.shape, groups, dilations) and "special-convolutions" not in LEFT_OUT:
        from ortlet.lowering.convolution.special import convolve_specially  # late, since it is rare

        if result := convolve_specially(plan, x, w, window, groups, is_weight, convolve):
            return result
    y = plan.empty(FLOAT, shape)
    if groups == x.shape[-1] == w.shape[0] > 1 and len(window) <= 2:
        convolve_depthwise(plan, x, w, y, window)
    elif groups == 1 and _is_pointwise(window):
        _pointwise(plan, x, w, y)
    elif groups == 1 and is_weight and (side := winograd.best_tile(w.shape, shape, tuple(window))):
        _convolve_squares(plan, x, w, y, window, side)
    else:
        _multiply_patches(plan, x, w, y, window, groups)
    return y


def _convolve_squares(plan: Plan, x: Tensor, w: Tensor, y: Tensor, window: Sequence[WindowAxis], side: int) -> None:
    if w.itemsize == 2:
        from ortlet.lowering.convolution.narrow import convolve_narrow_squares  # late: most models have no such type

        if convolve_narrow_squares(plan, x, w, y, window, side):
            return
    winograd.convolve_squares(plan, x, w, y, window, side)


def _is_pointwise(window: Sequence[WindowAxis]) -> bool:
    return window[0].size == 1 and [along[:5] for along in window] == [UNIT_AXIS[:5]] * len(window)


def _pointwise(plan: Plan, x: Tensor, w: Tensor, y: Tensor) -> None:
    """The commonest layer of all is a plain matrix product, and quick to plan as one."""
    outputs, inputs = w.shape[:2]
    w = w.reshape(outputs, inputs)
    if multiply_one_row(plan, x, w, y):
        return
    panels = as_panels(plan, w.move_axis(0, 1))
    rows = x if x.strides[-1] == 1 else plan.contiguous(x)
    plan.add(GemmStep(rows, panels, y.reshape(y.size // outputs, outputs)))


def _multiply_patches(plan: Plan, x: Tensor, w: Tensor, y: Tensor, window: Sequence[WindowAxis], groups: int) -> None:
    """Each output pixel is a row of a matrix: a view of its patch of the image, which is never copied out."""
    rank, (outputs, channels) = len(window), w.shape[:2]
    interleaved = x.strides[-1] == 1
    planar = not interleaved and x.shape[-1] < FEWEST_INTERLEAVED_CHANNELS
    x = x.reshape(*x.shape[:-1], groups, channels).move_axis(-2, 0)
    # In a copy, each group is an image of its own. Among the others its runs are short, and compete for the cache.
    if any(along.before or along.after for along in window):
        before, after = [0, 0, *[along.before for along in window], 0], [0, 0, *[along.after for along in window], 0]
        x = pad_with(plan, x, before, after, plan.scalar(FLOAT, 0), x.order if planar else None)
    elif not (interleaved or planar):
        x = plan.contiguous(x)

    group_stride, batch_stride, *pixel_strides, channel_stride = x.strides
    places = [(along.outputs, along.stride * stride) for along, stride in zip(window, pixel_strides)]
    taps = [(along.size, along.dilation * stride) for along, stride in zip(window, pixel_strides)]
    # A patch is read in the order that it lies in memory, so that its runs are long.
    patch = [(channels, channel_stride), *taps] if planar else [*taps, (channels, channel_stride)]
    extents, strides = zip((groups, group_stride), (x.shape[1], batch_stride), *places, *patch)
    patches = x.strided(extents, strides)
    weights = move_axis(w.reshape(groups, outputs // groups, *w.shape[1:]), 1, -1)
    panels = as_panels(plan, weights if planar else move_axis(weights, 1, -2), rank + 1)
    result = y.reshape(math.prod(y.shape[:-1]), groups, outputs // groups).permute(1, 0, 2)
    plan.add(GemmStep(patches, panels, result, rank + 1))
