"""Where a resized axis samples the original, as tables with an entry for each new position."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from ortlet._core import Tensor, filter_taps, nearest_sources
from ortlet.base.dtype import DOUBLE, FLOAT, DType
from ortlet.errors import InvalidArgument
from ortlet.lowering.constants import positions
from ortlet.lowering.operands import eager_plan

HALF = 0.5 + 1e-6  # a coordinate that rounding took just off a tie is still one, as it is in onnxruntime
# For each nearest mode, what to add to a coordinate and whether to round it up then.
ROUNDINGS = {
    "round_prefer_floor": (-HALF, True),
    "round_prefer_ceil": (HALF, False),
    "floor": (0, False),
    "ceil": (0, True),
}


class Axis(NamedTuple):
    extent: int
    size: int  # once resized
    scale: float
    transformation: str
    crop: tuple[float, float] = (0.0, 1.0)


class Filter(NamedTuple):
    cubic: bool
    a: float
    antialias: bool
    exclude_outside: bool


def nearest_table(axis: Axis, rounding: str) -> Tensor:
    """The source of each position that is `inside`."""
    if rounding not in ROUNDINGS:
        raise InvalidArgument(f"there is no nearest mode {rounding!r}")
    return nearest_sources(_inside_coordinates(axis, FLOAT), axis.extent, *ROUNDINGS[rounding])


def whole_repeats(table: Tensor, axis: Axis) -> int:
    """How often each source is taken, if they are all taken equally often and in order. Otherwise 0."""
    times = axis.size // axis.extent
    sources = positions(eager_plan(), axis.extent).reshape(axis.extent, 1).broadcast_to((axis.extent, times))
    return times if sources.size == axis.size and sources.tobytes() == table.tobytes() else 0


def filter_tables(axis: Axis, kind: Filter, dtype: DType) -> tuple[Tensor, Tensor]:
    """The sources and weights of each position that is `inside`."""
    narrowing = min(axis.scale, 1) if kind.antialias else 1
    sources, weights = filter_taps(
        _inside_coordinates(axis, dtype), axis.extent, kind.cubic, kind.a, narrowing, kind.exclude_outside
    )
    return sources, eager_plan().cast(weights, dtype)


def inside(axis: Axis) -> range:
    """The new positions that have a source. A crop may reach past the image, and leave some at either end without."""
    start, end = axis.crop
    if 0 <= start <= 1 and 0 <= end <= 1:
        return range(axis.size)
    places, last = _coordinates(axis, FLOAT).values(), axis.extent - 1
    if start > end:
        places = [last - place for place in places]
    return range(bisect_left(places, 0), bisect_right(places, last))


def _inside_coordinates(axis: Axis, dtype: DType) -> Tensor:
    kept = inside(axis)
    return eager_plan().cast(_coordinates(axis, dtype).slice(0, kept.start, len(kept)), DOUBLE)


def _coordinates(axis: Axis, dtype: DType) -> Tensor:
    """The specification's formulas, operation for operation: their rounding decides which neighbour is nearest."""
    plan = eager_plan()

    def apply(x: Tensor | float, *operations: tuple[str, Tensor | float]) -> Tensor:
        y = x if isinstance(x, Tensor) else plan.scalar(dtype, x)
        for name, operand in operations:
            y = plan.map(name, y, operand)
        return y

    extent, size, scale, transformation, (start, end) = axis
    x = plan.cast(positions(plan, size), dtype)
    if size == 1 and transformation in ("align_corners", "pytorch_half_pixel"):
        return x
    match transformation:
        case "asymmetric":
            return apply(x, ("div", scale))
        case "half_pixel" | "pytorch_half_pixel":
            return apply(x, ("add", 0.5), ("div", scale), ("sub", 0.5))
        case "half_pixel_symmetric":
            offset = apply(1, ("sub", apply(size, ("div", apply(scale, ("mul", extent))))), ("mul", extent / 2))
            shift, divisor = plan.read(offset)[0], plan.read(apply(scale))[0]  # onnxruntime goes on in double
            exact = apply(plan.cast(x, DOUBLE), ("add", 0.5), ("div", divisor), ("add", shift), ("sub", 0.5))
            return plan.cast(exact, dtype)
        case "tf_half_pixel_for_nn":
            return apply(x, ("add", 0.5), ("div", scale))
        case "align_corners":
            return apply(x, ("mul", extent - 1), ("div", size - 1))
        case "tf_crop_and_resize" if size == 1:
            return apply(x, ("add", start + end), ("mul", (extent - 1) / 2))
        case "tf_crop_and_resize":
            first = apply(start, ("mul", extent - 1))
            return apply(x, ("mul", end - start), ("mul", extent - 1), ("div", size - 1), ("add", first))
    raise InvalidArgument(f"there is no coordinate transformation {transformation!r}")
