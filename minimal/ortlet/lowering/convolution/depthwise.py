"""A filter for each channel of an image with one or two axes."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor, WindowStep
from ortlet.lowering.axes import move_axis
from ortlet.lowering.products.packing import pack, vector_shape
from ortlet.lowering.windows import UNIT_AXIS, WindowAxis
from ortlet.plan.builder import Plan


def convolve_depthwise(plan: Plan, x: Tensor, w: Tensor, y: Tensor, window: Sequence[WindowAxis]) -> None:
    down, across = (UNIT_AXIS, *window)[-2:]
    batch, channels = x.shape[0], x.shape[-1]
    taps = plan.prepack(pack, (move_axis(w.select(1, 0), 0, -1),), len(window), vector_shape()[0])
    image = plan.contiguous(x).reshape(batch, x.shape[1] if len(window) == 2 else 1, x.shape[-2], channels)
    result = y.reshape(batch, down.outputs, across.outputs, channels)
    plan.add(WindowStep("depthwise", image, result, down[:4], across[:4], taps))
