"""Pooling the regions that a detector proposes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument
from ortlet.lowering.regions import check_regions
from ortlet.ops.rare.arrays import Array, in_numpy, np
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("MaxRoiPool")
def max_roi_pool(
    plan: Plan, x: Tensor, regions: Tensor, *, pooled_shape: Sequence[int], spatial_scale: float = 1.0
) -> Tensor:
    check_regions(x, regions, (*regions.shape[:1], 5), pooled_shape)
    plan.empty(x.dtype, (regions.shape[0], x.shape[1], *pooled_shape))  # refuses a size past the limit before NumPy

    def pool(x: Array, regions: Array) -> Array:
        y = np.zeros((len(regions), x.shape[1], *pooled_shape), x.dtype)
        for out, image, region in zip(y, regions[:, 0], regions[:, 1:] * spatial_scale):
            picture = x[_checked_image(x, image, region)]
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


def _checked_image(x: Array, image: float, region: Array) -> int:
    if not (0 <= image < len(x) and (abs(region) < 2**31).all()):
        raise InvalidArgument(f"it cannot pool the region {region.tolist()} of image {image} in a batch of {len(x)}")
    return int(image)
