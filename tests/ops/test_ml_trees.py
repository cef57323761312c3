import numpy as np
import pytest
from onnx import helper, numpy_helper
from tests.ops.harness import Loaded, assert_same, check, make_model, run

from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.ops.ml import trees

ML = {"domain": "ai.onnx.ml"}
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
AWKWARD = np.array(
    [-np.inf, -2, -1.5, -0.0, 0, 1e-45, 0.5, 1, np.nextafter(np.float32(1), 2), 2, 3e9, np.inf, np.nan], np.float32
)


def attributes(forest, prefix="target"):
    """A tree is a dict of weights by target, or (mode, feature, value, missing, true, false).

    A subtree that is the same object twice is written once.
    """
    nodes, weights = [], []
    for tree, root in enumerate(forest):
        ids, queue = {id(root): 0}, [root]
        for node in queue:
            if isinstance(node, dict):
                nodes.append((tree, ids[id(node)], "LEAF", 0, 0.0, 0, 0, 0))
                weights += [(tree, ids[id(node)], target, float(weight)) for target, weight in node.items()]
                continue
            mode, feature, value, missing, *children = node
            for child in children:
                if id(child) not in ids:
                    ids[id(child)] = len(ids)
                    queue.append(child)
            nodes.append((tree, ids[id(node)], mode, feature, float(value), missing, *(ids[id(c)] for c in children)))
    names = "treeids nodeids modes featureids values missing_value_tracks_true truenodeids falsenodeids"
    return {f"nodes_{name}": list(column) for name, column in zip(names.split(), zip(*nodes))} | {
        f"{prefix}_{name}": list(column)
        for name, column in zip(("treeids", "nodeids", "ids", "weights"), zip(*weights))
    }


def random_forest(count, targets, modes=MODES, low=-1.0, seed=0):
    rng = np.random.default_rng(seed)

    def tree(depth):
        if depth == 0 or rng.random() < 0.15:
            return {target: rng.uniform(low, 1) / (count if low == 0 else 1) for target in targets}
        test = str(rng.choice(modes)), int(rng.integers(4)), rng.choice(AWKWARD), int(rng.integers(2))
        return (*test, tree(depth - 1), tree(depth - 1))

    return [tree(4) for _ in range(count)]


def rows(count, dtype=np.float32):
    return np.random.default_rng(count).choice(AWKWARD, (count, 4)).astype(dtype)


def regressor(forest, x, n_targets=1, **others):
    return {"op": "TreeEnsembleRegressor", "inputs": [x], "n_targets": n_targets} | ML | attributes(forest) | others


def chain(values, true, false, feature=0, missing=()):
    for value in values:
        false = ("BRANCH_EQ", feature, value, int(value in missing), true() if callable(true) else true, false)
    return false


@pytest.fixture
def forests(monkeypatch):
    """Those that are made during the test."""
    made, make = [], trees.Forest
    monkeypatch.setattr(trees, "Forest", lambda *arguments: made.append(make(*arguments)) or made[-1])
    return made


@pytest.mark.parametrize("modes", [MODES, *([mode] for mode in MODES)])
@pytest.mark.parametrize("count", [1, 8, 19])
def test_every_mode_on_awkward_values(modes, count):
    check(**regressor(random_forest(count, [0], modes), rows(200)))


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"])
def test_aggregates_and_transforms(aggregate, transform):
    forest = random_forest(5, [0, 2]) + random_forest(4, [1], seed=1)
    options = {"aggregate_function": aggregate, "post_transform": transform, "base_values": [0.5, 1.0, -1.0, 0.0]}
    check(**regressor(forest, rows(40), 4, **options))


def test_probit():
    check(**regressor(random_forest(3, [0], low=0), rows(40), post_transform="PROBIT"), atol=1e-3)


@pytest.mark.parametrize("shape", [(0, 4), (1, 4), (3000, 4)])
def test_shapes(shape):
    x = rows(3000).ravel()[: np.prod(shape)].reshape(shape)
    check(**regressor(random_forest(9, [0]), x))


def test_ids_may_be_sparse_and_in_any_order():
    case = regressor(random_forest(9, [0]), rows(50))
    scattered = {
        name: [(id * 37 % 101 - 50) ** 3 for id in ids] for name, ids in case.items() if name.endswith("nodeids")
    }
    assert_same(run(**case | scattered), run(**case))


def test_a_vector_is_one_row():
    forest = random_forest(9, [0])
    assert_same(run(**regressor(forest, rows(1)[0])), run(**regressor(forest, rows(1))))


def test_doubles_are_compared_as_doubles():
    case = regressor([("BRANCH_LEQ", 0, 0, 0, {0: 1}, {0: 2})], np.array([[0.1], [0.1 + 1e-12]]))
    del case["nodes_values"]
    (y,) = run(**case, nodes_values_as_tensor=numpy_helper.from_array(np.array([0.1, 0, 0])))
    assert_same([y], [np.float32([[1], [2]])])


def test_threads_do_not_change_the_result():
    model, feeds = make_model(**regressor(random_forest(30, [0, 1]), rows(5000), 2))
    assert_same(Loaded(model, threads=3).run(feeds), Loaded(model).run(feeds), rtol=0, atol=0)


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("missing", [(), (2,)])
def test_a_chain_of_equalities_is_one_test(forests, repeated, missing):
    def subtree():
        return tuple(["BRANCH_LT", 1, 0.5, 0, {0: 1}, {0: 2}])  # noqa: C409 - a new object each time

    forest = [chain([0, 2, -1.5, 0.5, 3e9, np.inf], subtree if repeated else subtree(), {0: 3}, missing=missing)]
    (y,) = run(**regressor(forest, x := rows(200)))
    member = np.isin(x[:, 0], np.float32([0, 2, -1.5, 0.5, 3e9, np.inf])) | (np.isnan(x[:, 0]) & bool(missing))
    assert y.ravel().tolist() == np.where(member, np.where(x[:, 1] < 0.5, 1, 2), 3).tolist()
    assert forests[0].tests == 2


def test_chains_that_must_not_be_joined(forests):
    yes, no = {0: 1}, {0: 2}
    shared = chain([0, 1], yes, no)
    forest = [
        chain([2], {0: 4}, chain([1], {0: 5}, no)),  # they lead to different leaves
        chain([2], {0: 6}, chain([1], {0: 6}, no, feature=1)),
        ("BRANCH_LT", 2, 1, 0, chain([2], yes, shared), shared),  # entered in the middle too
    ]
    x = rows(300)
    expected = np.select([x[:, 0] == 2, x[:, 0] == 1], [4, 5], 2) + np.where((x[:, 0] == 2) | (x[:, 1] == 1), 6, 2)
    expected += np.where(np.isin(x[:, 0], [0, 1]) | (x[:, 0] == 2) & (x[:, 2] < 1), 1, 2)
    assert run(**regressor(forest, x))[0].ravel().tolist() == expected.tolist()
    assert forests[0].tests == 7


def test_more_categories_than_a_page_holds(forests):
    rng = np.random.default_rng(0)
    sets = [rng.choice(5000, size, replace=False) for size in (30, 400, 3000, 700, 700, 5)]
    x = np.arange(-1, 5001, dtype=np.float32)[:, None]
    (y,) = run(**regressor([chain(values, {0: 2**i}, {}) for i, values in enumerate(sets)], x))
    assert y.tolist() == sum(np.isin(x, values) * 2**i for i, values in enumerate(sets)).tolist()
    assert forests[0].tests == len(sets)


def test_shared_subtrees_are_not_unfolded_and_trees_are_read_once(forests):
    tree = {0: 1}
    for level in range(3000):
        tree = ("BRANCH_LEQ", 0, level, 0, tree, tree)
    loaded = Loaded(make_model(**regressor([tree], rows(1)))[0])
    assert [loaded.run({"x0": rows(count)})[0].sum() for count in (1, 2, 3)] == [1, 2, 3]
    assert [forest.tests for forest in forests] == [3000]


@pytest.mark.parametrize(
    ("labels", "classes", "low", "options"),
    [
        ([3, 5, 7], [0, 1, 2], -1, {"post_transform": "SOFTMAX", "base_values": [0.1, 0.2, -0.3]}),
        (["a", "b", "c"], [0, 1, 2], 0, {}),
        (["no", "yes"], [0], 0, {}),
        ([4, 9], [0], -1, {}),
        ([4, 9], [1], -1, {"post_transform": "LOGISTIC"}),
        ([0, 1], [0], -1, {"post_transform": "LOGISTIC", "base_values": [0.4]}),
    ],
)
def test_classifier(labels, classes, low, options):
    options = options | {"classlabels_strings" if isinstance(labels[0], str) else "classlabels_int64s": labels}
    forest = attributes(random_forest(7, classes, low=low), "class")
    check("TreeEnsembleClassifier", [rows(60)], outputs=2, **ML, **forest, **options)


def ensemble(dtype=np.float32, **changes):
    """Opset 5's form: a set, then two comparisons, and a second tree that is only a leaf."""
    attributes = {
        "tree_roots": [0, 3],
        "nodes_modes": numpy_helper.from_array(np.uint8([6, 1, 6, 0])),
        "nodes_featureids": [0, 1, 2, 0],
        "nodes_splits": numpy_helper.from_array(np.array([0, 0.5, 0, 0], dtype)),
        "membership_values": numpy_helper.from_array(np.array([-1.5, 0, 2, np.nan, 1, np.nan], dtype)),
        "nodes_missing_value_tracks_true": [1, 0, 0, 0],
        "nodes_trueleafs": [0, 1, 1, 1],
        "nodes_truenodeids": [1, 0, 2, 4],
        "nodes_falseleafs": [0, 1, 1, 1],
        "nodes_falsenodeids": [2, 1, 3, 4],
        "leaf_targetids": [0, 1, 0, 1, 1],
        "leaf_weights": numpy_helper.from_array(np.array([1, 2, 3, 4, 0.5], dtype)),
        "n_targets": 2,
    }
    model, feeds = make_model("TreeEnsemble", [rows(100, dtype)], **ML, **attributes | changes)
    model.opset_import[1].CopyFrom(helper.make_opsetid("ai.onnx.ml", 5))
    return model, feeds


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("aggregate", "transform"), [(1, 0), (0, 1), (2, 2), (3, 0)])
def test_tree_ensemble(dtype, aggregate, transform):
    """onnxruntime takes only whole members, and finds 0.5 among them if 0 is."""
    x = rows(100, dtype)
    leaf = np.where(
        np.isin(x[:, 0], [-1.5, 0, 2]) | np.isnan(x[:, 0]), np.where(x[:, 1] < 0.5, 1, 2), np.where(x[:, 2] == 1, 3, 4)
    )
    second = np.where(leaf % 2, 0.5, [leaf + 0.5, leaf + 0.5, 0.5, leaf][aggregate])
    scores = np.stack([leaf * (leaf % 2), second], 1) / (2 if aggregate == 0 else 1)
    expected = [scores, np.exp(scores) / np.exp(scores).sum(1, keepdims=True), 1 / (1 + np.exp(-scores))][transform]
    model, feeds = ensemble(dtype, aggregate_function=aggregate, post_transform=transform)
    assert_same(Loaded(model).run(feeds), [expected.astype(dtype)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "node 0 of tree 0 lies on a cycle"),
        ({"nodes_falsenodeids": [3, 0, 0]}, "refers to node 3"),
        ({"nodes_falsenodeids": [-(2**63), 0, 0]}, "refers to node -9"),
        ({"nodes_nodeids": [0, 1, 1]}, "given twice"),
        ({"nodes_featureids": [-1, 0, 0]}, "cannot test feature -1"),
        ({"nodes_featureids": [0, 0]}, "do not match"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "'BRANCH' is not the mode"),
        ({"target_ids": [0, 1]}, "weight for target 1 of 1"),
        ({"target_nodeids": [1, 7]}, "refers to node 7"),
        ({"n_targets": 0}, "0 targets"),
        ({"base_values": [1.0, 2.0]}, "2 base values"),
        ({"aggregate_function": "MEDIAN"}, "must be one of"),
    ],
)
def test_invalid_trees_are_refused_at_load(change, message):
    model, _ = make_model(**regressor([("BRANCH_LT", 0, 0, 0, {0: 1}, {0: 2})], rows(1)) | change)
    with pytest.raises(InvalidGraph, match=f"TreeEnsembleRegressor.*{message}"):
        Loaded(model)


@pytest.mark.parametrize(
    "change",
    [
        {"tree_roots": [4]},
        {"nodes_truenodeids": [4, 0, 2, 4]},
        {"nodes_trueleafs": [0, 0, 1, 1]},
        {"membership_values": numpy_helper.from_array(np.float32([1, np.nan]))},
        {"post_transform": 5},
    ],
)
def test_invalid_tree_ensemble(change):
    with pytest.raises(
        InvalidGraph, match=r"its roots must|on a cycle|no set of members|no aggregate_function|refers to node 4"
    ):
        Loaded(ensemble(**change)[0])


def test_any_flag_but_zero_marks_a_leaf():
    model, feeds = ensemble()
    expected = Loaded(model).run(feeds)
    for attribute in model.graph.node[0].attribute:
        if attribute.name.endswith("leafs"):
            attribute.ints[:] = [-2 * flag for flag in attribute.ints]
    np.testing.assert_array_equal(Loaded(model).run(feeds), expected)


def test_rows_must_have_the_features():
    with pytest.raises(InvalidArgument, match="read 5 features, but a row has 4"):
        run(**regressor([("BRANCH_LT", 4, 0, 0, {0: 1}, {0: 2})], rows(1)))
