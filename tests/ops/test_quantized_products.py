"""Integer products are compared with integer arithmetic, since onnxruntime's saturate on some processors."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from tests.ops.harness import Constant, Loaded, assert_same, floats, make_graph_model, make_model, on_reference, run
from tests.ops.quantized import (
    BYTE_PAIRS,
    BYTES,
    MICROSOFT,
    assert_identical,
    centred,
    dynamically_quantized,
    integers,
    middle,
    requantized,
    scales,
)

from ortlet.errors import InvalidArgument
from ortlet.lowering.products.integers import integer_kernels


def constants(*arrays):
    return [Constant(array) for array in arrays]


@pytest.mark.parametrize(("a_type", "b_type"), BYTE_PAIRS)
def test_every_edge_of_a_tile(a_type, b_type):
    a_zero, b_zero, y_zero = a_type(9), middle(b_type), a_type(100)
    sizes = zip([1, 2, 3, 5, 7, 13, 250, 9, 15], [1, 3, 4, 7, 8, 9, 33, 64, 300], [1, 7, 16, 17, 33, 48, 63, 64, 150])
    for rows, depth, columns in sizes:
        a, b = integers(a_type, rows, depth), integers(b_type, depth, columns, seed=1)
        sums = centred(a, a_zero) @ centred(b, b_zero)
        assert_identical(run("MatMulInteger", [a, Constant(b), a_zero, Constant(b_zero)]), sums.astype(np.int32))
        a_scale, b_scale, y_scale = np.float32(0.02), scales(0.01, columns), np.float32(0.03 * depth**0.5)
        y = run("QLinearMatMul", [a, *constants(a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero)])
        assert_identical(y, requantized(sums, a_scale, b_scale, y_scale, y_zero))


@pytest.mark.parametrize("a_value", [np.uint8(255), np.uint8(0), np.int8(-128), np.int8(127)])
@pytest.mark.parametrize("pair", [(127, 127), (-128, -128), (-128, -127), (64, 64), (65, 64), (-64, -65), (-128, 0)])
def test_extreme_pairs_do_not_saturate(a_value, pair):
    a, b = np.full((5, 64), a_value), np.tile(np.int8(pair)[:, None], (32, 64))
    assert_identical(run("MatMulInteger", [a, Constant(b)]), a.astype(np.int32) @ b)


def test_floats_of_8_bits():
    a, b = np.float32([[1, 2], [3, -4]]), np.float32([[0.5, 1], [2, 1]])
    half, zero = np.float32(0.5), ml_dtypes.float8_e4m3fn(0)
    y = run("QLinearMatMul", [a.astype(zero.dtype), half, zero, b.astype(zero.dtype), half, zero, half, zero])
    assert_identical(y, (a @ b / 2).astype(zero.dtype))


def test_the_product_that_onnxruntime_halves():
    a, b, scale = np.full((1, 64), 255, np.uint8), np.full((64, 1), 127, np.int8), np.float32(0.01)
    y = run("QLinearMatMul", [a, *constants(scale, np.uint8(0), b, scale, np.int8(0), np.float32(1), np.uint8(0))])
    assert_identical(y, np.uint8([[207]]))


@pytest.mark.parametrize(("a_type", "b_type"), BYTE_PAIRS)
@pytest.mark.parametrize(
    ("a_shape", "b_shape", "row_shape", "column_shape"),
    [
        ((5, 9), (9, 20), (), ()),
        ((5, 9), (9, 20), (5,), (20,)),
        ((2, 5, 8), (8, 3), (2, 5, 1), (1,)),
        ((2, 1, 5, 9), (3, 9, 4), (1,), (3, 1, 4)),
        ((5, 9), (2, 9, 4), (), (4,)),
        ((9,), (2, 9, 4), (), ()),
        ((2, 5, 9), (9,), (2, 5, 1), ()),
        ((9,), (9,), (), ()),
        ((0, 9), (9, 4), (), ()),
        ((3, 0), (0, 4), (), (4,)),
    ],
)
def test_shapes_with_parameters_known_only_at_run_time(a_type, b_type, a_shape, b_shape, row_shape, column_shape):
    a, b = integers(a_type, *a_shape), integers(b_type, *b_shape, seed=1)
    a_zero, b_zero = integers(a_type, *row_shape, seed=2), integers(b_type, *column_shape, seed=3)
    a_scale, b_scale, y_scale, y_zero = scales(0.02, *row_shape), scales(0.01, *column_shape), scales(0.2), b_type(60)
    by_row = (-1, 1) if row_shape == (5,) else row_shape
    sums = centred(a, a_zero.reshape(by_row)) @ centred(b, b_zero)
    assert_identical(run("MatMulInteger", [a, b, a_zero, b_zero]), sums.astype(np.int32))
    row_scale = a_scale[..., 0] if b.ndim == 1 and row_shape else a_scale.reshape(by_row)
    y = run("QLinearMatMul", [a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero])
    assert_identical(y, requantized(sums, row_scale, b_scale, y_scale, y_zero))


@pytest.mark.parametrize("bias_shape", [None, (20,), (), (5, 20), (5, 1)])
@pytest.mark.parametrize("transposed", [0, 1])
def test_qgemm(bias_shape, transposed):
    a, b, b_scale = integers(np.uint8, 5, 12), integers(np.int8, 12, 20), scales(0.01, 20)
    bias = None if bias_shape is None else integers(np.int16, *bias_shape).astype(np.int32)
    sums = centred(a, 120) @ centred(b, 0) + (0 if bias is None else bias)
    a, b = (a.T, b.T) if transposed else (a, b)
    inputs = [a, *constants(np.float32(0.02), np.uint8(120), b, b_scale, np.zeros(20, np.int8)), bias]
    options = {"alpha": 0.5, "transA": transposed, "transB": transposed, **MICROSOFT}
    assert_identical(run("QGemm", inputs, **options), sums.astype(np.float32) * (np.float32(0.01) * b_scale))
    output = np.float32(0.04), np.uint8(131)
    assert_identical(run("QGemm", [*inputs, *output], **options), requantized(sums, np.float32(0.01), b_scale, *output))
    divided = sums.astype(np.float32) * (np.float32(0.01) * b_scale / output[0])
    assert_identical(run("QGemm", [*inputs, output[0]], **options), divided)
    rounded = requantized(sums, np.float32(0.01), b_scale, np.float32(1), output[1])
    assert_identical(run("QGemm", [*inputs, None, output[1]], **options), rounded)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("columns", [(), (20,)])
def test_float_results(dtype, columns):
    a, a_scale, a_zero, bias = integers(np.uint8, 2, 5, 24), np.float32(0.02), np.uint8(7), floats(20)
    b, b_scale, b_zero = integers(dtype, 24, 20), scales(0.01, *columns), integers(dtype, *columns)

    def product(a, a_scale, a_zero, b_zero):
        return (centred(a, a_zero) @ centred(b, b_zero)).astype(np.float32) * (a_scale * b_scale)

    inputs = [a, Constant(b), a_scale, Constant(b_scale), a_zero, *constants(b_zero, bias)]
    assert_same(run("MatMulIntegerToFloat", inputs, **MICROSOFT), [product(a, a_scale, a_zero, b_zero) + bias])
    assert_same(run("MatMulIntegerToFloat", inputs[:4], **MICROSOFT), [product(a, a_scale, 0, 0)])
    y = run("DynamicQuantizeMatMul", [floats(2, 5, 24), *constants(b, b_scale, b_zero, bias)], **MICROSOFT)
    assert_same(y, [product(*dynamically_quantized(floats(2, 5, 24)), b_zero) + bias])


def test_scale_and_bias_join_the_product():
    nodes = [
        helper.make_node("MatMulInteger", ["a", "b"], ["sums"]),
        helper.make_node("Cast", ["sums"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["floats", "scale"], ["scaled"]),
        helper.make_node("Add", ["scaled", "bias"], ["y"]),
    ]
    feeds, b = {"a": integers(np.uint8, 9, 16), "scale": np.float32(0.1)}, integers(np.int8, 16, 70)
    loaded = Loaded(make_graph_model(nodes, feeds, ["y"], {"b": b, "bias": floats(70)}))
    assert loaded.steps(feeds)[-1] == "IntegerGemm"
    assert_identical(loaded.run(feeds), (centred(feeds["a"], 0) @ b).astype(np.float32) * feeds["scale"] + floats(70))


CONVOLUTIONS = [
    ((1, 3, 17, 15), (20, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    ((2, 16, 6, 5), (33, 16, 3, 3), {"pads": [1, 0, 1, 2]}),
    ((1, 24, 5, 5), (8, 24, 1, 1), {"strides": [2, 2]}),
    ((1, 5, 4, 4), (7, 5, 1, 1), {}),
    ((1, 6, 9, 9), (4, 3, 2, 3), {"group": 2, "dilations": [2, 2]}),
    ((1, 3, 6, 6), (6, 1, 3, 3), {"group": 3, "auto_pad": "SAME_UPPER"}),
    ((2, 1, 20), (5, 1, 5), {"strides": [3]}),
    ((1, 2, 4, 4, 4), (3, 2, 2, 2, 2), {"pads": [1, 0, 0, 0, 1, 0]}),
    ((1, 4, 1, 1), (4, 4, 1, 1), {}),
    ((0, 4, 5, 5), (4, 4, 3, 3), {}),
    # Winograd's, where there is no dot product
    ((2, 32, 13, 10), (40, 32, 3, 3), {"pads": [1, 1, 1, 1]}),
    ((1, 250, 10, 9), (31, 250, 3, 3), {"pads": [2, 0, 0, 1]}),
    # Depthwise
    ((2, 70, 5, 40), (70, 1, 3, 3), {"group": 70, "pads": [1, 1, 1, 1]}),
    ((1, 64, 7, 37), (64, 1, 3, 3), {"group": 64, "pads": [0, 0, 1, 1], "strides": [2, 2]}),
    ((1, 3, 9, 20), (3, 1, 5, 5), {"group": 3, "pads": [2, 2, 2, 2]}),
    ((1, 17, 9, 9), (17, 1, 3, 3), {"group": 17, "pads": [7, 7, 7, 7], "dilations": [2, 3]}),
    ((1, 9, 50), (9, 1, 4), {"group": 9, "strides": [3]}),
    ((1, 5, 4, 50), (5, 1, 2, 3), {"group": 5, "dilations": [1, 20]}),
    ((1, 2, 18, 18), (2, 1, 17, 17), {"group": 2}),
    # Thin groups, in floats
    ((2, 10, 3, 6, 5), (10, 1, 3, 3, 3), {"group": 10, "pads": [1] * 6, "strides": [1, 2, 2]}),
    ((1, 9, 6, 3, 3), (9, 1, 5, 1, 1), {"group": 9, "pads": [2, 0, 0] * 2}),
    ((1, 18, 7, 9), (18, 2, 3, 3), {"group": 9, "pads": [1, 1, 1, 1]}),
    # Groups side by side, of one panel and of several
    ((1, 20, 30, 9), (15, 4, 3, 3), {"group": 5, "pads": [1, 1, 1, 1]}),
    ((1, 8, 4, 5), (140, 4, 1, 3), {"group": 2}),
    # Tap by tap
    ((2, 301, 7, 6), (5, 301, 3, 3), {"dilations": [5, 8], "pads": [5, 8, 5, 8]}),
    ((1, 600, 11), (3, 600, 3), {"dilations": [9], "pads": [9, 9], "strides": [2]}),
]


def convolved(x, x_zero, w, w_zero, attributes):
    """Doubles hold these sums exactly."""
    inputs = [centred(x, x_zero), centred(w, w_zero.reshape(-1, *[1] * (w.ndim - 1)))]
    if len(x) == 0:
        return np.zeros((0, len(w), 3, 3), np.int32)
    return on_reference(*make_model("Conv", [v.astype(np.float64) for v in inputs], **attributes))[0].astype(np.int32)


@pytest.mark.parametrize(("x_type", "w_type"), BYTE_PAIRS)
@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS)
@pytest.mark.parametrize("symmetric", [True, False])
def test_convolutions(x_type, w_type, x_shape, w_shape, attributes, symmetric):
    x, w, x_zero, channels = integers(x_type, *x_shape), integers(w_type, *w_shape), x_type(77), w_shape[0]
    w_zero = np.full(channels, middle(w_type)) if symmetric else integers(w_type, channels)
    sums = convolved(x, x_zero, w, w_zero, attributes)
    assert_identical(run("ConvInteger", [x, Constant(w), x_zero, Constant(w_zero)], **attributes), sums)

    bias, w_scale = integers(np.int16, channels).astype(np.int32), scales(0.01, channels)
    x_scale, y_scale, y_zero = np.float32(0.02), np.float32(0.04 * w[0].size ** 0.5), x_type(90)
    by_channel = (channels, *[1] * (x.ndim - 2))
    expected = requantized(sums + bias.reshape(by_channel), x_scale, w_scale.reshape(by_channel), y_scale, y_zero)
    parameters = [x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias]
    assert_identical(run("QLinearConv", [x, *constants(*parameters)], **attributes), expected)
    parameters[4] = Constant(w_zero)  # the rest are known only at run time
    y = run("QLinearConv", [np.moveaxis(x, 1, -1), *parameters], channels_last=1, **attributes, **MICROSOFT)
    assert_identical(y, np.moveaxis(expected, 1, -1))


@pytest.mark.parametrize(
    ("channels", "w_shape", "attributes", "products"),
    [
        (16, (16, 1, 3, 3, 3), {"group": 16}, 0),
        (16, (32, 1, 3, 3), {"group": 16}, 0),
        (16, (16, 2, 3, 3), {"group": 8}, 0),
        (16, (16, 4, 3, 3), {"group": 4}, 1),
        (16, (16, 1, 7, 7, 7), {"group": 16}, 1),  # float32 would round such sums
        (512, (8, 512, 3, 3), {"dilations": [6, 6], "pads": [6] * 4}, 9),
        (512, (8, 512, 3, 3), {"dilations": [2, 2]}, 1),
        (16, (8, 16, 3, 3), {"dilations": [6, 6], "pads": [6] * 4}, 1),
    ],
)
def test_which_convolutions_are_one_integer_product(channels, w_shape, attributes, products):
    x, w = integers(np.uint8, 1, channels, *[8] * len(w_shape[2:])), integers(np.int8, *w_shape)
    model, feeds = make_model("ConvInteger", [x, Constant(w)], **attributes)
    assert Loaded(model).steps(feeds).count("IntegerGemm") == products


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("group", [1, 2, 10, 40, 80])
def test_threads_do_not_change_a_convolution(dtype, group):
    x, w = integers(dtype, 1, 80, 40, 40), integers(np.int8, 80, 80 // group, 3, 3)
    parameters = constants(np.float32(0.02), dtype(3), w, scales(0.01, 80), np.int8(0), np.float32(0.5), dtype(9))
    model, feeds = make_model("QLinearConv", [x, *parameters], group=group)
    assert_identical(Loaded(model, threads=3).run(feeds), Loaded(model).run(feeds)[0])


@pytest.mark.parametrize(
    ("side", "channels", "attributes", "suits"),
    [
        (16, 64, {}, True),
        (3, 64, {}, False),
        (16, 3, {}, False),
        (16, 64, {"strides": [1, 2]}, False),
        (16, 64, {"dilations": [2, 1]}, False),
    ],
)
def test_winograd_is_chosen_where_it_pays(side, channels, attributes, suits):
    x, w = integers(np.uint8, 1, channels, side, side), integers(np.int8, 64, channels, 3, 3)
    model, feeds = make_model("ConvInteger", [x, Constant(w)], **attributes)
    assert ("IntegerWinograd" in Loaded(model).steps(feeds)) == (suits and integer_kernels().has_winograd)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_deepest_sums_and_what_follows_them(threads):
    """Over several blocks of tiles, whose panels the threads divide."""
    x, w = np.full((1, 240, 23, 22), 255, np.uint8), np.full((70, 240, 3, 3), -128, np.int8)
    nodes = [helper.make_node("ConvInteger", ["x", "w"], ["sums"]), helper.make_node("Add", ["sums", "more"], ["y"])]
    more = integers(np.int16, 1, 70, 21, 20).astype(np.int32)
    loaded = Loaded(make_graph_model(nodes, {"x": x}, ["y"], {"w": w, "more": more}), threads)
    assert_identical(loaded.run({"x": x}), more - np.int32(255 * 128 * 9 * 240))


@pytest.mark.parametrize("dtype", BYTES)
def test_a_refitted_plan_keeps_its_signs_and_tables(dtype):
    unit = {"s": np.float32(0.1), "z": dtype(9)}
    weights = {"w": integers(np.int8, 32, 32, 3, 3), "ws": np.float32(0.0005), "wz": np.int8(0)}
    nodes = [
        helper.make_node("QLinearConv", ["x", *unit, *weights, *unit], ["a"], pads=[1] * 4),
        helper.make_node("QLinearConv", ["a", *unit, *weights, *unit], ["b"], pads=[1] * 4, strides=[2, 2]),
        helper.make_node("QLinearConv", ["b", *unit, *weights, *unit], ["c"], pads=[1] * 4, strides=[2, 2]),
        helper.make_node("QLinearLeakyRelu", ["c", *unit, *unit], ["y"], **MICROSOFT),
    ]
    model = make_graph_model(nodes, {"x": integers(dtype, 1, 32, 12, 1)}, ["y"], unit | weights)
    loaded = Loaded(model)
    for width in range(41, 90, 4):
        feeds = {"x": integers(dtype, 1, 32, 12, width)}
        assert_identical(loaded.run(feeds), Loaded(model).run(feeds)[0])


A, B, ONE = integers(np.uint8, 2, 3), integers(np.int8, 3, 4), np.float32(1)
IMAGE, FILTERS = integers(np.uint8, 1, 2, 4, 4), integers(np.uint8, 3, 2, 1, 1)
UNIT = (ONE, np.uint8(0))


@pytest.mark.parametrize(
    ("op", "inputs", "options", "message"),
    [
        ("MatMulInteger", [A, A], {}, "cannot be multiplied"),
        ("MatMulInteger", [floats(2, 3), B], {}, "takes int8 or uint8"),
        ("MatMulInteger", [A, B, integers(np.uint8, 3)], {}, "each row"),
        ("MatMulInteger", [A, B, None, integers(np.int8, 3)], {}, "each column"),
        ("QLinearMatMul", [A, *UNIT, B, *UNIT, *UNIT], {}, "does not go with"),
        ("QGemm", [IMAGE, *UNIT, A, *UNIT], MICROSOFT, "not both matrices"),
        ("MatMulIntegerToFloat", [A, B, ONE, scales(1, 3)], MICROSOFT, "cannot be broadcast"),
        ("DynamicQuantizeMatMul", [floats(2, 4), B, ONE], MICROSOFT, "cannot be multiplied"),
        ("ConvInteger", [IMAGE, FILTERS], {"group": 2}, "do not fit"),
        ("ConvInteger", [IMAGE, FILTERS, integers(np.uint8, 2)], {}, "single number"),
        ("QLinearConv", [IMAGE, *UNIT, FILTERS, scales(1, 2), np.uint8(0), *UNIT], {}, "3 output channels"),
        ("QLinearConv", [IMAGE, *UNIT, FILTERS, *UNIT, *UNIT, floats(3)], {}, "is not an int32"),
    ],
)
def test_invalid(op, inputs, options, message):
    with pytest.raises(InvalidArgument, match=message):
        run(op, inputs, **options)
