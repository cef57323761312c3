"""Packed codes that stand for numbers, and a product with the 4-bit ones of bitsandbytes, which are unevenly spaced."""

from __future__ import annotations

from functools import cache

from ortlet._core import RoutineStep, Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.joins import concat, pad_with
from ortlet.lowering.products.matrices import matmul
from ortlet.lowering.quantization import UINT8
from ortlet.ops.quantized.nbits import check_size
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

FP4 = [sign * size / 12 for sign in (1, -1) for size in (0, 1 / 16, 8, 12, 4, 6, 2, 3)]
NF4 = [  # quantiles of the normal distribution, from "QLoRA: Efficient Finetuning of Quantized LLMs", appendix E
    *(-1.0, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0.0),
    *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0),
]
BAND = 1 << 19  # weights that exist as floats at one time


@operator("com.microsoft.MatMulBnb4")
def matmul_bnb4(
    plan: Plan,
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    training_mode: int = 0,  # changes no result
    transB: int = 1,
) -> Tensor:
    """The weights are N rows of K, in blocks that run on from row to row. Each call decodes them, band by band."""
    if not transB:
        raise Unsupported("transB=0 is for the backward pass of training")
    if quant_type not in (0, 1) or block_size < 2 or block_size % 2 or min(K, N) < 1:
        raise InvalidArgument(f"there are no {N} x {K} weights of type {quant_type} in blocks of {block_size}")
    if a.shape[-1:] != (K,) or a.dtype.kind != "f":
        raise InvalidArgument(f"{a} cannot be multiplied by {N} x {K} weights")
    check_size(b, -(-N * K // 2), "weights", UINT8)
    check_size(scales, -(-N * K // block_size), "scales", a.dtype)
    b, scales, x = plan.reshape(b, (b.size,)), plan.reshape(scales, (scales.size,)), plan.cast(a, FLOAT)
    height = max(BAND // K, 1)
    parts = []
    for row in range(0, N, height):
        rows = min(height, N - row)
        band = _decode(plan, b, scales, quant_type, block_size, row * K, rows * K).reshape(rows, K)
        parts.append(matmul(plan, x, band.permute(1, 0)))
    return plan.cast(concat(plan, *parts, axis=-1), a.dtype)


def _decode(plan: Plan, b: Tensor, scales: Tensor, kind: int, block_size: int, start: int, count: int) -> Tensor:
    first, end, size = start // block_size, -(-(start + count) // block_size), block_size // 2
    codes = b.slice(0, first * size, min(end * size, b.size) - first * size)
    if missing := -codes.size % size:
        codes = pad_with(plan, codes, (0,), (missing,), plan.scalar(UINT8, 0))
    blocks, factors = codes.reshape(end - first, size), scales.slice(0, first, end - first)
    weights = decode_blocks(plan, blocks, _pairs(kind), plan.scalar(FLOAT, 0), factors)
    return weights.reshape(weights.size).slice(0, start % block_size, count)


def decode_blocks(plan: Plan, codes: Tensor, book: Tensor, zeros: Tensor, scales: Tensor) -> Tensor:
    """(book[codes] - zeros) * scales, in float32, where each row of codes has one zero point and one scale."""
    y = plan.empty(FLOAT, (*codes.shape, book.shape[1]))
    zeros, scales = plan.cast(zeros, FLOAT).broadcast_to(scales.shape), plan.contiguous(plan.cast(scales, FLOAT))
    plan.add(RoutineStep("codebook", (plan.contiguous(codes), book, zeros, scales), (y,)))
    return y


@cache
def _pairs(kind: int) -> Tensor:
    """The two values of each byte, whose high half comes first."""
    book = (FP4, NF4)[kind]
    return Tensor.from_values(FLOAT, (256, 2), [book[half] for byte in range(256) for half in divmod(byte, 16)])
