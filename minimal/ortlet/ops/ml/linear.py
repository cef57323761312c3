from __future__ import annotations

from collections.abc import Callable, Sequence

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidGraph
from ortlet.lowering.products.matrices import gemm
from ortlet.ops.ml.scores import best_labels, find_transform, two_sided
from ortlet.ops.ml.tables import as_rows, label_vector, matrix, vector
from ortlet.plan.builder import Plan
from ortlet.plan.prepared import Lowering, Prepared
from ortlet.plan.registry import operator


def linear_scores(
    coefficients: Sequence[float], intercepts: Sequence[float], targets: int
) -> Callable[[Plan, Tensor], Tensor]:
    if len(intercepts) not in (0, 1, targets):
        raise InvalidGraph(f"it has {len(intercepts)} intercepts for {targets} targets")
    weights, bias = matrix("coefficients", coefficients, targets), vector(FLOAT, intercepts) if intercepts else None
    return lambda plan, x: gemm(plan, plan.cast(as_rows(x), FLOAT), weights, bias, transB=1)


@operator("ai.onnx.ml.LinearRegressor")
@Prepared
def linear_regressor(
    *, coefficients: Sequence[float], intercepts: Sequence[float] = (), targets: int = 1, post_transform: str = "NONE"
) -> Lowering:
    score, transform = linear_scores(coefficients, intercepts, targets), find_transform(post_transform)
    return lambda plan, x: transform(plan, score(plan, x))


@operator("ai.onnx.ml.LinearClassifier")
@Prepared
def linear_classifier(
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    multi_class: int = 0,  # how it was trained, which `post_transform` already reflects
    post_transform: str = "NONE",
) -> Lowering:
    labels, transform = label_vector(classlabels_ints, classlabels_strings), find_transform(post_transform)
    is_binary = labels.size == 2 and len(intercepts) == 1
    score = linear_scores(coefficients, intercepts, 1 if is_binary else labels.size)

    def lower(plan: Plan, x: Tensor) -> list[Tensor]:
        scores = two_sided(plan, score(plan, x)) if is_binary else score(plan, x)
        return [best_labels(plan, labels, scores), transform(plan, scores)]

    return lower
