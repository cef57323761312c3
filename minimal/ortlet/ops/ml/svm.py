"""Support vector machines, laid out as libsvm has them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, combinations

from ortlet._core import CouplingStep, PreciseDotStep, Tensor
from ortlet.base.dtype import BOOL, FLOAT, INT64
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.lowering.gathering import take
from ortlet.lowering.joins import concat
from ortlet.lowering.powers import power
from ortlet.lowering.products.matrices import gemm
from ortlet.lowering.reduction import total
from ortlet.ops.ml.distances import squared_distances
from ortlet.ops.ml.linear import linear_scores
from ortlet.ops.ml.scores import best_labels, find_transform, two_sided
from ortlet.ops.ml.tables import as_rows, label_vector, matrix, one_of, vector
from ortlet.plan.builder import Plan
from ortlet.plan.prepared import Lowering, Prepared
from ortlet.plan.registry import operator


def _kernel(
    name: str, parameters: Sequence[float], support_vectors: Sequence[float], count: int
) -> Callable[[Plan, Tensor], Tensor]:
    """The likeness of each row to each support vector."""
    one_of("kernel_type", name, ("LINEAR", "POLY", "RBF", "SIGMOID"))
    vectors = matrix("support_vectors", support_vectors, count)
    if len(parameters) not in (0, 3):
        raise InvalidGraph(f"kernel_params must be gamma, coef0 and degree, not {list(parameters)}")
    gamma, offset, degree = parameters or (0.0, 0.0, 0.0)

    def lower(plan: Plan, x: Tensor) -> Tensor:
        x = plan.cast(as_rows(x), FLOAT)
        if x.shape[1] != vectors.shape[1]:
            raise InvalidArgument(f"it takes {vectors.shape[1]} features, but a row has {x.shape[1]}")
        if name == "RBF":
            return plan.map("exp", plan.map("mul", squared_distances(plan, x, vectors), -gamma))
        products = gemm(plan, x, vectors, transB=1)
        if name == "LINEAR":
            return products
        products = plan.map("affine", products, p=gamma, q=offset)
        return power(plan, products, degree) if name == "POLY" else plan.map("tanh", products)

    return lower


@operator("ai.onnx.ml.SVMRegressor")
@Prepared
def svm_regressor(
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    n_supports: int = 0,
    support_vectors: Sequence[float] = (),
    kernel_type: str = "LINEAR",
    kernel_params: Sequence[float] = (),
    one_class: int = 0,
    post_transform: str = "NONE",
) -> Lowering:
    kernel = _kernel(kernel_type, kernel_params, support_vectors, n_supports) if n_supports else None
    score, transform = linear_scores(coefficients, rho, 1), find_transform(post_transform)

    def lower(plan: Plan, x: Tensor) -> Tensor:
        y = score(plan, kernel(plan, x) if kernel else x)
        if one_class:
            y = plan.map("where", plan.map("less", 0, y), plan.scalar(FLOAT, 1), -1)
        return transform(plan, y)

    return lower


@operator("ai.onnx.ml.SVMClassifier")
@Prepared
def svm_classifier(
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    vectors_per_class: Sequence[int] = (),
    support_vectors: Sequence[float] = (),
    kernel_type: str = "LINEAR",
    kernel_params: Sequence[float] = (),
    prob_a: Sequence[float] = (),
    prob_b: Sequence[float] = (),
    post_transform: str = "NONE",
) -> Lowering:
    labels, transform = label_vector(classlabels_ints, classlabels_strings), find_transform(post_transform)
    if not any(vectors_per_class):
        score = linear_scores(coefficients, rho[:1], labels.size)
        return lambda plan, x: [best_labels(plan, labels, scores := score(plan, x)), transform(plan, scores)]

    classes, pairs = labels.size, labels.size * (labels.size - 1) // 2
    if (
        len(vectors_per_class) != classes
        or len(rho) != pairs
        or (len(prob_a), len(prob_b)) not in ((0, 0), (pairs,) * 2)
    ):
        raise InvalidGraph(f"its lists do not suit {classes} classes, which make {pairs} pairs")
    kernel = _kernel(kernel_type, kernel_params, support_vectors, sum(vectors_per_class))
    contest = _Contest(vectors_per_class, matrix("coefficients", coefficients, classes - 1), vector(FLOAT, rho))
    slopes, offsets = vector(FLOAT, prob_a), vector(FLOAT, prob_b)

    def lower(plan: Plan, x: Tensor) -> list[Tensor]:
        scores = margins = contest.margins(plan, kernel(plan, x))
        if prob_a:
            odds = plan.map("sigmoid", plan.map("neg", plan.map("add", plan.map("mul", margins, slopes), offsets)))
            scores = plan.empty(FLOAT, (odds.shape[0], classes))
            plan.add(CouplingStep(plan.contiguous(plan.map("clamp", odds, p=1e-7, q=1 - 1e-7)), scores))
        elif classes == 2:
            scores = two_sided(plan, margins)
        return [best_labels(plan, labels, contest.votes(plan, margins)), transform(plan, scores)]

    return lower


class _Contest:
    """One against one. Each class has a seat for each of its rivals, in their order."""

    def __init__(self, sizes: Sequence[int], coefficients: Tensor, rho: Tensor) -> None:
        if coefficients.shape[1] != sum(sizes):
            raise InvalidGraph(f"it has coefficients for {coefficients.shape[1]} of {sum(sizes)} support vectors")
        self.spans, self.coefficients, self.rho = list(zip(accumulate(sizes, initial=0), sizes)), coefficients, rho
        rivals = len(sizes) - 1
        seats = [(i * rivals + j - 1, j * rivals + i) for i, j in combinations(range(len(sizes)), 2)]
        self.seats = [vector(INT64, side) for side in zip(*seats)]
        places = sorted((seat, pair, seat == both[0]) for pair, both in enumerate(seats) for seat in both)
        self.pairs = Tensor.from_values(INT64, (len(sizes), rivals), [pair for _, pair, _ in places])
        self.is_first = Tensor.from_values(BOOL, (len(sizes), rivals), [first for _, _, first in places])

    def margins(self, plan: Plan, likeness: Tensor) -> Tensor:
        """By which the first of each pair wins."""
        parts = [plan.empty(FLOAT, (likeness.shape[0], self.coefficients.shape[0])) for _ in self.spans]
        for span, part in zip(self.spans, parts):
            plan.add(PreciseDotStep(plan.contiguous(likeness).slice(1, *span), self.coefficients.slice(1, *span), part))
        shares = concat(plan, *parts, axis=1)
        return plan.map("add", plan.map("add", *[take(plan, shares, side, 1) for side in self.seats]), self.rho)

    def votes(self, plan: Plan, margins: Tensor) -> Tensor:
        wins = plan.map("xor", plan.map("less_equal", take(plan, margins, self.pairs, 1), 0), self.is_first)
        return total(plan, plan.cast(wins, FLOAT), [2]).select(2, 0)
