"""A Gather from a table that is quantized in blocks. Only what is picked is dequantized."""

from __future__ import annotations

from functools import cache

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT32, INT64, DType
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.axes import normalize_axis
from ortlet.lowering.gathering import pick, take
from ortlet.lowering.quantization import UINT8, dequantize
from ortlet.ops.quantized.codebooks import decode_blocks
from ortlet.ops.quantized.conversion import dequantize_linear
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.GatherBlockQuantized")
def gather_block_quantized(
    plan: Plan,
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    """An index outside the table gives zeros."""
    axis, blocked = normalize_axis(gather_axis, table.rank), normalize_axis(quantize_axis, table.rank)
    _check(table, scales, zeros, bits, block_size, axis, blocked)
    extent, before, after = table.shape[axis], table.shape[:axis], table.rank - axis - 1
    picks = plan.cast(plan.reshape(indices, (indices.size,)), INT64)
    picks = plan.map("where", plan.map("less", picks, 0), plan.map("add", picks, extent), picks)
    inside = plan.map("and", plan.map("less", -1, picks), plan.map("less", picks, extent))
    picks = plan.map("where", inside, picks, 0)
    blocks = plan.map("div", picks, block_size) if axis == blocked else picks

    x, scales = take(plan, table, picks, axis), take(plan, scales, blocks, axis)
    zeros = zeros and take(plan, zeros, blocks, axis)
    inside = inside.reshape(indices.size, *(1,) * after)
    if table.dtype is UINT8:
        zeros = (
            _unpack(plan, zeros, bits).slice(-1, 0, scales.shape[-1]) if zeros else plan.scalar(UINT8, 1 << bits - 1)
        )
        if bits < 8 and (width := x.shape[-1] * 8 // bits) % block_size == 0:
            zeros, factors = (
                plan.reshape(
                    plan.map("where", inside, plan.cast(t, FLOAT).broadcast_to(scales.shape), 0), (scales.size,)
                )
                for t in (zeros, scales)
            )
            codes = plan.reshape(x, (scales.size, block_size * bits // 8))
            y = decode_blocks(plan, codes, _fields(bits, FLOAT), zeros, factors)
            return plan.cast(y, scales.dtype).reshape(*indices.shape, *x.shape[1:-1], width)
        x = _unpack(plan, x, bits)
    if axis == blocked:
        y = plan.cast(dequantize(plan, x, scales, zeros or plan.scalar(UINT8, 0)), scales.dtype)
    else:
        y = dequantize_linear(plan, x, scales, zeros, axis=blocked, block_size=block_size)
    y = plan.map("where", inside, y, 0)
    return plan.reshape(y, (*before, *indices.shape, *y.shape[axis + 1 :]))


def _check(table: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, block: int, axis: int, blocked: int) -> None:
    if table.dtype not in (UINT8, DType.INT4, DType.UINT4):
        raise Unsupported(f"ortlet reads tables of uint8, int4 and uint4, not {table.dtype}")
    in_bytes = table.dtype is UINT8
    if bits not in ((2, 4, 8) if in_bytes else (4,)) or block < 16 or block & block - 1:
        raise InvalidArgument(f"a table of {table.dtype} cannot have {bits} bits in blocks of {block}")
    if in_bytes and not 0 == axis < blocked == table.rank - 1:
        raise InvalidArgument("a table of uint8 is gathered along its first axis, and quantized along its last")
    each, shape = 8 // bits if in_bytes else 1, list(table.shape)
    shape[blocked] = -(-shape[blocked] * each // block)
    if list(scales.shape) != shape:
        raise InvalidArgument(f"its scales should have shape {shape}, not {list(scales.shape)}")
    shape[blocked] = -(-shape[blocked] // each)
    if zeros is not None and (list(zeros.shape) != shape or zeros.dtype is not table.dtype):
        raise InvalidArgument(f"its zero points should be {table.dtype} of shape {shape}, not {zeros}")


def _unpack(plan: Plan, x: Tensor, bits: int) -> Tensor:
    if bits == 8:
        return x
    fields = pick(plan, _fields(bits, UINT8), plan.cast(x, INT32).reshape(*x.shape, 1), ())
    return fields.reshape(*x.shape[:-1], x.shape[-1] * 8 // bits)


@cache
def _fields(bits: int, dtype: DType) -> Tensor:
    """The numbers in each byte, from its low bits up."""
    values = [byte >> shift & (1 << bits) - 1 for byte in range(256) for shift in range(0, 8, bits)]
    return Tensor.from_values(dtype, (256, 8 // bits), values)
