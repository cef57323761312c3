"""Faster ways for convolutions whose groups are thin, or whose kernels are dilated, or other than 1x1 and 3x3."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from ortlet._core import CopyStep, GemmStep, Tensor, VolumeStep
from ortlet.base.dtype import FLOAT
from ortlet.lowering.axes import channels_first, channels_last
from ortlet.lowering.convolution import winograd
from ortlet.lowering.convolution.depthwise import convolve_depthwise, pack_taps
from ortlet.lowering.convolution.planes import fits_planes, slide_over_planes
from ortlet.lowering.convolution.taps import Reach, sparse_reaches, sum_taps
from ortlet.lowering.joins import concat, pad_with
from ortlet.lowering.products.packing import as_panels, vector_shape
from ortlet.lowering.windows import FEW_CHANNELS, UNIT_AXIS, WindowAxis, has_few_outputs, has_wide_groups
from ortlet.plan.builder import Plan

Convolve = Callable[[Plan, Tensor, Tensor, Sequence[WindowAxis], int, bool], Tensor]


def convolve_specially(
    plan: Plan, x: Tensor, w: Tensor, window: Sequence[WindowAxis], groups: int, is_weight: bool, convolve: Convolve
) -> Tensor | None:
    """As `convolve`, which is `algorithms.convolve`, in float32. None if the usual ways are better."""
    if w.shape[1] == 1 and w.shape[0] < groups * FEW_CHANNELS:
        return _thin_groups(plan, x, w, window)
    if groups > 1 and has_wide_groups(w.shape, groups):
        return _group_by_group(plan, x, w, window, groups, convolve) if is_weight else None
    if groups > 1:
        return _small_groups(plan, x, w, window)
    if reaches := sparse_reaches(x, window):
        return _sum_taps(plan, x, w, window, reaches)
    if has_few_outputs(w.shape) and 2 * w.shape[0] <= vector_shape()[0] and window[-1].stride == 1:
        return _sum_columns(plan, x, w, window, is_weight, convolve)
    return _by_winograd(plan, x, w, window) if is_weight else None


def _sum_columns(
    plan: Plan, x: Tensor, w: Tensor, window: Sequence[WindowAxis], is_weight: bool, convolve: Convolve
) -> Tensor | None:
    """So few outputs would leave a vector mostly empty. Each column of taps gets outputs of its own, for every column
    of the padded image, and those are shifted and added."""
    across = window[-1]
    overhang = (across.size - 1) * across.dilation
    if overhang > across.outputs:
        return None
    columns = across._replace(size=1, dilation=1, outputs=across.outputs + overhang)
    y = convolve(plan, x, plan.prepack(_columns_as_outputs, (w,)), (*window[:-1], columns), 1, is_weight)
    y = y.reshape(*y.shape[:-1], across.size, w.shape[0])
    terms = [y.select(-2, tap).slice(-2, tap * across.dilation, across.outputs) for tap in range(across.size)]
    return functools.reduce(functools.partial(plan.map, "add"), terms)


def _columns_as_outputs(plan: Plan, w: Tensor) -> Tensor:
    return plan.reshape(w.move_axis(-1, 0), (w.shape[-1] * w.shape[0], *w.shape[1:-1], 1))


def _by_winograd(plan: Plan, x: Tensor, w: Tensor, window: Sequence[WindowAxis]) -> Tensor | None:
    shape = (x.shape[0], *[along.outputs for along in window], w.shape[0])
    if len(window) == 3:
        frames = (shape[0] * shape[1], *shape[2:])
        if side := winograd.best_tile((*w.shape[:2], *w.shape[3:]), frames, tuple(window[1:])):
            return _sum_frames(plan, x, w, window, side).reshape(*shape)
    if (axis := winograd.best_axis(w.shape, shape, tuple(window))) is None:
        return None
    y = plan.empty(FLOAT, shape)
    winograd.convolve_lines(plan, x, w, y, window, axis)
    return y


def _sum_frames(plan: Plan, x: Tensor, w: Tensor, window: Sequence[WindowAxis], side: int) -> Tensor:
    """Each tap along the first axis is a convolution of frames, in Winograd's squares."""
    deep, down, across = window
    if deep.before or deep.after:
        x = pad_with(plan, x, [0, deep.before, 0, 0, 0], [0, deep.after, 0, 0, 0], plan.scalar(FLOAT, 0))
    count, terms = x.shape[0] * deep.outputs, []
    for tap in range(deep.size):
        frames = plan.contiguous(x.slice(1, tap * deep.dilation, deep.outputs, deep.stride))
        term = plan.empty(FLOAT, (count, down.outputs, across.outputs, w.shape[0]))
        winograd.convolve_squares(plan, frames.reshape(count, *x.shape[2:]), w.select(2, tap), term, window[1:], side)
        terms.append(term)
    return functools.reduce(functools.partial(plan.map, "add"), terms)


def _thin_groups(plan: Plan, x: Tensor, w: Tensor, window: Sequence[WindowAxis]) -> Tensor | None:
    """Each channel is a group, and gives a few."""
    outputs, channels = w.shape[0], x.shape[-1]
    if channels == 1 and outputs > 2 and window[-1].outputs < 20 * outputs:
        return None  # a GEMM reads each patch once for all the filters, and has nothing to set up for each row
    if outputs < FEW_CHANNELS and fits_planes(channels_first(x), window):
        return channels_last(slide_over_planes(plan, "weighted", channels_first(x), window, w))
    if len(window) > 3 or channels == 1:
        return None
    x = _repeat_channels(plan, plan.contiguous(x), outputs // channels)
    y = plan.empty(FLOAT, (x.shape[0], *[along.outputs for along in window], outputs))
    if len(window) < 3:
        convolve_depthwise(plan, x, w, y, window)
    elif window[1][:5] == window[2][:5] == UNIT_AXIS[:5]:  # along time alone, so a frame can be a row
        pixels = x.shape[2] * x.shape[3]
        images, results = (z.reshape(*z.shape[:2], pixels, outputs) for z in (x, y))
        convolve_depthwise(plan, images, w.select(-1, 0), results, (window[0], UNIT_AXIS._replace(outputs=pixels)))
    else:
        taps = plan.prepack(pack_taps, (w.select(1, 0),))
        taps = taps.reshape(taps.shape[0], window[1].size, window[0].size, window[2].size, taps.shape[2])
        plan.add(VolumeStep(x, y, window[0][:4], window[1][:4], window[2][:4], taps))
    return y


def _small_groups(plan: Plan, x: Tensor, w: Tensor, window: Sequence[WindowAxis]) -> Tensor | None:
    """Groups that fill a vector at most go several to a vector, where a GEMM would give each its own."""
    channels, across, (lanes, _) = w.shape[0], window[-1], vector_shape()
    slides = across.size == 3 and (across.stride == 1 or (across.stride, across.dilation) == (2, 1))
    if not slides or len(window) > 2 or lanes % w.shape[1] or channels < lanes:
        return None
    y = plan.empty(FLOAT, (x.shape[0], *[along.outputs for along in window], channels))
    convolve_depthwise(plan, x, w, y, window, "grouped")
    return y


def _group_by_group(
    plan: Plan, x: Tensor, w: Tensor, window: Sequence[WindowAxis], groups: int, convolve: Convolve
) -> Tensor | None:
    outputs, inputs = w.shape[0] // groups, w.shape[1]
    shape = (x.shape[0], *[along.outputs for along in window], outputs)
    if not winograd.best_tile((outputs, *w.shape[1:]), shape, tuple(window)):
        return None
    parts = [
        convolve(plan, x.slice(-1, group * inputs, inputs), w.slice(0, group * outputs, outputs), window, 1, True)
        for group in range(groups)
    ]
    return concat(plan, *parts, axis=-1)


def _repeat_channels(plan: Plan, x: Tensor, times: int) -> Tensor:
    if times == 1:
        return x
    y = plan.empty(FLOAT, (*x.shape, times))
    if times < 4:  # one copy's inner loop would be so short that several long ones are quicker
        plan.add(*[CopyStep(x, y.select(-1, time)) for time in range(times)])
    else:
        plan.add(CopyStep(x.reshape(*x.shape, 1).broadcast_to(y.shape), y))
    return y.reshape(*x.shape[:-1], x.shape[-1] * times)


def _sum_taps(
    plan: Plan, x: Tensor, w: Tensor, window: Sequence[WindowAxis], reaches: Sequence[Sequence[Reach]]
) -> Tensor:
    def multiply(pixels: Tensor, tap: Sequence[int]) -> Tensor:
        weights = functools.reduce(lambda rest, index: rest.select(0, index), tap, panels)
        term = plan.empty(FLOAT, (*pixels.shape[:-1], w.shape[0]))
        plan.add(GemmStep(pixels, weights, term.reshape(term.size // w.shape[0], w.shape[0])))
        return term

    x, panels = plan.contiguous(x), as_panels(plan, w.permute(*range(2, w.rank), 1, 0))
    return sum_taps(plan, x, window, reaches, multiply)
