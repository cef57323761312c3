"""Convolution in double, which the tuned kernels do not have."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.lowering.axes import channels_first
from ortlet.lowering.convolution.patches import patches_of
from ortlet.lowering.products.matrices import matmul
from ortlet.lowering.windows import Sizes, WindowAxis
from ortlet.plan.builder import Plan


def convolve_doubles(
    plan: Plan, x: Tensor, w: Tensor, shape: Sizes, window: Sequence[WindowAxis], groups: int
) -> Tensor:
    """As `conv.convolve`, but the patches are copied out into a matrix for each group."""
    rank, depth = len(window), math.prod(w.shape[1:])
    patches = patches_of(plan, channels_first(x), window, 0).move_axis(1, rank + 1)
    rows = plan.reshape(patches, (math.prod(shape[:-1]), groups, depth)).permute(1, 0, 2)
    columns = plan.reshape(w, (groups, w.shape[0] // groups, depth)).permute(0, 2, 1)
    return plan.reshape(matmul(plan, rows, columns).permute(1, 0, 2), shape)
