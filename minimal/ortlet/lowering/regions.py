"""What the operators that pool regions ask of their operands."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument


def check_regions(x: Tensor, regions: Tensor, shape: tuple[int, ...], bins: Sequence[int]) -> None:
    if x.rank != 4 or 0 in x.shape[2:] or regions.shape != shape:
        raise InvalidArgument(f"it needs images and regions of shape {list(shape)}, not {x} and {regions}")
    if len(bins) != 2 or min(bins) < 1:
        raise InvalidArgument(f"a region cannot be pooled to {list(bins)}")
