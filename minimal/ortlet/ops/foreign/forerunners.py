"""What exporters asked of onnxruntime before ONNX had it, and still do for an old opset."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.base.dtype import INT32
from ortlet.errors import InvalidArgument
from ortlet.lowering.products.matrices import matmul
from ortlet.ops.convolution.transposed import conv_transpose
from ortlet.ops.image.warping import grid_sample
from ortlet.ops.indexing.gather import gather_nd
from ortlet.ops.indexing.masks import triangle
from ortlet.ops.layout.constants import arange
from ortlet.ops.layout.padding import pad
from ortlet.ops.layout.views import unsqueeze
from ortlet.ops.linear.matmul import fused_matmul
from ortlet.ops.rare.unique import unique
from ortlet.plan.builder import Integers, Number, Plan
from ortlet.plan.registry import operator

operator("com.microsoft.ExpandDims")(unsqueeze)
operator("com.microsoft.GatherND")(gather_nd)
operator("com.microsoft.Pad")(pad)
operator("com.microsoft.TransposeMatMul")(fused_matmul)
operator("com.microsoft.Trilu")(triangle)


@operator("com.microsoft.GridSample")
def image_grid_sample(
    plan: Plan, x: Tensor, grid: Tensor, *, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: int = 0
) -> Tensor:
    return grid_sample(plan, x, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)


@operator("com.microsoft.Range")
def arange_by_ones(plan: Plan, start: Number, limit: Number, delta: Number | None = None) -> Tensor:
    return arange(plan, start, limit, delta or plan.scalar(start.dtype, 1))


@operator("com.microsoft.Unique")
def unique_in_order(plan: Plan, x: Tensor) -> list[Tensor]:
    if x.rank != 1:
        raise InvalidArgument(f"{x} is not a vector")
    values, _, groups, counts = unique(plan, x, sorted=0)
    return [values, groups, counts]


@operator("com.microsoft.MatMulInteger16")
def matmul_integer16(plan: Plan, a: Tensor, b: Tensor) -> Tensor:
    return matmul(plan, plan.cast(a, INT32), plan.cast(b, INT32))


@operator("com.microsoft.ConvTransposeWithDynamicPads")
def conv_transpose_with_pads(
    plan: Plan,
    x: Tensor,
    w: Tensor,
    pads: Integers | None = None,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    return conv_transpose(
        *(plan, x, w, bias),
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        output_padding=output_padding,
        pads=plan.read(pads) if pads else (),
        strides=strides,
    )
