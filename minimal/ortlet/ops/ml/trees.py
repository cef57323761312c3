"""Tree ensembles. The lists that describe the nodes are only handed on: `Forest` reads and checks them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any

from ortlet._core import Forest, Tensor, TreeStep, tree_modes
from ortlet.base.dtype import DOUBLE, FLOAT, INT64
from ortlet.errors import InvalidGraph
from ortlet.ops.ml.scores import TRANSFORMS, best_labels, find_transform, two_sided
from ortlet.ops.ml.tables import Table, as_rows, label_vector, one_of, vector
from ortlet.plan.builder import Plan
from ortlet.plan.prepared import Lowering, Prepared
from ortlet.plan.registry import operator

_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_LEAF = 7  # the mode after those of the branches


def _scores(plan: Plan, x: Tensor, forest: Forest, aggregate: str, base: Tensor | None = None) -> Tensor:
    """In double."""
    rows = plan.contiguous(plan.cast(as_rows(x), FLOAT if x.dtype.kind == "f" and x.dtype.bits <= 32 else DOUBLE))
    y = plan.empty(DOUBLE, (rows.shape[0], forest.targets))
    plan.add(TreeStep(forest, _AGGREGATES.index(aggregate), rows, y))
    return y if base is None else plan.map("add", y, base)


def _forest(
    targets: int,
    leaves: list[Table],
    weights: Tensor,
    *,
    nodes_treeids: Table = (),
    nodes_nodeids: Table = (),
    nodes_modes: Sequence[str] = (),
    nodes_featureids: Table = (),
    nodes_values: Table = (),
    nodes_values_as_tensor: Tensor | None = None,
    nodes_missing_value_tracks_true: Table = (),
    nodes_truenodeids: Table = (),
    nodes_falsenodeids: Table = (),
    nodes_hitrates: object = None,  # hints for laying out branches, and a walk has none
    nodes_hitrates_as_tensor: object = None,
) -> Forest:
    trees, modes = vector(INT64, nodes_treeids), tree_modes(nodes_modes)
    missing = nodes_missing_value_tracks_true or _repeated(0, trees.size)
    nodes = trees, nodes_nodeids, modes, nodes_featureids, missing, trees, nodes_truenodeids, trees, nodes_falsenodeids
    values = vector(DOUBLE, nodes_values_as_tensor or nodes_values)
    return Forest(_integers(*nodes), values, vector(DOUBLE, ()), _integers(*leaves), weights, targets)


def _integers(*tables: Table) -> list[Tensor]:
    return [vector(INT64, table) for table in tables]


def _repeated(value: int, count: int) -> Tensor:
    return Tensor.from_values(INT64, (), (value,)).broadcast_to((count,))


def _base(values: Table, targets: int) -> Tensor | None:
    base = vector(DOUBLE, values)
    if base.size not in (0, 1, targets):
        raise InvalidGraph(f"it has {base.size} base values for {targets} targets")
    return base if base.size else None


@operator("ai.onnx.ml.TreeEnsembleRegressor")
@Prepared
def tree_ensemble_regressor(
    *,
    n_targets: int = 1,
    aggregate_function: str = "SUM",
    post_transform: str = "NONE",
    base_values: Table = (),
    base_values_as_tensor: Tensor | None = None,
    target_treeids: Table = (),
    target_nodeids: Table = (),
    target_ids: Table = (),
    target_weights: Table = (),
    target_weights_as_tensor: Tensor | None = None,
    **nodes: Annotated[Any, _forest],
) -> Lowering:
    weights = vector(DOUBLE, target_weights_as_tensor or target_weights)
    forest = _forest(n_targets, [target_treeids, target_nodeids, target_ids], weights, **nodes)
    aggregate, transform = one_of("aggregate_function", aggregate_function, _AGGREGATES), find_transform(post_transform)
    base = _base(base_values_as_tensor or base_values, n_targets)
    return lambda plan, x: transform(plan, plan.cast(_scores(plan, x, forest, aggregate, base), FLOAT))


@operator("ai.onnx.ml.TreeEnsembleClassifier")
@Prepared
def tree_ensemble_classifier(
    *,
    classlabels_int64s: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    post_transform: str = "NONE",
    base_values: Table = (),
    base_values_as_tensor: Tensor | None = None,
    class_treeids: Table = (),
    class_nodeids: Table = (),
    class_ids: Table = (),
    class_weights: Table = (),
    class_weights_as_tensor: Tensor | None = None,
    **nodes: Annotated[Any, _forest],
) -> Lowering:
    labels, transform = label_vector(classlabels_int64s, classlabels_strings), find_transform(post_transform)
    weights, classes = vector(DOUBLE, class_weights_as_tensor or class_weights), vector(INT64, class_ids)
    base = _base(base_values_as_tensor or base_values, labels.size)
    # For two classes, converters score only the second, under the first's id. It is a probability if it can be one.
    is_binary = labels.size == 2 and set(classes.values()) == {0}
    total = 0
    if is_binary:
        base = base and base.select(0, base.size - 1)
        total = post_transform in ("NONE", "PROBIT") and min(weights.values(), default=0) >= 0
    forest = _forest(1 if is_binary else labels.size, [class_treeids, class_nodeids, classes], weights, **nodes)

    def lower(plan: Plan, x: Tensor) -> list[Tensor]:
        scores = plan.cast(_scores(plan, x, forest, "SUM", base), FLOAT)
        if is_binary:
            scores = two_sided(plan, scores, total)
        return [best_labels(plan, labels, scores), transform(plan, scores)]

    return lower


@operator("ai.onnx.ml.TreeEnsemble", since=5)
@Prepared
def tree_ensemble(
    *,
    tree_roots: Sequence[int],
    nodes_modes: Tensor,
    nodes_featureids: Sequence[int],
    nodes_splits: Tensor,
    nodes_trueleafs: Sequence[int],
    nodes_truenodeids: Sequence[int],
    nodes_falseleafs: Sequence[int],
    nodes_falsenodeids: Sequence[int],
    leaf_targetids: Sequence[int],
    leaf_weights: Tensor,
    nodes_missing_value_tracks_true: Sequence[int] = (),
    nodes_hitrates: object = None,
    membership_values: Table = (),
    n_targets: int = 1,
    aggregate_function: int = 1,
    post_transform: int = 0,
) -> Lowering:
    """Branches and leaves are numbered apart, so they go to `Forest` as if they were in trees 0 and 1."""
    branches, leaves = nodes_modes.size, len(leaf_targetids)
    if not (0 <= aggregate_function < len(_AGGREGATES) and 0 <= post_transform < len(TRANSFORMS)):
        raise InvalidGraph(f"there is no aggregate_function {aggregate_function} with post_transform {post_transform}")
    if not all(0 <= root < branches for root in tree_roots) or max(nodes_modes.values(), default=0) >= _LEAF:
        raise InvalidGraph("its roots must be among its nodes, and their modes those of branches")
    unused = [0] * leaves
    missing = nodes_missing_value_tracks_true or [0] * branches
    true_leaf, false_leaf = ([int(flag != 0) for flag in flags] for flags in (nodes_trueleafs, nodes_falseleafs))
    links = nodes_featureids, missing, true_leaf, nodes_truenodeids, false_leaf, nodes_falsenodeids
    nodes = _integers(
        [0] * branches + [1] * leaves,
        [*range(branches), *range(leaves)],
        nodes_modes.values() + [_LEAF] * leaves,
        *[[*column, *unused] for column in links],
    )
    splits = vector(DOUBLE, vector(DOUBLE, nodes_splits).values() + unused)
    weighted = _integers(_repeated(1, leaves), range(leaves), leaf_targetids)
    members, weights = vector(DOUBLE, membership_values), vector(DOUBLE, leaf_weights)
    forest = Forest(nodes, splits, members, weighted, weights, n_targets, tree_roots)
    aggregate, transform = _AGGREGATES[aggregate_function], [*TRANSFORMS.values()][post_transform]
    return lambda plan, x: plan.cast(transform(plan, _scores(plan, x, forest, aggregate)), x.dtype)
