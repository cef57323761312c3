"""A float product with weights of 2, 4 or 8 bits, which stay that small in memory."""

from __future__ import annotations

import math

from ortlet._core import LowBitGemmStep, Tensor
from ortlet.base.bit_packing import packed_size, unpack
from ortlet.base.dtype import FLOAT, DType
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.joins import pad_with
from ortlet.lowering.products.packing import pack
from ortlet.lowering.quantization import INT8, UINT8, quantize
from ortlet.lowering.reduction import reduce
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

DEPTH_GROUP = 16  # the kernels decode this many weights of a column at a time
INT8_ACCURACY = 4  # the level that lets the input be rounded to int8; float32 meets the others


@operator("com.microsoft.MatMulNBits")
def matmul_nbits(
    plan: Plan,
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    group_indices: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Tensor:
    if bits not in (2, 4, 8) or group_indices is not None or weight_prepacked:
        raise Unsupported("ortlet reads weights of 2, 4 or 8 bits, with no g_idx and no weight_prepacked")
    if block_size < 1 or block_size % DEPTH_GROUP:
        raise InvalidArgument(f"the block size must be a multiple of {DEPTH_GROUP}, not {block_size}")
    if a.rank == 0 or a.shape[-1] != K or a.dtype.kind != "f" or N < 0:
        raise InvalidArgument(f"{a} cannot be multiplied by {K} x {N} weights")
    blocks = -(-K // block_size)
    check_size(b, N * blocks * block_size * bits // 8, "weights", UINT8)
    check_size(scales, N * blocks, "scales", a.dtype)
    if zeros is not None and zeros.dtype is UINT8:
        check_size(zeros, N * packed_size(blocks, bits), "zero points", UINT8)
    elif zeros is not None:
        check_size(zeros, N * blocks, "zero points", a.dtype)

    shape = (*a.shape[:-1], N)
    if a.size == 0 or N == 0:
        y = plan.scalar(FLOAT, 0).broadcast_to(shape)
    else:
        words = plan.prepack(pack_words, (b,), N)
        zeros = zeros and plan.prepack(_pack_zeros, (zeros,), N, blocks, bits)
        scales = plan.prepack(pack_columns, (scales,), N)
        rows = plan.contiguous(plan.cast(a, FLOAT)).reshape(math.prod(a.shape[:-1]), K)
        rounds = accuracy_level == INT8_ACCURACY and bits >= 4
        if padding := -K % (block_size if rounds else DEPTH_GROUP):
            rows = pad_with(plan, rows, (0, 0), (0, padding), plan.scalar(FLOAT, 0))
        rows, *rounding = _round_rows(plan, rows, block_size, bits) if rounds else (rows,)
        y = plan.empty(FLOAT, shape)
        plan.add(LowBitGemmStep(rows, words, scales, zeros, y.reshape(rows.shape[0], N), bits, block_size, *rounding))
    if bias is not None:
        check_size(bias, N, "biases", a.dtype)
        y = plan.map("add", y, plan.reshape(plan.cast(bias, FLOAT), (N,)))
    return plan.cast(y, a.dtype)


def check_size(tensor: Tensor, size: int, what: str, dtype: DType) -> None:
    if tensor.size != size or tensor.dtype is not dtype:
        raise InvalidArgument(f"its {what} should be {size} of {dtype}, not {tensor}")


def _round_rows(plan: Plan, rows: Tensor, block_size: int, bits: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each block as int8 in the order that the kernels read, its scale, and its sum."""
    blocks = rows.reshape(rows.size // block_size, block_size)
    scales = plan.map("max", plan.map("div", reduce(plan, "max", plan.map("abs", blocks), (1,)), 127), 2.0**-126)
    values = quantize(plan, blocks, scales, plan.scalar(INT8, 0))
    sums = reduce(plan, "sum", plan.cast(values, FLOAT), (1,))
    quads = values.reshape(rows.size * bits // 32, 4, 8 // bits).permute(0, 2, 1)
    return plan.reshape(quads, rows.shape), scales, sums


def pack_columns(plan: Plan, x: Tensor, *columns: int) -> Tensor:
    """Any sizes before the number of columns are those of a batch of matrices."""
    return pack(plan, plan.reshape(x, (*columns, x.size // math.prod(columns))).move_axis(-1, -2), 1)


def pack_words(plan: Plan, b: Tensor, *columns: int) -> Tensor:
    """Packing only moves floats, so it can move any four bytes."""
    (words,) = plan.call(lambda b: [Tensor.from_buffer(FLOAT, (b.size // 4,), b.tobytes())], b)
    return pack_columns(plan, words, *columns)


def _pack_zeros(plan: Plan, zeros: Tensor, columns: int, blocks: int, bits: int) -> Tensor:
    unpacked = unpack_zeros(plan, zeros, columns, blocks, bits) if zeros.dtype is UINT8 else zeros
    return pack_columns(plan, unpacked, columns)


def unpack_zeros(plan: Plan, zeros: Tensor, rows: int, length: int, bits: int) -> Tensor:
    """Each row starts with a byte of its own."""
    count = zeros.size * 8 // bits
    shape = (rows, count // rows)
    (unpacked,) = plan.call(lambda z: [Tensor.from_buffer(UINT8, shape, unpack(z.tobytes(), bits, count))], zeros)
    return unpacked.slice(1, 0, length)  # type: ignore[no-any-return]
