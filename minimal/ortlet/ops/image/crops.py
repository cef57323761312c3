"""TensorFlow's crop_and_resize, which its detectors use where others have RoiAlign."""

from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import channels_first, channels_last
from ortlet.lowering.constants import positions
from ortlet.lowering.gathering import pick
from ortlet.lowering.joins import concat
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.CropAndResize")
def crop_and_resize(
    plan: Plan,
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    size: Tensor,
    *,
    extrapolation_value: float = 0.0,
    mode: str = "bilinear",
) -> Tensor:
    if x.rank != 4 or images.rank != 1 or boxes.shape != (images.size, 4):
        raise InvalidArgument(f"it needs images, and 4 edges and an image for each box, not {x}, {boxes} and {images}")
    sizes, count = plan.read(plan.cast(size, INT64)), images.size
    if len(sizes) != 2 or min(sizes) < 1 or mode.lower() not in ("bilinear", "nearest"):
        raise InvalidArgument(f"crops cannot be resized to {sizes} in mode {mode!r}")
    (height, width), boxes = sizes, plan.cast(boxes, FLOAT)
    rows, rows_inside = _inside(plan, _places(plan, boxes.slice(1, 0, 2, 2), x.shape[2], height), x.shape[2], 1)
    columns, columns_inside = _inside(plan, _places(plan, boxes.slice(1, 1, 2, 2), x.shape[3], width), x.shape[3], 2)
    pixels = plan.contiguous(channels_last(plan.cast(x, FLOAT)))

    def at(row: Tensor, column: Tensor) -> Tensor:
        coordinates = (images.reshape(count, 1, 1, 1), row, column)
        each = [plan.cast(part, INT64).broadcast_to((count, height, width, 1)) for part in coordinates]
        return pick(plan, pixels, concat(plan, *each, axis=3), (), wraps=False)

    if mode.lower() == "nearest":
        y = at(*[plan.map("floor", plan.map("add", places, 0.5)) for places in (rows, columns)])
    else:
        top, bottom, left, right = [plan.map(way, places) for places in (rows, columns) for way in ("floor", "ceil")]
        upper, lower = [
            _between(plan, at(row, left), at(row, right), plan.map("sub", columns, left)) for row in (top, bottom)
        ]
        y = _between(plan, upper, lower, plan.map("sub", rows, top))
    y = plan.map("where", plan.map("and", rows_inside, columns_inside), y, extrapolation_value)
    return plan.cast(channels_first(y), x.dtype)


def _places(plan: Plan, edges: Tensor, extent: int, size: int) -> Tensor:
    """[boxes, size] coordinates from one edge to the other, which rounding must not move out of the image."""
    first, last = edges.slice(1, 0, 1), edges.slice(1, 1, 1)
    if size == 1:
        return plan.map("mul", plan.map("add", first, last), (extent - 1) / 2)
    step = plan.map("div", plan.map("mul", plan.map("sub", last, first), extent - 1), size - 1)
    offsets = plan.map("mul", plan.cast(positions(plan, size - 1), FLOAT), step)
    before_last = plan.map("add", plan.map("mul", first, extent - 1), offsets)
    return concat(plan, before_last, plan.map("mul", last, extent - 1), axis=1)


def _inside(plan: Plan, places: Tensor, extent: int, axis: int) -> tuple[Tensor, Tensor]:
    """The places along an axis of the crops, with 0 for those outside the image, and which are inside."""
    places = places.reshape(*places.shape, 1, 1).move_axis(1, axis)
    inside = plan.map("and", plan.map("less_equal", 0, places), plan.map("less_equal", places, extent - 1))
    return plan.map("where", inside, places, 0), inside


def _between(plan: Plan, a: Tensor, b: Tensor, share: Tensor) -> Tensor:
    return plan.map("add", a, plan.map("mul", plan.map("sub", b, a), share))
