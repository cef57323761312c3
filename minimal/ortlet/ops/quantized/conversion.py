"""Between floats and quantized numbers. All of it is elementwise work, which fuses into its neighbours."""

from __future__ import annotations

from collections.abc import Callable

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, DType
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import normalize_axis
from ortlet.lowering.joins import concat
from ortlet.lowering.quantization import (
    UINT8,
    dequantize,
    quantize,
    quantize_dynamically,
    zero_point,
)
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

Conversion = Callable[[Tensor, Tensor, Tensor], Tensor]


@operator("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize_linear(
    plan: Plan,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    zero = zero_point(plan, zero, DType(output_dtype) if output_dtype else UINT8 if zero is None else zero.dtype)
    division = DType(precision) if precision else scale.dtype

    def convert(x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
        if division in (DType.FLOAT16, DType.BFLOAT16, DOUBLE):
            x, scale = plan.map("div", plan.cast(x, division), plan.cast(scale, division)), plan.scalar(FLOAT, 1)
        return quantize(plan, plan.cast(x, FLOAT), scale, zero, bool(saturate))

    return _by_granularity(plan, convert, x, scale, zero, axis, block_size)


@operator("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize_linear(
    plan: Plan,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = DType(output_dtype) if output_dtype else scale.dtype

    def convert(x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
        return plan.cast(dequantize(plan, x, scale, zero), dtype)

    return _by_granularity(plan, convert, x, scale, zero_point(plan, zero, x.dtype), axis, block_size)


def _by_granularity(
    plan: Plan, convert: Conversion, x: Tensor, scale: Tensor, zero: Tensor, axis: int, block_size: int
) -> Tensor:
    """Converts with views in which the parameters broadcast, whether they are per tensor, per axis or per block."""
    if scale.size == 1 and zero.size == 1 and not (block_size and scale.rank > 1):
        return convert(x, scale.reshape(), zero.reshape())
    if zero.rank and zero.shape != scale.shape:
        raise InvalidArgument(f"the zero point's shape {list(zero.shape)} is not the scale's {list(scale.shape)}")
    axis, zero = normalize_axis(axis, x.rank), zero.broadcast_to(scale.shape)
    before, extent, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    expected = (*before, -(-extent // block_size), *after) if block_size > 0 else (extent,)
    if scale.shape != expected or block_size < 0:
        raise InvalidArgument(f"scales of shape {list(scale.shape)} do not fit axis {axis} of {list(x.shape)}")
    if not block_size:
        shape = (extent, *(1,) * len(after))
        return convert(x, scale.reshape(*shape), zero.reshape(*shape))

    def convert_blocks(first: int, count: int, size: int) -> Tensor:
        blocks = x.slice(axis, first * block_size, count * size).reshape(*before, count, size, *after)
        scales, zeros = (p.slice(axis, first, count).reshape(*before, count, 1, *after) for p in (scale, zero))
        return plan.reshape(convert(blocks, scales, zeros), (*before, count * size, *after))

    whole, rest = divmod(extent, block_size)
    y = convert_blocks(0, whole, block_size if whole else 1)
    return concat(plan, y, convert_blocks(whole, 1, rest), axis=axis) if rest else y


@operator("DynamicQuantizeLinear", since=11)
def dynamic_quantize_linear(plan: Plan, x: Tensor) -> list[Tensor]:
    if x.dtype is not FLOAT:
        raise InvalidArgument(f"it takes float, not {x.dtype}")
    return quantize_dynamically(plan, x)
