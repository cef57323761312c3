from __future__ import annotations

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument
from ortlet.lowering.products.matrices import (
    gemm,
    matmul,
    times,
    transposed,
    wide_product,
)
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

operator("MatMul")(matmul)
operator("Gemm", "com.microsoft.FusedGemm")(gemm)


@operator("com.microsoft.FusedMatMul")
def fused_matmul(
    plan: Plan,
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    if (transBatchA or transBatchB) and not a.rank == b.rank >= 3:
        raise InvalidArgument(f"transposing batches needs operands of one rank of 3 or more, not {a} and {b}")
    y = wide_product(plan, transposed(a, transBatchA, transA), transposed(b, transBatchB, transB))
    return plan.cast(times(plan, y, alpha), a.dtype)
