"""The right-hand side of a product, in the panels that the GEMM kernels read."""

from __future__ import annotations

import math
from functools import cache, lru_cache

from ortlet._core import CopyStep, Recordable, Tensor, kernel_info
from ortlet.base.dtype import FLOAT, DType
from ortlet.plan.builder import Plan


@cache
def vector_shape() -> tuple[int, int]:
    """The floats in a vector, and the vectors in the widest panel."""
    info = kernel_info()
    return info["lanes"], info["panel_vectors"]


@Recordable
@lru_cache(256)
def panel_width(columns: int) -> int:
    """As few panels as can be, of even width: 144 columns are 3 x 48 rather than 64 + 64 + 16."""
    lanes, widest = vector_shape()
    vectors = max(-(-columns // lanes), 1)
    return lanes * -(-vectors // -(-vectors // widest))


def as_panels(plan: Plan, b: Tensor, depth_rank: int = 1, has_few_rows: bool = False) -> Tensor:
    """[batch..., depth..., columns] as [batch..., panels, depth, width]. Weights are packed only once. Anything else is
    read in place if panels divide it, and for a few rows even if those are narrow."""
    if not b.is_concrete and b.dtype is FLOAT and depth_rank == 1 and b.strides[-1] == 1:
        *batch, depth, columns = b.shape
        width = panel_width(columns)
        if has_few_rows and columns % width:
            width = 2 * vector_shape()[0]
        if columns % width == 0:
            return b.reshape(*batch, depth, columns // width, width).move_axis(-2, -3)
    if b.itemsize == 2:
        from ortlet.lowering.products.narrow import stays_narrow  # late, since most models have no such type

        if stays_narrow(b):
            return plan.prepack(pack, (b,), depth_rank, 0, b.dtype)
    return plan.prepack(pack, (b,), depth_rank)


def pack(plan: Plan, b: Tensor, depth_rank: int, width: int = 0, dtype: DType = FLOAT) -> Tensor:
    b = plan.cast(b, dtype)
    shape = b.shape
    batch, depth, columns = shape[: -1 - depth_rank], shape[-1 - depth_rank : -1], shape[-1]
    width = width or panel_width(columns)
    whole, rest = divmod(columns, width)
    packed = plan.empty(dtype, (*batch, whole + (rest > 0), math.prod(depth), width))
    target = packed.reshape(*batch, whole + (rest > 0), *depth, width).move_axis(len(batch), -2)
    if not rest:
        plan.add(CopyStep(b.reshape(*target.shape), target))
        return packed
    last = target.select(-2, whole)
    plan.add(
        CopyStep(b.slice(-1, 0, whole * width).reshape(*batch, *depth, whole, width), target.slice(-2, 0, whole)),
        CopyStep(b.slice(-1, whole * width, rest), last.slice(-1, 0, rest)),
        CopyStep(
            plan.scalar(dtype, 0).broadcast_to((*batch, *depth, width - rest)), last.slice(-1, rest, width - rest)
        ),
    )
    return packed
