from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from ortlet._core import CopyStep, Recordable, RoutineStep, Tensor
from ortlet.base.dtype import DOUBLE, FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import inverse, normalize_axes
from ortlet.lowering.gathering import take
from ortlet.lowering.joins import pad_with
from ortlet.lowering.operands import read_together
from ortlet.ops.image.sampling import (
    Axis,
    Filter,
    filter_tables,
    inside,
    nearest_table,
    repeats_each,
)
from ortlet.plan.builder import Integers, Numbers, Plan
from ortlet.plan.registry import operator

CROP = "tf_crop_and_resize"
LONGEST_AXIS = 2**31 - 1  # the tables hold int32


@operator("Upsample", since=7)
def upsample_by_attribute(plan: Plan, x: Tensor, *, scales: Sequence[float], mode: str = "nearest") -> Tensor:
    return upsample(plan, x, plan.constant(FLOAT, (len(scales),), scales), mode=mode)


@operator("Upsample", since=9)
@operator("Resize", since=10)
def upsample(plan: Plan, x: Tensor, scales: Numbers, *, mode: str = "nearest") -> Tensor:
    return resize(plan, x, None, scales, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode=None)


@operator("Resize", since=11)
def resize(
    plan: Plan,
    x: Tensor,
    roi: Numbers | None = None,
    scales: Numbers | None = None,
    sizes: Integers | None = None,
    *,
    mode: str = "nearest",
    axes: Sequence[int] = (),
    coordinate_transformation_mode: str = "half_pixel",
    keep_aspect_ratio_policy: str = "stretch",
    nearest_mode: str | None = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    antialias: int = 0,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
) -> Tensor:
    if mode not in ("nearest", "linear", "cubic") or (antialias and mode == "nearest"):
        raise InvalidArgument(f"there is no mode {mode!r}{' with antialiasing' if antialias else ''}")
    transformation, chosen = coordinate_transformation_mode, normalize_axes(axes, x.rank) or range(x.rank)
    region, factors, targets = read_together(plan, roi if transformation == CROP else None, scales, sizes)
    region = region or [0.0] * len(chosen) + [1.0] * len(chosen)
    if len(region) != 2 * len(chosen) or not all(map(math.isfinite, region)):
        raise InvalidArgument(f"{region} is not a start and an end for each of {len(chosen)} axes")
    extents = [x.shape[axis] for axis in chosen]
    factors, targets = _scales_and_sizes(extents, factors, targets, keep_aspect_ratio_policy)
    changes = {
        axis: Axis(extent, size, scale, transformation, crop)
        for axis, extent, size, scale, crop in zip(
            chosen, extents, targets, factors, zip(region, region[len(chosen) :])
        )
        if (size, scale, crop) != (extent, 1, (0, 1))
    }
    shape = [changes[axis].size if axis in changes else extent for axis, extent in enumerate(x.shape)]
    if 0 in shape:
        return x.strided(shape, (0,) * x.rank)
    plan.empty(x.dtype, shape)  # refuses a size past the limit before tables are made for it

    # Work along an inner axis is the slowest, so it is done when there is the least of it.
    growing = [axis for axis in reversed(x.order) if shape[axis] > x.shape[axis]]
    passes = [(axis, changes[axis]) for axis in x.order if axis in changes and axis not in growing]
    passes += [(axis, changes[axis]) for axis in growing]
    y = x
    if mode == "nearest":
        # Before opset 11 the rounding was not specified. This is onnxruntime's.
        picks = {axis: (change, nearest_mode or ("ceil" if change.scale < 1 else "floor")) for axis, change in passes}
        if neighbours := [pair for pair in pairwise(x.order) if pair[0] in picks and pair[1] in picks]:
            y = _nearest_pixels(
                plan, y, neighbours[-1][0], [nearest_table(plan, *picks.pop(i)) for i in neighbours[-1]]
            )
        for axis, (change, rounding) in picks.items():
            y = _nearest(plan, y, axis, change, rounding)
    elif passes:
        y = _interpolate(
            plan, x, passes, Filter(mode == "cubic", cubic_coeff_a, bool(antialias), bool(exclude_outside))
        )
    if list(y.shape) == shape:
        return y
    before = [inside(changes[axis])[0] if axis in changes else 0 for axis in range(x.rank)]
    after = [size - extent - start for size, extent, start in zip(shape, y.shape, before)]
    return pad_with(plan, y, before, after, plan.cast(plan.scalar(FLOAT, extrapolation_value), x.dtype), x.order)


def _scales_and_sizes(
    extents: list[int], scales: list[float] | None, sizes: list[int] | None, policy: str
) -> tuple[list[float], list[int]]:
    """Works out either from the other."""
    if (scales and sizes) or len(scales or sizes or ()) != len(extents):
        raise InvalidArgument(f"{len(extents)} axes need either scales or sizes, not {scales} and {sizes}")
    if not sizes:
        scales = scales or []
        if not all(0 < scale < math.inf for scale in scales):
            raise InvalidArgument(f"the scales {scales} are not all positive")
        sizes = [*map(_scaled, extents, scales)]
    else:
        if any(size < 0 or (size and not extent) for size, extent in zip(sizes, extents)):
            raise InvalidArgument(f"axes of {extents} cannot be resized to {sizes}")
        scales = [size / extent if extent else 1.0 for size, extent in zip(sizes, extents)]
        if policy in ("not_larger", "not_smaller"):
            scale = min(scales) if policy == "not_larger" else max(scales)
            scales, sizes = [scale] * len(extents), [int(scale * extent + 0.5) for extent in extents]
        elif policy != "stretch":
            raise InvalidArgument(f"there is no aspect ratio policy {policy!r}")
    if max(extents + sizes, default=0) > LONGEST_AXIS:
        raise InvalidArgument(f"axes of {extents} are too long to resize to {sizes}")
    return scales, sizes


@Recordable
def _scaled(extent: int, scale: float) -> int:
    if scale == 1:
        return extent
    # In single precision, as scales are: 10 times 0.7 is then 7, and not just short of it.
    (size,) = Tensor.from_values(FLOAT, (), [scale * extent]).values()
    if size == math.inf:
        raise InvalidArgument(f"the scale {scale} is too large")
    return int(size)


def _nearest_pixels(plan: Plan, x: Tensor, axis: int, tables: list[Tensor]) -> Tensor:
    """Along an axis and the next in memory."""
    order = x.order
    x, depth = plan.contiguous(x.permute(*order)), order.index(axis)
    outer, image, inner = x.shape[:depth], x.shape[depth : depth + 2], x.shape[depth + 2 :]
    y = plan.empty(x.dtype, (math.prod(outer), *[table.size for table in tables], math.prod(inner)))
    plan.add(RoutineStep("grid", (x.reshape(y.shape[0], *image, y.shape[3]), *tables), (y,)))
    return y.reshape(*outer, *y.shape[1:3], *inner).permute(*inverse(order))


def _nearest(plan: Plan, x: Tensor, axis: int, change: Axis, rounding: str) -> Tensor:
    """A gather moves whole rows well, and takes an epilogue. To repeat single elements, a copy is twice as quick."""
    if x.strides[axis] != 1 or change.extent == 1 or not repeats_each(change, rounding):
        return take(plan, x, nearest_table(plan, change, rounding), axis)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    y = plan.empty(x.dtype, (*before, change.size, *after), x.order)
    runs = y.reshape(*before, change.extent, change.size // change.extent, *after)
    plan.add(CopyStep(x.reshape(*before, change.extent, 1, *after).broadcast_to(runs.shape), runs))
    return y


def _interpolate(plan: Plan, x: Tensor, passes: list[tuple[int, Axis]], kind: Filter) -> Tensor:
    dtype, order = x.dtype, x.order
    if dtype.kind not in "fiu":
        raise InvalidArgument(f"there are no values between those of {dtype}")
    wide = FLOAT if dtype is FLOAT or dtype.bits < 32 else DOUBLE
    x = plan.contiguous(plan.cast(x, wide).permute(*order))
    for axis, change in passes:
        sources, weights = filter_tables(plan, change, kind, wide)
        depth, size = order.index(axis), sources.shape[1]
        outer, inner = x.shape[:depth], x.shape[depth + 1 :]
        y = plan.empty(wide, (math.prod(outer), size, math.prod(inner)))
        rows = x.reshape(y.shape[0], change.extent, y.shape[2])
        plan.add(RoutineStep("resample", (rows, sources, weights), (y,)))
        x = y.reshape(*outer, size, *inner)
    if dtype.kind != "f":
        x = plan.map("round", x)
        if dtype.bits < 64:  # a cubic overshoots, and only the casts to 64 bits saturate
            lowest = -(2 ** (dtype.bits - 1)) if dtype.kind == "i" else 0
            x = plan.map("min", plan.map("max", x, lowest), lowest + 2**dtype.bits - 1)
    return plan.cast(x, dtype).permute(*inverse(order))
