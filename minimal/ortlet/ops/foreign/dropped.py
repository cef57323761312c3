"""Experimental operators that ONNX dropped with opset 10. Models from Core ML, Caffe2 and early PyTorch have them."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.activations import affine, parametric_softplus, scaled_tanh
from ortlet.ops.layout.slices import slice_by_input
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

operator("Affine")(affine)
operator("ParametricSoftplus")(parametric_softplus)
operator("ScaledTanh")(scaled_tanh)
operator("DynamicSlice")(slice_by_input)


@operator("Scale")
def scale_by(plan: Plan, x: Tensor, *, scale: float = 1.0) -> Tensor:
    return plan.map("mul", x, scale)


@operator("ImageScaler")
def image_scaler(plan: Plan, x: Tensor, *, bias: Sequence[float] = (), scale: float = 1.0) -> Tensor:
    if x.rank != 4 or len(bias) not in (0, x.shape[1]):
        raise InvalidArgument(f"it needs images and a bias for each channel, not {x} and {len(bias)} biases")
    y = plan.map("mul", x, scale)
    return plan.map("add", y, plan.cast(plan.constant(FLOAT, (len(bias), 1, 1), bias), y.dtype)) if bias else y


@operator("Crop")
def crop(plan: Plan, x: Tensor, *, border: Sequence[int], scale: Sequence[int] = ()) -> Tensor:
    """`scale` is the height and width to keep, which otherwise follow from the borders."""
    if x.rank != 4 or len(border) != 4 or len(scale) not in (0, 2):
        raise InvalidArgument(f"it needs images, 4 borders and 2 sizes or none, not {x}, {border} and {scale}")
    left, top, right, bottom = border
    height, width = scale or (x.shape[2] - top - bottom, x.shape[3] - left - right)
    if min(*border, height, width) < 0 or top + height > x.shape[2] or left + width > x.shape[3]:
        raise InvalidArgument(f"{height}x{width} pixels inside the borders {list(border)} do not fit in {x}")
    return x.slice(2, top, height).slice(3, left, width)
