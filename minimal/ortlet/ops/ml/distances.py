"""Distances from each row of one matrix to each row of another."""

from __future__ import annotations

import math

from ortlet._core import DistanceStep, Tensor
from ortlet.base.dtype import DOUBLE, FLOAT
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.lowering.joins import concat
from ortlet.lowering.products.matrices import gemm
from ortlet.lowering.products.packing import pack, vector_shape
from ortlet.lowering.reduction import norm, reduce, total
from ortlet.ops.ml.tables import one_of
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

_ORDERS = {"sqeuclidean": 2, "euclidean": 2, "cityblock": 1, "manhattan": 1, "chebyshev": math.inf}
_DIFFERENCES_AT_ONCE = 1 << 22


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


def _minkowski_distances(plan: Plan, a: Tensor, b: Tensor, order: float) -> Tensor:
    """In double, since a power soon overflows float, and the rounding of 1 / order shows in a root."""
    (rows, width), block = a.shape, max(_DIFFERENCES_AT_ONCE // max(b.size, 1), 1)
    wide_a, wide_b = plan.cast(a, DOUBLE).reshape(rows, 1, width), plan.cast(b, DOUBLE)
    pieces = []
    for start in range(0, max(rows, 1), block):
        gaps = plan.map("abs", plan.map("sub", wide_a.slice(0, start, min(block, rows - start)), wide_b))
        lengths = reduce(plan, "max", gaps, [2]) if order == math.inf else norm(plan, gaps, [2], order)
        pieces.append(plan.cast(lengths.select(2, 0), a.dtype))
    return concat(plan, *pieces, axis=0)


@operator("com.microsoft.CDist")
def pairwise_distances(plan: Plan, a: Tensor, b: Tensor, *, metric: str = "sqeuclidean", p: float = 2) -> Tensor:
    """onnxruntime has only the Euclidean metrics, but sklearn-onnx writes its Minkowski distances as CDist too."""
    order = _ORDERS.get(one_of("metric", metric, [*_ORDERS, "minkowski"]), p)
    if not order > 0:
        raise InvalidGraph(f"p is {p}, but must be positive")
    if (a.rank, b.rank) != (2, 2) or a.shape[1] != b.shape[1] or a.dtype is not b.dtype:
        raise InvalidArgument(f"it takes two matrices of one type and width, not {a} and {b}")
    if a.dtype not in (FLOAT, DOUBLE):
        raise InvalidArgument(f"it takes float or double, not {a.dtype}")
    if order != 2:
        return _minkowski_distances(plan, a, b, order)
    squares = (squared_distances if a.dtype is FLOAT else _squared_distances_of_doubles)(plan, a, b)
    return squares if metric == "sqeuclidean" else plan.map("sqrt", squares)
