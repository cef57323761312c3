"""Sampling images at places that come from data. Each neighbour is one gather, with its weighting fused into it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial, reduce

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import channels_first, channels_last, move_axis, per_channel
from ortlet.lowering.constants import positions, zero
from ortlet.lowering.gathering import pick
from ortlet.lowering.joins import pad_with
from ortlet.lowering.products.matrices import matmul
from ortlet.lowering.windows import find_window
from ortlet.plan.builder import Integers, Plan
from ortlet.plan.registry import operator

MODES = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "cubic": "cubic", "bicubic": "cubic"}
CUBIC_A = -0.75
MOST_AXES = 4  # each multiplies the number of neighbours


@operator("GridSample", since=16)
def grid_sample(
    plan: Plan, x: Tensor, grid: Tensor, *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Tensor:
    if x.rank < 3 or grid.rank != x.rank or (grid.shape[0], grid.shape[-1]) != (x.shape[0], x.rank - 2):
        raise InvalidArgument(f"a grid of shape {list(grid.shape)} does not fit images of shape {list(x.shape)}")
    if mode not in MODES or padding_mode not in ("zeros", "border", "reflection"):
        raise InvalidArgument(f"there is no mode {mode!r} with padding {padding_mode!r}")
    wide = DOUBLE if DOUBLE in (x.dtype, grid.dtype) or (x.dtype.kind != "f" and x.dtype.bits >= 32) else FLOAT
    places = []
    for i, extent in enumerate(x.shape[2:]):  # the grid lists the last axis first
        place = plan.map("add", plan.cast(grid.select(-1, x.rank - 3 - i), wide), 1)
        place = (
            plan.map("mul", place, extent - 1) if align_corners else plan.map("sub", plan.map("mul", place, extent), 1)
        )
        places.append(plan.map("mul", place, 0.5))
    images = x if mode == "nearest" else plan.cast(x, wide)
    return channels_first(plan.cast(_sample(plan, images, places, MODES[mode], padding_mode, align_corners), x.dtype))


def _sample(
    plan: Plan, x: Tensor, places: list[Tensor], mode: str, padding: str = "zeros", align_corners: int = 0
) -> Tensor:
    """`places` has coordinates [image, ...] in pixels for each axis. The result is [image, ..., channel]."""
    extents, rank = x.shape[2:], x.rank - 2
    if rank > MOST_AXES:
        raise InvalidArgument(f"images to sample may have at most {MOST_AXES} axes, not {rank}")
    table = channels_last(x)
    if padding == "zeros":  # one more pixel on each axis stands for all that is outside
        table = pad_with(plan, table, (0,) * x.rank, (0, *(1,) * rank, 0), zero(x.dtype))
    axes = []
    for axis, (place, extent) in enumerate(zip(places, extents)):
        stride = math.prod(table.shape[axis + 2 : -1])
        axes.append(
            [
                (plan.map("mul", _pixel(plan, position, extent, padding, align_corners), stride), weight)
                for position, weight in _neighbours(plan, place.reshape(*place.shape, 1), mode)
            ]
        )
    table = plan.contiguous(table).reshape(x.shape[0], math.prod(table.shape[1:-1]), x.shape[1])

    def term(corner: Sequence[tuple[Tensor, Tensor | None]]) -> Tensor:
        offset = reduce(partial(plan.map, "add"), [offset for offset, _ in corner])
        weights = [weight for _, weight in corner if weight is not None]
        weight = reduce(partial(plan.map, "mul"), weights) if weights else None
        pixels = pick(plan, table, offset, (0,))
        return pixels if weight is None else plan.map("mul", pixels, weight)

    return reduce(partial(plan.map, "add"), map(term, itertools.product(*axes)))


def _neighbours(plan: Plan, place: Tensor, mode: str) -> list[tuple[Tensor, Tensor | None]]:
    """The whole positions around each place, with their weights."""
    if mode == "nearest":
        return [(plan.map("round", place), None)]
    first = plan.map("floor", place)
    past = plan.map("sub", place, first)
    short = plan.map("sub", 1, past)
    if mode == "linear":
        return [(first, short), (plan.map("add", first, 1), past)]

    def near(distance: Tensor) -> Tensor:
        slope = plan.map("sub", plan.map("mul", distance, CUBIC_A + 2), CUBIC_A + 3)
        return plan.map("add", plan.map("mul", slope, plan.map("mul", distance, distance)), 1)

    bend = plan.map("mul", plan.map("mul", past, short), CUBIC_A)
    weights = (plan.map("mul", bend, short), near(past), near(short), plan.map("mul", bend, past))
    return [(plan.map("add", first, step), weight) for step, weight in enumerate(weights, -1)]


def _pixel(plan: Plan, position: Tensor, extent: int, padding: str, align_corners: int) -> Tensor:
    """The index that stands for a whole position, which may be outside the axis."""
    if padding == "zeros":
        position = plan.map("where", plan.map("less_equal", 0, position), position, extent)
        return plan.cast(plan.map("min", position, extent), INT64)
    if padding == "reflection" and extent > 1:
        period, mirror = (2 * extent - 2,) * 2 if align_corners else (2 * extent, 2 * extent - 1)
        position = plan.map(
            "sub", position, plan.map("mul", plan.map("floor", plan.map("div", position, period)), period)
        )
        position = plan.map("min", position, plan.map("sub", mirror, position))
    return plan.cast(plan.map("min", plan.map("max", position, 0), extent - 1), INT64)


@operator("AffineGrid", since=20)
def affine_grid(plan: Plan, theta: Tensor, size: Integers, *, align_corners: int = 0) -> Tensor:
    shape = plan.read(size)
    rank = len(shape) - 2
    if rank < 1 or theta.shape != (shape[0], rank, rank + 1):
        raise InvalidArgument(f"matrices of shape {list(theta.shape)} do not fit images of shape {shape}")
    wide = DOUBLE if theta.dtype is DOUBLE else FLOAT
    columns = plan.cast(theta, wide).reshape(shape[0], *(1,) * rank, rank, rank + 1)
    grid = columns.select(-1, rank)
    for axis, extent in enumerate(shape[2:]):
        step, first = (2 / max(extent - 1, 1), -1.0) if align_corners else (2 / max(extent, 1), 1 / max(extent, 1) - 1)
        line = plan.cast(
            plan.map("add", plan.map("mul", plan.cast(positions(plan, extent), DOUBLE), step), first), wide
        )
        along = plan.map("mul", line.reshape(extent, *(1,) * (rank - axis)), columns.select(-1, rank - 1 - axis))
        grid = plan.map("add", grid, along)
    return plan.cast(grid, theta.dtype)


@operator("DeformConv", since=19)
def deform_conv(
    plan: Plan,
    x: Tensor,
    w: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int = 1,
    offset_group: int = 1,
    kernel_shape: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
) -> Tensor:
    if x.rank < 3 or w.rank != x.rank:
        raise InvalidArgument(f"{x} and {w} are not images and their filters")
    (n, channels, *image), (filters, depth, *kernel) = x.shape, w.shape
    window = find_window(image, kernel, strides, dilations, pads, "NOTSET")
    rank, taps, outputs = len(image), math.prod(kernel), [along.outputs for along in window]
    if min(group, offset_group) < 1 or depth * group != channels or filters % group or channels % offset_group:
        raise InvalidArgument(f"{x} and {w} do not divide into {group} groups and {offset_group} offset groups")
    if list(kernel_shape or kernel) != kernel:
        raise InvalidArgument(f"{w} does not have the kernel shape {list(kernel_shape)}")
    for name, given, count in (("offsets", offsets, rank), ("mask", mask, 1)):
        expected = (n, offset_group * taps * count, *outputs)
        if given is not None and given.shape != expected:
            raise InvalidArgument(f"the {name} must be of shape {list(expected)}, not {list(given.shape)}")

    wide, batch = DOUBLE if x.dtype is DOUBLE else FLOAT, n * offset_group
    offsets = plan.reshape(plan.cast(offsets, wide), (batch, *kernel, rank, *outputs))
    places = []
    for axis, along in enumerate(window):
        tap = positions(plan, along.size, 0, along.dilation).reshape(along.size, *(1,) * (2 * rank - 1 - axis))
        origin = positions(plan, along.outputs, -along.before, along.stride).reshape(
            along.outputs, *(1,) * (rank - 1 - axis)
        )
        places.append(plan.map("add", offsets.select(rank + 1, axis), plan.cast(plan.map("add", tap, origin), wide)))
    samples = _sample(
        plan, plan.reshape(plan.cast(x, wide), (batch, channels // offset_group, *image)), places, "linear"
    )
    if mask is not None:
        samples = plan.map("mul", samples, plan.reshape(plan.cast(mask, wide), (batch, *kernel, *outputs, 1)))

    columns = plan.reshape(move_axis(samples, -1, 1), (n, group, depth * taps, math.prod(outputs)))
    y = matmul(plan, plan.reshape(plan.cast(w, wide), (group, filters // group, depth * taps)), columns)
    y = plan.reshape(y, (n, filters, *outputs))
    return plan.cast(y if bias is None else plan.map("add", y, per_channel(plan.cast(bias, wide), y.rank)), x.dtype)
