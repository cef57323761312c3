"""Where a window goes along each spatial axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ortlet._core import tracer_of
from ortlet.errors import InvalidArgument

Sizes = Sequence[int]


class WindowAxis(NamedTuple):
    size: int
    stride: int
    dilation: int
    before: int  # padding
    after: int
    outputs: int


UNIT_AXIS = WindowAxis(1, 1, 1, 0, 0, 1)  # along an axis of one pixel
FEW_CHANNELS = 8  # fewer than this leave most of a vector empty
FEWEST_LINE_CHANNELS = 12  # fewer do not repay the transforms of Winograd's lines


def is_special(w: Sizes, groups: int, dilations: Sizes) -> bool:
    """Whether a convolution, with weights of this shape, is one for ortlet.lowering.convolution.special."""
    outputs, inputs, *kernel = w
    if inputs == 1 and outputs < groups * FEW_CHANNELS:
        return outputs < FEW_CHANNELS or outputs > groups or len(kernel) > 2
    if groups > 1:
        return (inputs in (2, 4, 8) and outputs == groups * inputs) or has_wide_groups(w, groups)
    is_long = max(kernel, default=1) > 2 and kernel != [3, 3] and min(outputs, inputs) >= FEWEST_LINE_CHANNELS
    return is_long or has_few_outputs(w) or max(dilations, default=1) > 1


def has_wide_groups(w: Sizes, groups: int) -> bool:
    """Few enough to plan one by one, and each wide enough for Winograd's squares to repay copying it out and back."""
    return w[2:] == (3, 3) and groups <= 8 and min(w[0] // groups, w[1]) >= 32


def has_few_outputs(w: Sizes) -> bool:
    """As the last layer has that makes a mask, a picture or a sound, from sums long enough to repay rearranging."""
    return w[0] <= 4 and 3 <= w[-1] <= 16 and math.prod(w[1:-1]) >= 32


def with_defaults(
    image: Sizes, kernel: Sizes, auto_pad: str, strides: Sizes, dilations: Sizes, pads: Sizes
) -> tuple[Sizes, Sizes, Sizes]:
    """Checks the attributes that convolutions and pools share, and fills in strides, dilations and pads if empty."""
    rank = len(image)
    strides, dilations, pads = strides or (1,) * rank, dilations or (1,) * rank, pads or (0,) * (2 * rank)
    if not rank or not len(kernel) == len(strides) == len(dilations) == len(pads) / 2 == rank:
        raise InvalidArgument(f"the kernel, strides, dilations and pads do not all fit an image of shape {list(image)}")
    if min(*kernel, *strides, *dilations) < 1 or min(pads) < 0:
        raise InvalidArgument("the kernel, strides and dilations must be positive, and the pads must not be negative")
    if auto_pad not in ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise InvalidArgument(f"auto_pad cannot be {auto_pad!r}")
    return strides, dilations, (0,) * (2 * rank) if auto_pad == "VALID" else pads


def find_window(
    image: Sizes, kernel: Sizes, strides: Sizes, dilations: Sizes, pads: Sizes, auto_pad: str
) -> Sequence[WindowAxis]:
    """A convolution's, which must fit the padded image."""
    return _cached_window(auto_pad, None, *map(tuple, (image, kernel, strides, dilations, pads)))


def find_pool_window(
    image: Sizes, kernel: Sizes, strides: Sizes, dilations: Sizes, pads: Sizes, auto_pad: str, ceil_mode: int
) -> Sequence[WindowAxis]:
    """As in onnxruntime, it may overhang the image by less than a stride, and gives no output up to two strides."""
    return _cached_window(auto_pad, ceil_mode, *map(tuple, (image, kernel, strides, dilations, pads)))


def _cached_window(auto_pad: str, ceil_mode: int | None, *sizes: Sizes) -> Sequence[WindowAxis]:
    """A recipe holds the arithmetic instead, since a key would tie it to one image."""
    return (_window.__wrapped__ if tracer_of(sizes) else _window)(auto_pad, ceil_mode, *sizes)


@lru_cache(1024)  # networks repeat their layers
def _window(
    auto_pad: str, ceil_mode: int | None, image: Sizes, kernel: Sizes, *attributes: Sizes
) -> Sequence[WindowAxis]:
    """`ceil_mode` is None for a convolution."""
    rank, is_pool = len(image), ceil_mode is not None
    strides, dilations, pads = with_defaults(image, kernel, auto_pad, *attributes)
    window = []
    for extent, size, stride, dilation, before, after in zip(image, kernel, strides, dilations, pads, pads[rank:]):
        span = (size - 1) * dilation + 1
        if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
            total = max((-(-extent // stride) - 1) * stride + span - extent, 0)
            before = (total + (auto_pad == "SAME_LOWER")) // 2
            after = total - before
        room = before + extent + after - span
        rounds_up = ceil_mode or (is_pool and room < 0 < extent)
        outputs = (-(-room // stride) if rounds_up else room // stride) + 1
        if ceil_mode and (outputs - 1) * stride >= before + extent:
            outputs -= 1  # a window may not start in the padding at the end
        if outputs < (0 if is_pool else 1) and extent:
            raise InvalidArgument(f"a window that spans {span} does not fit an image of shape {list(image)}")
        window.append(WindowAxis(size, stride, dilation, before, after, max(outputs, 0)))
    return tuple(window)
