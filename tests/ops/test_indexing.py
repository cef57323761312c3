import numpy as np
import pytest
from onnx import helper, numpy_helper
from tests.ops.harness import (
    Constant,
    Loaded,
    assert_same,
    check,
    check_model,
    floats,
    make_graph_model,
    make_model,
    on_onnxruntime,
    on_reference,
    run,
)

from ortlet.errors import InvalidArgument

TYPES = [np.float32, np.float64, np.float16, np.int64, np.uint8, np.bool_, object]


def numbered(shape, dtype=np.float32):
    x = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    return x.astype(str).astype(object) if dtype is object else x % 3 == 0 if dtype is np.bool_ else x.astype(dtype)


def indices(extent, *shape, dtype=np.int64):
    return np.random.default_rng([extent, *shape]).integers(-extent, extent, shape).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather(dtype, axis):
    x = numbered((4, 5, 6), dtype)

    def oracle(model, feeds):  # onnxruntime loses all but the first string of each slice
        return [np.take(feeds["x0"], feeds["x1"], axis)]

    for shape in [(), (1,), (2, 3), (0,), (300,)]:
        check("Gather", [x, indices(4, *shape)], axis=axis, oracle=oracle)
    check("Gather", [x, indices(4, 7, dtype=np.int32)], axis=axis, oracle=oracle)


@pytest.mark.parametrize(
    ("chosen", "is_view"),
    [
        (2, True),
        (-1, True),
        ([3], True),
        ([[0, 1], [2, 3]], True),
        ([4, 2, 0], True),
        ([-3, -2], True),
        ([1, 1, 1], True),
        ([0, 1, 3], False),
        ([-1, 0, 1], False),
        ([0, 2, 2, 3], False),
    ],
)
def test_evenly_spaced_constant_indices_are_a_view(chosen, is_view):
    model, feeds = make_model("Gather", [floats(3, 5), Constant(np.int64(chosen))], axis=1)
    assert ("Gather" not in check_model(model, feeds).steps(feeds)) == is_view


@pytest.mark.parametrize("axis", range(3))
def test_gather_from_a_view_hosts_what_follows(axis):
    nodes = [
        helper.make_node("Slice", ["x", "start", "end", "axis", "step"], ["sparse"]),
        helper.make_node("Transpose", ["sparse"], ["turned"], perm=[2, 0, 1]),
        helper.make_node("Gather", ["turned", "i"], ["picked"], axis=axis),
        helper.make_node("Relu", ["picked"], ["y"]),
    ]
    feeds = {"x": floats(30, 40, 50), "i": indices(20, 9, 40)}
    model = make_graph_model(nodes, feeds, ["y"], {"start": [0], "end": [50], "axis": [2], "step": [2]})
    loaded = Loaded(model, threads=3)
    assert_same(loaded.run(feeds), on_onnxruntime(model, feeds))
    assert "Elementwise" not in loaded.steps(feeds)


def test_new_indices_need_no_new_plan():
    model, _ = make_model("Gather", [Constant(floats(9, 4)), np.int64(0)])
    loaded = Loaded(model)
    for index in range(9):
        np.testing.assert_array_equal(loaded.run({"x1": np.int64(index)})[0], floats(9, 4)[index])
    assert loaded.executor.plan_misses == 1


@pytest.mark.parametrize("dtype", TYPES)
def test_gather_elements_and_nd(dtype):
    x = numbered((4, 5, 6), dtype)
    for axis, shape in [(0, (9, 5, 6)), (1, (3, 7, 2)), (-1, (4, 1, 300)), (1, (4, 0, 6))]:
        check("GatherElements", [x, indices(4, *shape)], axis=axis)
    for batch_dims, shape in [(0, (3,)), (0, (7, 2, 1)), (1, (4, 3, 2)), (2, (4, 5, 1)), (0, (0, 2))]:
        check("GatherND", [x, indices(4, *shape)], batch_dims=batch_dims)


@pytest.mark.parametrize("dtype", TYPES)
def test_scatter(dtype):
    x = numbered((4, 5, 6), dtype)
    places = np.random.default_rng(0).random((3, 5, 2)).argsort(1)[:, :4] - 5
    check("ScatterElements", [x, places, numbered((3, 4, 2), dtype)], axis=1)
    check("Scatter", [x, places % 5, numbered((3, 4, 2), dtype)], axis=1, opset=10)
    check("ScatterND", [x, np.int64([[0, -1], [3, 2]]), numbered((2, 6), dtype)])
    check("ScatterND", [x, np.int64([1, 2, 3]), numbered((1,), dtype).reshape(())], oracle=on_reference)
    check("ScatterND", [x, indices(4, 0, 1), numbered((0, 5, 6), dtype)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int32, np.uint8])
@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
def test_scatter_reduces_repeated_picks(dtype, reduction):
    for width in (1, 7, 16, 35):
        x, updates = numbered((3, width), dtype), numbered((8, width), dtype) % 5
        check("ScatterElements", [x, indices(3, 8, width), updates], reduction=reduction)
        check("ScatterND", [x, indices(3, 8, 1), updates], reduction=reduction)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.int64, np.uint64])
def test_scatter_mean_does_not_overflow(dtype):
    limits = (np.finfo if np.dtype(dtype).kind == "f" else np.iinfo)(dtype)
    x, updates = np.array([limits.max, limits.min, 3, 9], dtype), np.array([limits.max, limits.min, 6, 12], dtype)
    (y,) = run("ScatterElements", [x, np.int64([0, 1, 2, 2]), updates], reduction="mean", opset=29)
    np.testing.assert_array_equal(y, np.array([limits.max, limits.min, 7, 9], object).astype(dtype))


def test_scatter_mean_of_integers_rounds_down():
    (y,) = run("ScatterND", [np.int32([-1, 5]), np.int32([[0]]), np.int32([-2])], reduction="mean", opset=29)
    assert y.tolist() == [-2, 5]


@pytest.mark.parametrize(("mode", "starts"), [("linear", [0, 3]), ("circular", [4, 12]), ("linear", None)])
def test_tensor_scatter(mode, starts):
    inputs = [floats(2, 3, 5, 4), floats(2, 3, 2, 4), starts and np.int64(starts)]
    check("TensorScatter", inputs, mode=mode, opset=24, oracle=on_reference)


def test_reverse_sequence():
    check("ReverseSequence", [floats(5, 3, 2), np.int64([5, 0, 2])])
    check("ReverseSequence", [floats(3, 5), np.int64([1, 4, 5])], batch_axis=0, time_axis=1)
    check("ReverseSequence", [floats(0, 2), np.int64([0, 0])])


@pytest.mark.parametrize("shape", [(7,), (3, 4, 5), (2, 1, 700), (0, 3)])
def test_nonzero(shape):
    for x in (floats(*shape) > 0.5, np.maximum(floats(*shape), 0), np.zeros(shape, np.int64), np.ones(shape, np.uint8)):
        check("NonZero", [x])


def test_nonzero_of_a_scalar_has_no_coordinates():
    assert run("NonZero", [np.float32(2)])[0].shape == (0, 1)


def test_nonzero_of_a_shape_ends_no_segment():
    nodes = [
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("ConstantOfShape", ["shape"], ["ones"], value=numpy_helper.from_array(np.int64([1]))),
        helper.make_node("NonZero", ["ones"], ["y"]),
    ]
    feeds = {"x": floats(5000)}
    assert check_model(make_graph_model(nodes, feeds, ["y"]), feeds).executor.plan_misses == 1


def test_compress():
    check("Compress", [floats(3, 4), np.bool_([1, 0, 1])], axis=-1)
    check("Compress", [floats(3, 4), np.bool_([0, 1, 0, 0, 1])])
    check("Compress", [floats(3, 4), np.bool_([0, 0, 0])], axis=0)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_one_hot(axis):
    check("OneHot", [indices(7, 3, 4), np.int64(5), np.float32([-1, 2])], axis=axis)
    check("OneHot", [np.float32([[1, 2]]), np.float32([3]), np.float32([0, 1])], axis=axis)
    assert run("OneHot", [np.int64([[-1]]), np.int64(2), np.bool_([0, 1])], axis=axis, opset=9)[0].sum() == 0
    check("OneHot", [indices(7, 0, 4), np.int64(5), np.float32([-1, 2])], axis=axis)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_one_hot_marks_nothing_for_what_is_no_number(dtype):
    (y,) = run("OneHot", [dtype([np.nan, np.inf, -np.inf, 0]), np.int64(2), np.float32([0, 1])])
    assert y.tolist() == [[0, 0], [0, 0], [0, 0], [1, 0]]


@pytest.mark.parametrize("upper", [0, 1])
def test_trilu(upper):
    for k in (None, np.int64(1), np.int64(-2), np.int64(99)):
        for x in (floats(2, 3, 5), numbered((4, 2), np.bool_), floats(0, 3)):
            check("Trilu", [x, k], upper=upper)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Gather", [floats(3), np.int64([0, 3])], {}, "index 3 is outside an axis of size 3"),
        ("Gather", [floats(3), np.int64([-(2**63)])], {}, "is outside an axis of size 3"),
        ("Gather", [floats(3), Constant(np.int64(-4))], {}, "index -4 is outside"),
        ("Gather", [floats(3), Constant(np.int64([1, 2, 3]))], {}, "index 3 is outside"),
        ("Gather", [floats(0, 2), np.int64([0])], {}, "outside an axis of size 0"),
        ("Gather", [floats(3), floats(2)], {}, "must be int32 or int64"),
        ("GatherElements", [floats(2, 2), indices(2, 2, 3)], {}, "do not fit"),
        ("GatherElements", [floats(2, 2), np.int32([[2]])], {}, "index 2 is outside"),
        ("GatherND", [floats(2, 2), indices(2, 3)], {}, "do not fit"),
        ("GatherND", [floats(2, 2), indices(2, 3, 1)], {"batch_dims": 1}, "do not fit"),
        ("ScatterND", [floats(2), np.int64([[2]]), floats(1)], {}, "index 2 is outside"),
        ("ScatterND", [floats(0), np.int64([[0]]), floats(1)], {}, "no index is inside"),
        ("ScatterND", [floats(2), np.int64([[0]]), floats(2)], {}, "updates must be"),
        ("ScatterElements", [floats(2), np.int64([0]), floats(1)], {"reduction": "xor"}, "no reduction"),
        ("TensorScatter", [floats(1, 3, 2), floats(1, 2, 2), np.int64([2])], {"opset": 24}, "index 3 is outside"),
        ("TensorScatter", [floats(1, 3, 2), floats(1, 2, 2), np.int64([-1])], {"opset": 24}, "index -1 is outside"),
        ("ReverseSequence", [floats(3, 1), np.int64([4])], {}, "is outside"),
        ("ReverseSequence", [floats(3, 1), np.int64([-1])], {}, "is outside"),
        ("OneHot", [indices(2, 2), np.int64(-1), floats(2)], {}, "depth cannot be"),
        ("Trilu", [floats(3)], {}, "needs matrices"),
    ],
)
def test_invalid(op, inputs, attributes, message):
    with pytest.raises(InvalidArgument, match=message):
        run(op, inputs, **attributes)


def test_gather_of_whole_pixels():
    check("Gather", [floats(2, 9, 3), indices(9, 400)], axis=1)
