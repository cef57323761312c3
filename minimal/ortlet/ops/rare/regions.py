"""Pooling the regions that a detector proposes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument
from ortlet.ops.rare.arrays import Array, in_numpy, np
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

MOST_SAMPLES = 1 << 22  # of one region, in each channel


@operator("RoiAlign", since=10)
def roi_align(
    plan: Plan,
    x: Tensor,
    regions: Tensor,
    images: Tensor,
    *,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    coordinate_transformation_mode: str | None = None,
    version: int,
) -> Tensor:
    transformation = coordinate_transformation_mode or ("half_pixel" if version >= 16 else "output_half_pixel")
    if mode not in ("avg", "max") or transformation not in ("half_pixel", "output_half_pixel"):
        raise InvalidArgument(f"there is no mode {mode!r} with the transformation {transformation!r}")
    bins = (output_height, output_width)
    _check_regions(plan, x, regions, (images.size, 4), bins)

    def pool(x: Array, regions: Array, images: Array) -> Array:
        y = np.zeros((len(regions), *bins, x.shape[1]), x.dtype)
        pixels = np.ascontiguousarray(x.transpose(0, 2, 3, 1))
        for out, image, region in zip(y, images.ravel(), regions * spatial_scale):
            picture = pixels[_checked_image("RoiAlign", x, image, region)]
            if transformation == "half_pixel":
                region = region - 0.5
            starts, spans = region[1::-1], region[:1:-1] - region[1::-1]
            sides = (spans if transformation == "half_pixel" else np.maximum(spans, 1)) / np.array(bins, x.dtype)
            down, across = [sampling_ratio if sampling_ratio > 0 else math.ceil(side) for side in sides]
            if min(down, across) < 1:
                continue
            if down * across * math.prod(bins) > MOST_SAMPLES:
                raise InvalidArgument(f"RoiAlign takes at most {MOST_SAMPLES} samples of a region, such as {region}")
            taps = map(_bilinear_taps, starts, sides, bins, (down, across), x.shape[2:])
            terms = [
                picture[rows[:, None], columns] * (row_weights[:, None] * column_weights)[..., None]
                for (rows, row_weights), (columns, column_weights) in itertools.product(*taps)
            ]
            samples = np.reshape(terms, (4, output_height, down, output_width, across, x.shape[1]))
            # The maximum is of the weighted neighbours and not of their sums, as in ONNX's reference.
            out[...] = samples.max((0, 2, 4)) if mode == "max" else samples.sum((0, 2, 4)) / (down * across)
        return y.transpose(0, 3, 1, 2)

    return in_numpy(plan, pool, x.dtype, x, regions, images)


def _bilinear_taps(start: Array, side: Array, bins: int, samples: int, extent: int) -> list[tuple[Array, Array]]:
    """The two neighbours of every sample along an axis, with their weights."""
    middles = (np.arange(samples, dtype=side.dtype) + 0.5) * side / samples
    places = (start + np.arange(bins, dtype=side.dtype)[:, None] * side + middles).ravel()
    inside = (places >= -1) & (places <= extent)
    past, first = np.modf(np.clip(places, 0, extent - 1))
    first = first.astype(np.intp)
    return [(first, (1 - past) * inside), (np.minimum(first + 1, extent - 1), past * inside)]


@operator("MaxRoiPool")
def max_roi_pool(
    plan: Plan, x: Tensor, regions: Tensor, *, pooled_shape: Sequence[int], spatial_scale: float = 1.0
) -> Tensor:
    _check_regions(plan, x, regions, (*regions.shape[:1], 5), pooled_shape)

    def pool(x: Array, regions: Array) -> Array:
        y = np.zeros((len(regions), x.shape[1], *pooled_shape), x.dtype)
        for out, image, region in zip(y, regions[:, 0], regions[:, 1:] * spatial_scale):
            picture = x[_checked_image("MaxRoiPool", x, image, region)]
            left, top, right, bottom = [int(edge + math.copysign(0.5, edge)) for edge in region.tolist()]
            cells = map(_whole_bins, (top, left), (bottom, right), pooled_shape)
            for (i, rows), (j, columns) in itertools.product(*map(enumerate, cells)):
                cell = picture[:, rows, columns]
                if cell.size:
                    out[:, i, j] = cell.max((1, 2))
        return y

    return in_numpy(plan, pool, x.dtype, x, regions)


def _whole_bins(first: int, last: int, bins: int) -> list[slice]:
    """Divides pixels into bins, which share those that they cut. The edges are rounded as onnxruntime's are."""
    edges = (np.arange(bins + 1, dtype=np.float32) * (np.float32(max(last - first + 1, 1)) / np.float32(bins))).tolist()
    return [slice(max(first + math.floor(a), 0), max(first + math.ceil(b), 0)) for a, b in itertools.pairwise(edges)]


def _check_regions(plan: Plan, x: Tensor, regions: Tensor, shape: tuple[int, ...], bins: Sequence[int]) -> None:
    if x.rank != 4 or 0 in x.shape[2:] or regions.shape != shape:
        raise InvalidArgument(f"it needs images and regions of shape {list(shape)}, not {x} and {regions}")
    if len(bins) != 2 or min(bins) < 1:
        raise InvalidArgument(f"a region cannot be pooled to {list(bins)}")
    plan.empty(x.dtype, (shape[0], x.shape[1], *bins))  # refuses a size past the limit before NumPy tries it


def _checked_image(op: str, x: Array, image: float, region: Array) -> int:
    if not (0 <= image < len(x) and (abs(region) < 2**31).all()):
        raise InvalidArgument(f"{op} cannot pool the region {region.tolist()} of image {image} in a batch of {len(x)}")
    return int(image)
