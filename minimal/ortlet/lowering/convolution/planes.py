"""Windows whose vectors lie along the rows of an image, for when its channels would not fill them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ortlet._core import PlaneWindowStep, Tensor
from ortlet.base.dtype import FLOAT
from ortlet.lowering.windows import UNIT_AXIS, WindowAxis
from ortlet.plan.builder import Plan

SHORTEST_ROW = 8  # of outputs. A shorter one does not repay setting it up


def fits_planes(x: Tensor, window: Sequence[WindowAxis]) -> bool:
    """Of a channels-first tensor. The kernels write a row's padding out, so there must not be much more of that."""
    if len(window) > 2 or x.size == 0:
        return False
    width, down, across = _as_plane(x, window)
    covered = across.outputs * across.stride + (across.size - 1) * across.dilation
    return down.outputs > 0 and across.outputs >= SHORTEST_ROW and covered <= 4 * width


def _as_plane(x: Tensor, window: Sequence[WindowAxis]) -> tuple[int, WindowAxis, WindowAxis]:
    """The width, and the window down and across. An image of one column, as sound often is, becomes one row."""
    if len(window) == 1 or (window[1] == UNIT_AXIS and x.shape[3] == 1):
        return x.shape[2], UNIT_AXIS, window[0]
    return x.shape[3], window[0], window[1]


def slide_over_planes(plan: Plan, job: str, x: Tensor, window: Sequence[WindowAxis], w: Tensor | None = None) -> Tensor:
    """`x` and the result are float32 with channels first. `w` is as in ONNX, with one channel in each group."""
    width, down, across = _as_plane(x, window)
    batch, channels, *image = x.shape
    outputs = channels if w is None else w.shape[0]
    y = plan.empty(FLOAT, (batch, outputs, *[along.outputs for along in window]))
    planes = plan.contiguous(x).reshape(batch * channels, math.prod(image) // width, width)
    results = y.reshape(batch * outputs, down.outputs, across.outputs)
    filters = w and plan.contiguous(plan.cast(w, FLOAT)).reshape(outputs, down.size, across.size)
    plan.add(PlaneWindowStep(job, planes, results, down[:4], across[:4], filters))
    return y
