from __future__ import annotations

import math
from collections.abc import Sequence

from ortlet._core import ByteWindowStep, Tensor
from ortlet.lowering.axes import channels_first, channels_last
from ortlet.lowering.windows import UNIT_AXIS, WindowAxis
from ortlet.plan.builder import Plan


def max_pool_bytes(plan: Plan, x: Tensor, window: Sequence[WindowAxis]) -> Tensor:
    """The maximum of each window of a channels-first int8 or uint8 tensor with one or two spatial axes."""
    down, across = (UNIT_AXIS, *window)[-2:]
    batch, channels, *image = x.shape
    images = plan.contiguous(channels_last(x)).reshape(batch, math.prod(image[:-1]), image[-1], channels)
    y = plan.empty(x.dtype, (batch, down.outputs, across.outputs, channels))
    plan.add(ByteWindowStep(images, y, down[:4], across[:4]))
    return channels_first(y.reshape(batch, *[along.outputs for along in window], channels))
