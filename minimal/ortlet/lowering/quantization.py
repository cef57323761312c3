"""Between floats and quantized numbers. All of it is elementwise work, which fuses into its neighbours."""

from __future__ import annotations

from ortlet._core import QuantizationRangeStep, Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, INT32, DType
from ortlet.errors import InvalidArgument
from ortlet.plan.builder import Plan

UINT8, INT8 = DType.UINT8, DType.INT8
BYTES = (UINT8, INT8)


def zero_point(plan: Plan, zero: Tensor | None, dtype: DType) -> Tensor:
    """The one given, which must be of this type, or the default."""
    if zero is None:
        return Tensor.from_buffer(dtype, (), bytes(dtype.itemsize))
    if zero.dtype is not dtype:
        raise InvalidArgument(f"a zero point of type {zero.dtype} does not go with elements of type {dtype}")
    return zero


def single(parameter: Tensor) -> Tensor:
    if parameter.size != 1:
        raise InvalidArgument(f"a scale or zero point of shape {list(parameter.shape)} must be a single number here")
    return parameter.reshape()


def quantize(plan: Plan, x: Tensor, scale: Tensor, zero: Tensor, saturate: bool = True) -> Tensor:
    """Floats in the type of the zero point. The three broadcast."""
    dtype, scale = zero.dtype, plan.cast(scale, FLOAT)
    if dtype in BYTES:
        if _is_constant(scale) and _is_constant(zero):
            return plan.map(f"quantize_{dtype}", x, p=scale.values()[0], q=zero.values()[0])
        return plan.map("quantize", x, scale, zero)
    x = plan.map("div", x, scale)
    if dtype.kind == "f":
        if not zero.is_concrete or any(zero.tobytes()):  # adding zero would lose the sign of -0
            x = plan.map("add", x, plan.cast(zero, FLOAT))
        return plan.map(f"to_{dtype}", x, p=float(not saturate))
    if dtype.kind not in "iu" or dtype.bits > 16:
        raise InvalidArgument(f"floats cannot be quantized to {dtype}")
    low = -(1 << dtype.bits - 1) if dtype.kind == "i" else 0
    x = plan.map("add", plan.map("round", x), plan.cast(zero, FLOAT))
    return plan.cast(plan.map("clamp", x, p=low, q=low + 2**dtype.bits - 1), dtype)


def quantize_dynamically(plan: Plan, x: Tensor) -> list[Tensor]:
    """float32 as uint8, with the scale and the zero point that cover its range."""
    scale, zero = plan.empty(FLOAT, ()), plan.empty(UINT8, ())
    plan.add(QuantizationRangeStep(x if x.is_contiguous else plan.contiguous(x.permute(*x.order)), scale, zero))
    return [plan.map("quantize", x, scale, zero), scale, zero]


def dequantize(plan: Plan, x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    """In float32. The three broadcast."""
    scale = plan.cast(scale, FLOAT)
    if x.dtype in BYTES and _is_constant(scale) and _is_constant(zero):
        return plan.map("dequantize", x, p=scale.values()[0], q=zero.values()[0])
    return plan.map("mul", centred(plan, x, zero), scale)


def centred(plan: Plan, x: Tensor, zero: Tensor) -> Tensor:
    """x - zero, in float32."""
    if x.dtype in BYTES and _is_constant(zero):
        return plan.map("dequantize", x, p=1, q=zero.values()[0])
    if zero.is_concrete and not any(zero.tobytes()):
        return plan.cast(x, FLOAT)
    exact = DOUBLE if x.dtype is INT32 else FLOAT
    return plan.cast(plan.map("sub", plan.cast(x, exact), plan.cast(zero, exact)), FLOAT)


def _is_constant(parameter: Tensor) -> bool:
    return parameter.is_concrete and parameter.rank == 0
