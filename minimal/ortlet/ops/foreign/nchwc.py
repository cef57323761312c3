"""onnxruntime's blocked operators, as the plain ones that they were made from.

A blocked tensor has the shape [N, C, H, W], with C padded to whole blocks, but holds [N, C / size, H, W, size]. Only
the weights need that layout: elementwise operators and joins of channels give the same whichever way images are held.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument
from ortlet.graph.ir import BLOCKED
from ortlet.lowering.axes import channels_first
from ortlet.lowering.convolution.pooling import average_pool
from ortlet.lowering.joins import pad_with
from ortlet.lowering.reduction import global_average_pool
from ortlet.ops.convolution.conv import conv
from ortlet.ops.convolution.pooling import max_pool
from ortlet.ops.foreign.block_size import by_channel
from ortlet.ops.image.resize import resize
from ortlet.ops.reduction.reduce import global_max_pool
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

CHANNELS_LAST = (0, 2, 3, 1)


class Blocks(NamedTuple):
    """From the two attributes that block_size.py gives each node at load."""

    size: int
    exposed: bool  # other operators depend on where each element lies


def _as_plain(plan: Plan, x: Tensor, blocks: Blocks) -> Tensor:
    if x.rank != 4 or x.shape[1] % blocks.size:
        raise InvalidArgument(f"shape {list(x.shape)} is not that of an image in blocks of {blocks.size} channels")
    if not blocks.exposed:
        return x
    n, c, h, w = x.shape
    pixels = plan.reshape(x, (n, c // blocks.size, h, w, blocks.size)).permute(0, 2, 3, 1, 4)
    return channels_first(plan.reshape(pixels, (n, h, w, c)))


def _as_blocked(plan: Plan, x: Tensor, blocks: Blocks) -> Tensor:
    if not blocks.exposed:
        return x
    n, c, h, w = x.shape
    return plan.reshape(x.reshape(n, c // blocks.size, blocks.size, h, w).permute(0, 1, 3, 4, 2), x.shape)


@operator(f"{BLOCKED}.ReorderInput")
def reorder_input(plan: Plan, x: Tensor, *, block_size: int, exposed: bool, channels_last: int = 0) -> Tensor:
    if x.rank != 4:
        raise InvalidArgument(f"shape {list(x.shape)} is not that of an image")
    blocks, x = Blocks(block_size, exposed), channels_first(x) if channels_last else x
    if missing := -x.shape[1] % blocks.size:
        x = pad_with(plan, x, (0, 0, 0, 0), (0, missing, 0, 0), plan.scalar(x.dtype, 0), CHANNELS_LAST)
    return _as_blocked(plan, x, blocks)


@operator(f"{BLOCKED}.ReorderOutput")
def reorder_output(
    plan: Plan, x: Tensor, *, block_size: int, exposed: bool, channels: int, channels_last: int = 0
) -> Tensor:
    y = _as_plain(plan, x, Blocks(block_size, exposed)).slice(1, 0, channels)
    return y.permute(*CHANNELS_LAST) if channels_last else y


@operator(f"{BLOCKED}.Conv")
def blocked_conv(
    plan: Plan,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    block_size: int,
    exposed: bool,
    **attributes: Annotated[Any, conv],
) -> Tensor:
    blocks = Blocks(block_size, exposed)
    if w.rank != 4 or w.shape[0] % blocks.size or (w.shape[1] > blocks.size and w.shape[1] % blocks.size):
        raise InvalidArgument(f"weights of shape {list(w.shape)} are not in blocks of {blocks.size} channels")
    if x.rank != 4 or x.shape[1] >= blocks.size:
        x = _as_plain(plan, x, blocks)
    residual = None if residual is None else _as_plain(plan, residual, blocks)
    y = conv(plan, x, plan.prepack(_plain_weights, (w,), blocks.size), bias, residual, **attributes)
    return _as_blocked(plan, y, blocks)


def _plain_weights(plan: Plan, w: Tensor, size: int) -> Tensor:
    return plan.copy(by_channel(plan.contiguous(w), size)).reshape(*w.shape)


def _max_pool(plan: Plan, x: Tensor, **attributes: Annotated[Any, max_pool]) -> Tensor:
    return max_pool(plan, x, outputs=(True,), **attributes)[0]


def _upsample(plan: Plan, x: Tensor, *, scales: Sequence[int], **attributes: Annotated[Any, resize]) -> Tensor:
    attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"} | attributes
    return resize(plan, x, None, plan.constant(FLOAT, (len(scales),), scales), **attributes)


def _define(op: str, plain: Callable[..., Tensor]) -> None:
    @operator(f"{BLOCKED}.{op}")
    def on_blocks(
        plan: Plan, x: Tensor, *, block_size: int, exposed: bool, **attributes: Annotated[Any, plain]
    ) -> Tensor:
        blocks = Blocks(block_size, exposed)
        return _as_blocked(plan, plain(plan, _as_plain(plan, x, blocks), **attributes), blocks)


_define("AveragePool", average_pool)
_define("GlobalAveragePool", global_average_pool)
_define("GlobalMaxPool", global_max_pool)
_define("MaxPool", _max_pool)
_define("Upsample", _upsample)
