import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper
from tests.ops.harness import (
    Constant,
    Loaded,
    assert_same,
    check,
    check_model,
    floats,
    make_graph_model,
    make_model,
    run,
)

from ortlet.errors import InvalidArgument

REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
TYPES = [np.float32, np.float64, np.float16, np.int8, np.int32, np.int64, np.uint64]
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def check_transposed(op, x, order, constants=(), outputs=1, **attributes):
    """The operator meets its input in an order other than row-major."""
    stored = {f"c{i}": value for i, value in enumerate(constants)}
    results = [f"y{i}" for i in range(outputs)]
    nodes = [
        helper.make_node("Transpose", ["x"], ["t"], perm=order),
        helper.make_node(op, ["t", *stored], results, **attributes),
    ]
    check_model(make_graph_model(nodes, {"x": x}, results, stored), {"x": x}, rtol=1e-4)


SHAPES = st.lists(st.sampled_from([1, 2, 3, 5, 17]), min_size=1, max_size=4)


@quick
@given(st.sampled_from(REDUCTIONS), SHAPES, st.booleans(), st.data())
def test_any_axes_in_any_layout(name, shape, keep, data):
    order = data.draw(st.permutations(range(len(shape))))
    axes = data.draw(st.lists(st.integers(-len(shape), -1), unique=True))
    check_transposed(f"Reduce{name}", 1 + floats(*shape) / 64, order, [np.int64(axes)], keepdims=keep)


@pytest.mark.parametrize("narrow", [1, 2, 3, 4, 5, 21, 32, 33])
@pytest.mark.parametrize("long", [7, 128, 601])
@pytest.mark.parametrize("axis", [1, 2])
def test_short_rows_and_few_columns(narrow, long, axis):
    x = floats(2, long, narrow)
    x[1, -1, -1] = np.nan
    for op, function in (("ReduceSum", np.sum), ("ReduceMax", np.max)):
        assert_same(run(op, [x], axes=[axis], keepdims=0, opset=11), [function(x, axis)], atol=1e-4)


@pytest.mark.parametrize("name", ["L1", "L2", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"])
@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int32, np.int64])
def test_other_types(name, dtype):
    check(f"Reduce{name}", [np.array([[3, -4, 0], [1, 2, -7]], dtype), Constant([1])], rtol=1e-3)


@pytest.mark.parametrize(
    ("dtype", "lowest", "highest"),
    [
        (np.float32, -np.inf, np.inf),
        (np.int8, -128, 127),
        (np.uint8, 0, 255),
        (np.int64, -(2**63), 2**63 - 1),
        (bool, 0, 1),
    ],
)
def test_the_extremes_of_nothing(dtype, lowest, highest):
    assert run("ReduceMax", [np.zeros(0, dtype)])[0].tolist() == [lowest]
    assert run("ReduceMin", [np.zeros(0, dtype)])[0].tolist() == [highest]


@pytest.mark.parametrize("name", sorted({*REDUCTIONS} - {"Mean"}))
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_empty(name, axis):
    check(f"Reduce{name}", [floats(2, 0, 3), Constant([axis])])


def test_no_axes():
    x = floats(2, 3)
    assert_same(run("ReduceSumSquare", [x], noop_with_empty_axes=1), [x * x])
    check("ReduceL2", [floats()])


def test_truth_values():
    x = np.bool_([[0, 0], [0, 1], [1, 1]])
    assert_same(run("ReduceMax", [x, Constant([1])], keepdims=0), [x.any(1)])
    assert_same(run("ReduceMin", [x, Constant([1])], keepdims=0), [x.all(1)])


def test_log_sum_exp_of_extremes():
    x = np.float32([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0], [-np.inf, -1000], [np.nan, 0]])
    with np.errstate(invalid="ignore"):
        assert_same(run("ReduceLogSumExp", [x, Constant([1])], keepdims=0), [np.logaddexp.reduce(x, 1)])
        assert_same(run("LogCumSumExp", [x], axis=1, opset=29), [np.logaddexp.accumulate(x, 1)])


@pytest.mark.parametrize("p", [1, 2, 3])
def test_global_lp_pool(p):
    check("GlobalLpPool", [floats(2, 3, 4, 5)], p=p)


@quick
@given(SHAPES, st.booleans(), st.booleans(), st.data())
def test_cumulative_sums(shape, exclusive, reverse, data):
    order, axis = data.draw(st.permutations(range(len(shape)))), data.draw(st.integers(-len(shape), len(shape) - 1))
    check_transposed("CumSum", floats(*shape), order, [axis], exclusive=exclusive, reverse=reverse)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(4, 300), (0, 2), (2, 0)])
def test_cumulative_types(dtype, shape):
    x = np.abs(floats(*shape)).astype(dtype)
    assert_same(run("CumSum", [x, np.int32(0)]), [np.cumsum(x, 0, dtype)], rtol=2e-3)
    assert_same(run("CumProd", [x, np.int32([0])], opset=26), [np.cumprod(x, 0, dtype)], rtol=2e-3)


@quick
@given(st.sampled_from(["ArgMax", "ArgMin"]), SHAPES, st.booleans(), st.booleans(), st.data())
def test_positions_of_extremes(op, shape, keep, last, data):
    order, axis = data.draw(st.permutations(range(len(shape)))), data.draw(st.integers(-len(shape), len(shape) - 1))
    check_transposed(op, floats(*shape).round(), order, axis=axis, keepdims=keep, select_last_index=last)


@pytest.mark.parametrize("n", [5, 1000])
def test_nan_is_both_extremes(n):
    x = floats(3, n)
    x[0, 0] = x[1, -2:] = np.nan
    assert_same(run("ArgMax", [x], axis=1, keepdims=0), [x.argmax(1)])
    assert_same(run("ArgMin", [x], axis=1, keepdims=0), [x.argmin(1)])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("n", "k"), [(0, 0), (5, 0), (5, 5), (100, 1), (5000, 1), (5000, 70)])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k(dtype, n, k, largest):
    x = (floats(n, 3) * 20).astype(int).astype(dtype)
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    positions = np.argsort(-ranks if largest else ranks, 0, kind="stable")[:k]
    actual = run("TopK", [x, np.int64([k])], outputs=2, axis=0, largest=largest)
    assert_same(actual, [np.take_along_axis(x, positions, 0), positions])


def test_top_k_by_attribute():
    check("TopK", [floats(3, 9)], outputs=2, opset=9, k=4)


@pytest.mark.parametrize(
    ("op", "other", "outputs"), [("ReduceSum", [0], 1), ("ReduceSum", [1], 1), ("CumSum", 0, 1), ("TopK", [5], 2)]
)
def test_threads_change_nothing(op, other, outputs):
    model, feeds = make_model(op, [floats(900, 700), Constant(other)], outputs=outputs)
    assert_same(Loaded(model, 3).run(feeds), Loaded(model).run(feeds), 0, 0)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("ReduceL1", [floats(2), Constant([1])], {}, "axis 1 is outside"),
        ("GlobalLpPool", [floats(1, 2, 3)], {"p": 0}, "must be positive"),
        ("CumSum", [floats(2), Constant([0, 0])], {}, "one number"),
        ("ArgMax", [floats(0, 2)], {}, "from an axis of 0"),
        ("TopK", [floats(2), np.int64([3])], {}, "3 elements cannot be chosen"),
        ("TopK", [floats(2), np.int64([-1])], {}, "-1 elements cannot be chosen"),
    ],
)
def test_invalid(op, inputs, attributes, message):
    with pytest.raises(InvalidArgument, match=message):
        run(op, inputs, **attributes)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize(("shape", "axis"), [((300, 3), -1), ((2, 21, 5, 7), 1), ((2, 40, 33), 1), ((3, 4, 2), 1)])
def test_searches_side_by_side(op, shape, axis):
    x = np.random.default_rng(0).choice(np.float32([*range(20), -0.0, np.inf, -np.inf, np.nan]), shape)
    search = np.argmax if op == "ArgMax" else np.argmin
    for last, expected in enumerate([search(x, axis), shape[axis] - 1 - search(np.flip(x, axis), axis)]):
        model, feeds = make_model(op, [x], axis=axis, keepdims=0, select_last_index=last)
        assert "ArgMax" in check_model(model, feeds, oracle=lambda *_, y=expected: [y]).steps(feeds)
