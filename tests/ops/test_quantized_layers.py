"""Each of these means its float operator, between DequantizeLinear and QuantizeLinear."""

import numpy as np
import pytest
from onnx import helper
from tests.ops.harness import Constant, Loaded, floats, make_graph_model, make_model, on_onnxruntime, run
from tests.ops.quantized import BYTES, MICROSOFT, assert_identical, dequantized, integers, quantized, scales

from ortlet.errors import InvalidArgument

pytestmark = pytest.mark.parametrize("dtype", BYTES)


def parameters(dtype, scale, zero):
    return np.float32(scale), dtype(zero)


def in_floats(op, x, **options):
    return on_onnxruntime(*make_model(op, [x], **options))[0]


def assert_rounded(results, x, scale, zero):
    """For functions whose last bit may differ from the oracle's, and so decide a near tie the other way."""
    (y,) = results
    assert (y.dtype, y.shape) == (zero.dtype, x.shape)
    assert ((quantized(x - scale / 1000, scale, zero) <= y) & (y <= quantized(x + scale / 1000, scale, zero))).all()


@pytest.mark.parametrize(("op", "function"), [("QLinearAdd", np.add), ("QLinearMul", np.multiply)])
@pytest.mark.parametrize(("a_shape", "b_shape"), [((3, 67), (3, 67)), ((2, 5, 1), (7,)), ((9,), ()), ((0, 3), (3,))])
def test_binary(dtype, op, function, a_shape, b_shape):
    a = integers(dtype, *a_shape), *parameters(dtype, 0.02, 90)
    b = integers(dtype, *b_shape, seed=1), *parameters(dtype, 0.013, 3)
    output = parameters(dtype, 0.04, 40)
    expected = quantized(function(dequantized(*a), dequantized(*b)), *output)
    assert_identical(run(op, [*a, *b, *output], **MICROSOFT), expected)
    assert_identical(run(op, [a[0], *map(Constant, [*a[1:], *b, *output])], **MICROSOFT), expected)


@pytest.mark.parametrize(
    ("op", "attributes"), [("Sigmoid", {}), ("LeakyRelu", {"alpha": 0.2}), ("Softmax", {"axis": 1})]
)
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("batch", [0, 300])
@pytest.mark.parametrize("scale", [0.05, -0.05])
def test_unary(dtype, op, attributes, opset, batch, scale):
    x, output = (integers(dtype, batch, 4, 5), *parameters(dtype, scale, 20)), parameters(dtype, 1 / 200, 5)
    expected = in_floats(op, dequantized(*x), opset=opset, **attributes)
    if op == "Softmax":
        attributes = {**attributes, "opset": opset}
    model, feeds = make_model(f"QLinear{op}", [*x, *output], **MICROSOFT)
    model.graph.node[0].attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
    assert_rounded(Loaded(model).run(feeds), expected, *output)


@pytest.mark.parametrize("length", [1, 3, 4, 63, 64, 65, 70, 3001])
@pytest.mark.parametrize("scale", [0.002, 0.05, 3.0])
def test_softmax_of_rows_of_any_length(dtype, length, scale):
    x, output = (integers(dtype, 3, length), *parameters(dtype, scale, 20)), parameters(dtype, 0.02 / length, 0)
    model, feeds = make_model("QLinearSoftmax", [*x, *output], **MICROSOFT)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", 13))
    assert_rounded(Loaded(model).run(feeds), in_floats("Softmax", dequantized(*x), opset=13), *output)


@pytest.mark.parametrize("also_wanted", [[], ["first"]])
def test_a_residual_block_gives_what_its_nodes_give_one_by_one(dtype, also_wanted):
    """Steps write bytes in the sign that the next one reads, unless something else wants them as they are."""
    x, w, unit = integers(dtype, 1, 8, 5, 5), integers(np.int8, 8, 8, 1, 1), parameters(dtype, 0.1, 9)
    constants = dict(zip(["s", "z", "w", "ws", "wz"], [*unit, w, *parameters(np.int8, 0.005, 0)]))
    nodes = [
        helper.make_node("QLinearConv", [source, *constants, "s", "z"], [target])
        for source, target in [("x", "first"), ("first", "second"), ("second", "third")]
    ]
    nodes.append(helper.make_node("QLinearAdd", ["second", "s", "z", "third", "s", "z", "s", "z"], ["y"], **MICROSOFT))
    values = [x]
    for _ in range(3):
        values += run("QLinearConv", [values[-1], *constants.values(), *unit])
    loaded = Loaded(make_graph_model(nodes, {"x": x}, ["y", *also_wanted], constants))
    y, *others = loaded.run({"x": x})
    assert_identical([y], quantized(dequantized(values[2], *unit) + dequantized(values[3], *unit), *unit))
    assert all((other == values[1]).all() for other in others)
    assert loaded.steps({"x": x}).count("Elementwise") <= 1  # for the input's sign


def test_zero_points_may_be_left_out(dtype):
    x, scale = integers(dtype, 30), np.float32(0.01)
    for op, operands in [("QLinearSigmoid", 1), ("QLinearAdd", 2)]:
        (expected,) = run(op, [x, scale, dtype(0)] * operands + [scale, dtype(0)], **MICROSOFT)
        assert_identical(run(op, [x, scale, None] * operands + [scale], **MICROSOFT), expected)


@pytest.mark.parametrize("rows", [0, 4])
def test_where_and_concat(dtype, rows):
    output = parameters(dtype, 0.02, 90)
    a, b = (integers(dtype, rows, 9), *output), (integers(dtype, rows, 1), *parameters(dtype, 0.013, 3))
    condition, rescaled = floats(9) > 0, quantized(dequantized(*b), *output)
    inputs = [a[0], *map(Constant, a[1:]), *b]
    assert_identical(
        run("QLinearWhere", [condition, *inputs, *output], **MICROSOFT), np.where(condition, a[0], rescaled)
    )
    y = run("QLinearConcat", [*map(Constant, output), *inputs], axis=-1, **MICROSOFT)
    assert_identical(y, np.hstack([a[0], rescaled]))


@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize("batch", [0, 2])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("GlobalAveragePool", {}),
        ("AveragePool", {"kernel_shape": [3, 2], "pads": [1, 1, 1, 0], "strides": [2, 1]}),
        ("AveragePool", {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "count_include_pad": 1}),
    ],
)
def test_average_pools(dtype, channels_last, batch, op, attributes):
    x, x_parameters, output = integers(dtype, 2, 19, 7, 6), parameters(dtype, 0.05, 20), parameters(dtype, 0.03, 5)
    x, expected = x[:batch], in_floats(op, dequantized(x, *x_parameters), **attributes)[:batch]
    if channels_last:
        x, expected = np.moveaxis(x, 1, -1), np.moveaxis(expected, 1, -1)
    y = run(f"QLinear{op}", [x, *x_parameters, *output], channels_last=channels_last, **attributes, **MICROSOFT)
    assert_rounded(y, expected, *output)


@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((2, 9, 8, 70), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ((1, 9, 8, 3), {"kernel_shape": [2, 3], "strides": [2, 2], "dilations": [2, 1], "ceil_mode": 1}),
        ((1, 11, 16), {"kernel_shape": [4], "auto_pad": "SAME_UPPER"}),
        ((1, 4, 4, 4, 5), {"kernel_shape": [2, 2, 2]}),
        ((0, 4, 4, 5), {"kernel_shape": [2, 2]}),
    ],
)
def test_max_pool(dtype, shape, attributes):
    x = integers(dtype, *shape)
    expected = in_floats("MaxPool", np.moveaxis(x, -1, 1).astype(np.float32), **attributes).astype(dtype)
    assert_identical(run("NhwcMaxPool", [x], **attributes, **MICROSOFT), np.moveaxis(expected, 1, -1))


def test_invalid(dtype):
    x, unit = integers(dtype, 2, 3), parameters(dtype, 1, 0)
    for op, inputs, attributes, message in [
        ("QLinearAdd", [x, *unit, x.T, *unit, *unit], {}, "do not broadcast"),
        ("QLinearMul", [x, scales(1, 3), None, x, *unit, *unit], {}, "single number"),
        ("QLinearSigmoid", [floats(3), unit[0], None, unit[0]], {}, "takes int8 or uint8"),
        ("QLinearLeakyRelu", [x, unit[0], np.int32(0), *unit], {}, "does not go with"),
        ("QLinearWhere", [floats(2) > 0, x, *unit, x, *unit, *unit], {}, "do not broadcast"),
        ("QLinearConcat", [*unit, x, unit[0]], {"axis": 0}, "must come with"),
        ("QLinearGlobalAveragePool", [x, *unit, *unit], {}, "not a batch of images"),
        ("QLinearAveragePool", [x[None], *unit, *unit], {"kernel_shape": [5]}, "does not fit"),
        ("NhwcMaxPool", [floats(1, 2, 3)], {"kernel_shape": [1]}, "takes int8 or uint8"),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            run(op, inputs, **attributes, **MICROSOFT)
