"""Distances from each row of one matrix to each row of another."""

from __future__ import annotations

from ortlet._core import DistanceStep, Tensor
from ortlet.base.dtype import DOUBLE, FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.products.matrices import gemm
from ortlet.lowering.products.packing import pack, vector_shape
from ortlet.lowering.reduction import total
from ortlet.ops.ml.tables import one_of
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


def squared_distances(plan: Plan, x: Tensor, vectors: Tensor) -> Tensor:
    """From the differences. By way of a product, two equal distances would be rounded differently."""
    panels = plan.prepack(pack, (vectors.permute(1, 0),), 1, 2 * vector_shape()[0])
    y = plan.empty(FLOAT, (x.shape[0], panels.shape[0] * panels.shape[2]))
    plan.add(DistanceStep(plan.contiguous(x), panels, y))
    return y.slice(1, 0, vectors.shape[0])


def _squared_distances_of_doubles(plan: Plan, a: Tensor, b: Tensor) -> Tensor:
    """By way of a product, since all the differences at once would not fit in memory."""
    first, second = (total(plan, plan.map("mul", x, x), [1]) for x in (a, b))
    lengths = plan.map("add", first, second.permute(1, 0))
    return plan.map("max", gemm(plan, a, b, lengths, alpha=-2.0, transB=1), 0)


@operator("com.microsoft.CDist")
def pairwise_distances(plan: Plan, a: Tensor, b: Tensor, *, metric: str = "sqeuclidean") -> Tensor:
    one_of("metric", metric, ("euclidean", "sqeuclidean"))
    if (a.rank, b.rank) != (2, 2) or a.shape[1] != b.shape[1] or a.dtype is not b.dtype:
        raise InvalidArgument(f"it takes two matrices of one type and width, not {a} and {b}")
    if a.dtype not in (FLOAT, DOUBLE):
        raise InvalidArgument(f"it takes float or double, not {a.dtype}")
    squares = (squared_distances if a.dtype is FLOAT else _squared_distances_of_doubles)(plan, a, b)
    return plan.map("sqrt", squares) if metric == "euclidean" else squares
