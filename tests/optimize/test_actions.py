"""What each action builds, and where it must not fire. That answers are kept is tested with the selectors."""

import numpy as np
import pytest
from tests.optimize.sketch import Sketch, operators

from ortlet.base.dtype import FLOAT_MAX, DType
from ortlet.errors import InvalidGraph
from ortlet.graph.ir import MICROSOFT, Record, Selection
from ortlet.graph.types import TensorType
from ortlet.optimize import actions

f32 = np.float32
OPTIMIZER_OF = {
    "ConvAct": "ConvActivationFusion",
    "ConvAddRelu": "ConvActivationFusion",
    "FuseBias": "MatMulNBitsFusion",
}


def apply(sketch, action, target, inputs=(), outputs=(), redundant=None):
    """The node that the action makes, or None if it declines."""
    optimizer = OPTIMIZER_OF.get(action, "QDQSelectorActionTransformer")
    last = outputs[-1] if outputs else target
    sketch.output(last)
    record = Record(optimizer, action, Selection(target, tuple(inputs), tuple(outputs), redundant))
    return last.outputs[0].producer if actions.apply(record, sketch.graph) else None


@pytest.fixture
def sketch():
    return Sketch()


@pytest.mark.parametrize(
    ("op", "operands", "keywords", "parameters"),
    [
        ("Relu", [], {}, None),
        ("LeakyRelu", [], {}, (0.01,)),
        ("HardSigmoid", [], {"alpha": 0.25}, (0.25, 0.5)),
        ("Clip", [None, f32(6)], {}, (-FLOAT_MAX, 6)),
        ("Clip", [], {"version": 6, "min": -1.0}, (-1, FLOAT_MAX)),
    ],
)
def test_an_activation_becomes_attributes(sketch, op, operands, keywords, parameters):
    conv = sketch.node("Conv", sketch.input(), sketch.input(), group=2)
    fused = apply(sketch, "ConvAct", conv, outputs=[sketch.node(op, conv, *operands, **keywords)])
    assert fused.is_op("FusedConv", domain=MICROSOFT)
    assert fused.attributes.pop("activation_params", None) == parameters
    assert fused.attributes == {"group": 2, "activation": op}


def test_only_float32_convolutions_are_fused(sketch):
    conv = sketch.node("Conv", sketch.input(DType.DOUBLE), sketch.input(DType.DOUBLE))
    assert apply(sketch, "ConvAct", conv, outputs=[sketch.node("Relu", conv)]) is None


def test_a_bound_that_the_caller_can_override_is_no_constant(sketch):
    conv, bound = sketch.node("Conv", sketch.input(), sketch.input()), sketch.constant(f32(0))
    sketch.graph.add_input(bound)
    with pytest.raises(InvalidGraph, match="is not a constant scalar"):
        apply(sketch, "ConvAct", conv, outputs=[sketch.node("Clip", conv, bound)])


@pytest.mark.parametrize(("shape", "fires"), [((1, 2, 3, 3), True), ((5, 2, 3, 3), False), (None, False)])
def test_a_residual_must_have_the_shape_of_the_convolution(sketch, shape, fires):
    conv, residual = sketch.node("Conv", sketch.input(), sketch.input()), sketch.input(shape=shape)
    conv.outputs[0].type = TensorType(DType.FLOAT, (1, 2, 3, 3))
    add = sketch.node("Add", residual, conv)
    fused = apply(sketch, "ConvAddRelu", conv, outputs=[add, sketch.node("Relu", add)])
    assert (fused and fused.inputs[2:]) == ([None, residual] if fires else None)


def around(sketch, action, op, *, dq=(), q=(), dtype=DType.UINT8, **attributes):
    source = sketch.dq(sketch.input(dtype), *dq)
    target = sketch.node(op, source, **attributes)
    return apply(sketch, action, target, [source], [sketch.q(target, *q)])


@pytest.mark.parametrize("q", [(0.02,), (0.5, np.uint8(1)), (0.5, np.int8(0))])
def test_a_pair_that_requantizes_cannot_be_dropped(sketch, q):
    with pytest.raises(InvalidGraph, match="different parameters"):
        around(sketch, "drop", "Transpose", q=q)


@pytest.mark.parametrize(
    ("op", "keywords", "fires"),
    [
        ("MaxPool", {}, True),
        ("MaxPool", {"dq": (-0.5,), "q": (-0.5,)}, False),
        ("MaxPool", {"version": 11}, False),
        ("Resize", {}, True),
        ("Resize", {"mode": "linear"}, False),
        ("Resize", {"coordinate_transformation_mode": "tf_crop_and_resize"}, False),
        ("Reshape", {"dtype": DType.INT32}, False),
        ("Transpose", {"dq": ([0.5, 1],), "q": ([0.5, 1], np.uint8([0, 0]))}, False),
    ],
)
def test_a_pair_is_dropped_only_where_that_is_exact(sketch, op, keywords, fires):
    assert (around(sketch, "drop", op, **keywords) is not None) == fires


def test_a_missing_zero_point_is_supplied(sketch):
    fused = around(sketch, "1DQ", "Sigmoid", dtype=DType.INT8, q=(0.5, np.int8(3)))
    zero_point = fused.inputs[2]
    assert (zero_point.tensor.dtype, zero_point.tensor.values()) == (DType.INT8, [0])
    assert zero_point.name
    assert zero_point in sketch.graph.initializers


@pytest.mark.parametrize(("version", "axis"), [(11, 1), (13, -1)])
def test_softmax_keeps_the_meaning_of_its_version(sketch, version, axis):
    assert around(sketch, "1DQ_CPU_Softmax", "Softmax", version=version).attributes == {"axis": axis, "opset": version}


def test_a_dilated_pool_and_a_change_of_type_stay_in_floats(sketch):
    assert around(sketch, "1DQ", "AveragePool", dilations=(2, 2)) is None
    assert around(sketch, "1DQ", "Sigmoid", q=(0.5, np.int8(0))) is None


def test_a_shared_dq_stays_until_its_last_reader_goes(sketch):
    source = sketch.dq(sketch.input(DType.UINT8))
    first, second = sketch.node("Sigmoid", source), sketch.node("Add", source, source)
    apply(sketch, "1DQ", first, [source], [sketch.q(first)])
    assert source.graph is sketch.graph
    apply(sketch, "2DQ", second, [source, source], [sketch.q(second)])
    assert operators(sketch.graph) == {"QLinearSigmoid": 1, "QLinearAdd": 1}


@pytest.mark.parametrize(
    ("op", "bounds", "zero_point", "is_redundant"),
    [
        ("Relu", [], np.uint8(0), True),
        ("Relu", [], np.uint8(1), False),
        ("Clip", [f32(-1), f32(126.5)], np.uint8(2), True),
        ("Clip", [f32(-1), f32(126)], np.uint8(2), False),
        ("Clip", [f32("nan")], np.uint8(0), False),
    ],
)
def test_a_trailing_clamp_must_be_redundant(sketch, op, bounds, zero_point, is_redundant):
    source = sketch.dq(sketch.input(DType.UINT8))
    target = sketch.node("LeakyRelu", source)
    clamp = sketch.node(op, target, *bounds)
    arguments = sketch, "1DQ_CPU", target, [source], [sketch.q(clamp, 0.5, zero_point)], clamp
    if is_redundant:
        assert [apply(*arguments)] == list(sketch.graph.nodes)
    else:
        with pytest.raises(InvalidGraph, match="narrower than the quantized range"):
            apply(*arguments)


@pytest.mark.parametrize(
    ("weights", "bias", "attributes", "fires"),
    [
        ({}, {"scale": 0.25}, {}, True),
        ({}, {"scale": 0.26}, {}, False),
        ({}, {"scale": 0.25, "zero_point": np.int32(1)}, {}, False),
        ({}, {"scale": 0.25}, {"alpha": 2.0}, False),
        ({}, {"scale": 0.25}, {"beta": 2.0}, False),
        ({}, {"scale": 0.5}, {"alpha": 2.0}, True),
        ({"scale": [1, 2], "axis": -1}, {"scale": [0.5, 1], "axis": 0}, {}, True),
        ({"scale": [1, 2], "axis": 1}, {"scale": 0.5}, {}, False),
        ({"scale": [1, 2], "axis": 1}, {"scale": [0.5, 1], "axis": 0}, {"transB": 1}, False),
    ],
)
def test_a_product_needs_scales_that_factor_out_of_its_sums(sketch, weights, bias, attributes, fires):
    inputs = [
        sketch.dq(sketch.input(DType.UINT8)),
        sketch.dq(np.ones((2, 2), np.int8), **weights),
        sketch.dq(np.ones(2, np.int32), **bias),
    ]
    assert (apply(sketch, "Gemm", sketch.node("Gemm", *inputs, **attributes), inputs) is not None) == fires


def test_a_record_cannot_leave_out_the_bias(sketch):
    inputs = [sketch.dq(sketch.input(DType.UINT8)) for _ in range(2)]
    conv = sketch.node("Conv", *inputs, f32([1]))
    with pytest.raises(InvalidGraph, match="its bias is not quantized"):
        apply(sketch, "Conv", conv, [*inputs, None], [sketch.q(conv)])


@pytest.mark.parametrize(
    ("dq", "attributes", "fires"),
    [
        ({"scale": np.ones((1, 16)), "axis": 0, "block_size": 16}, {}, True),
        ({"scale": np.ones((16, 1)), "axis": 1, "block_size": 16}, {}, False),
        ({"scale": np.ones((2, 16)), "axis": 0, "block_size": 8}, {}, False),
        ({"scale": np.ones(16), "axis": 0}, {}, False),
        ({}, {"transA": 1}, False),
        ({}, {"transB": 1}, False),
        ({}, {"alpha": 2.0}, False),
    ],
)
def test_weights_stay_quantized_only_in_blocks_down_the_columns(sketch, dq, attributes, fires):
    weights = sketch.dq(np.ones((16, 16), np.int8), **dq)
    fused = apply(
        sketch, "DQMatMulToMatMulNBits", sketch.node("Gemm", sketch.input(), weights, **attributes), [weights]
    )
    assert (fused is not None) == fires
    assert not fires or fused.attributes["accuracy_level"] == 0


@pytest.mark.parametrize(("shape", "fires"), [((4,), True), ((1,), False), ((3, 4), False), (None, False)])
def test_only_a_vector_over_the_columns_is_a_bias(sketch, shape, fires):
    product = sketch.node("MatMulNBits", *(sketch.input() for _ in range(3)), version=1, domain=MICROSOFT, N=4)
    bias = sketch.input(shape=shape)
    fused = apply(sketch, "FuseBias", product, outputs=[sketch.node("Add", bias, product)])
    assert (fused and fused.inputs[3:]) == ([None, None, bias] if fires else None)
