import itertools

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e5m2
from onnx import helper
from tests.ops.harness import Constant, assert_same, check, check_model, floats, make_graph_model, on_reference, run

from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.powers import CHEAP_POWERS

FLOATS = [np.float32, np.float64, np.float16, bfloat16]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
TOLERANCES = {np.float32: 1e-6, np.float64: 1e-7, np.float16: 2e-3, bfloat16: 2e-2}  # attributes are float32


def pairs(values, dtype):
    """A column and a row, which broadcast to every pair."""
    x = np.array(values, dtype)
    return x[:, None], x


def integer_pairs(dtype):
    limits = np.iinfo(dtype)
    return pairs(
        [value for value in (limits.min, -7, -2, -1, 0, 1, 2, 3, 7, 64, limits.max) if value >= limits.min], dtype
    )


def expect(op, inputs, expected, tolerance=0, **options):
    assert_same(run(op, inputs, **{"opset": 29} | options), [expected], tolerance, tolerance)


BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}
BITWISE = {"BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "BitwiseXor": np.bitwise_xor}


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap(dtype):
    a, b = integer_pairs(dtype)
    for op, function in (BINARY | BITWISE).items():
        expect(op, [a, b], function(a, b))
    for op, function in {"Abs": np.abs, "Sign": np.sign, "BitwiseNot": np.invert}.items():
        expect(op, [b], function(b))
    expect("BitShift", [a, b], a << b, direction="LEFT")
    expect("BitShift", [a, b], a >> b, direction="RIGHT")
    expect("Where", [a > b, a, b], np.maximum(a, b))
    expect("Clip", [b, dtype(1), dtype(7)], np.clip(b, 1, 7))
    expect("PRelu", [b, dtype(3)], np.where(b < 0, b * dtype(3), b))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division(dtype):
    a, b = integer_pairs(dtype)
    b = b[b != 0]
    with np.errstate(all="ignore"):
        expect("Div", [a, b], (a - np.fmod(a, b)) // b)
        expect("Mod", [a, b], a % b)
        expect("Mod", [a, b], np.fmod(a, b), fmod=1)


@pytest.mark.parametrize("op", ["Div", "Mod"])
@pytest.mark.parametrize("divisor", [np.int32([1, 0]), Constant(np.int32([1, 0])), Constant(np.int32(0))])
def test_integer_division_by_zero(op, divisor):
    with pytest.raises(InvalidArgument, match="divided by zero"):
        run(op, [np.int32([4, 5]), divisor])
    assert run(op, [np.zeros((0, 2), np.int32), divisor])[0].shape == (0, 2)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_at_their_special_values(dtype):
    a, b = pairs([-np.inf, -7.5, -2, -0.0, 0, 0.75, 2, np.inf, np.nan], dtype)
    with np.errstate(all="ignore"):
        for op, function in (BINARY | {"Div": np.divide, "Pow": np.power}).items():
            expect(op, [a, b], function(a, b), TOLERANCES[dtype])
        wide = a.astype(float), b.astype(float)
        expect("Mod", [a, b], np.mod(*wide).astype(dtype))
        expect("Mod", [a, b], np.fmod(*wide).astype(dtype), fmod=1)


@pytest.mark.parametrize("dtype", [*FLOATS, float8_e5m2])
def test_classes_of_float(dtype):
    x = np.array([-np.inf, -57344, 0, np.inf, np.nan], dtype)
    expect("IsNaN", [x], np.bool_([0, 0, 0, 0, 1]))
    for negative, positive in itertools.product([0, 1], repeat=2):
        expect(
            "IsInf", [x], np.bool_([negative, 0, 0, positive, 0]), detect_negative=negative, detect_positive=positive
        )


def test_logic():
    a, b = pairs([0, 1] * 35, bool)
    for op, expected in {"And": a & b, "Or": a | b, "Xor": a ^ b, "Equal": a == b}.items():
        expect(op, [a, b], expected)
    expect("Not", [b], ~b)
    expect("Where", [a, b, ~b], a == b)


def test_strings():
    a, b = pairs(["", "a", "é", "a"], object)
    check("Equal", [a, b])
    check("Where", [np.eye(4, dtype=bool), a, b[::-1]])


@pytest.mark.parametrize("exponent", [1, 2, 3, 4, -1, 0.5, -0.5, 0.75, 0, 1.3])
@pytest.mark.parametrize("shape", [(), (1, 1, 1)])
def test_constant_powers(exponent, shape):
    check("Pow", [floats(3, 19), Constant(np.full(shape, exponent, np.float32))], atol=0)


def test_powers_of_mixed_types():
    expect("Pow", [np.int64([3, -3, 2, -1, 1]), np.int32([39, 3, -1, -3, -2])], np.int64([3**39, -27, 0, -1, 1]))
    expect("Pow", [np.int32([4, 10]), np.float32([0.5, 2])], np.int32([2, 100]))
    expect("Pow", [np.float32([-1, 2]), np.int64([2**24 + 1, -2])], np.float32([-1, 0.25]))


@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Min"])
@pytest.mark.parametrize("count", [1, 3, 40])
def test_any_number_of_operands(op, count):
    check(op, [floats(*(3, 5)[i % 3 :], seed=i) for i in range(count)])


def test_a_mean_of_float16_does_not_overflow_on_the_way():
    expect("Mean", [np.float16([60000])] * 3, np.float16([60000]))


ACTIVATIONS = [
    ("Celu", {"alpha": 1.5}),
    ("Elu", {"alpha": 0.5}),
    ("Gelu", {}),
    ("Gelu", {"approximate": "tanh"}),
    ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
    ("HardSwish", {}),
    ("LeakyRelu", {"alpha": 0.3}),
    ("Mish", {}),
    ("Relu", {}),
    ("Selu", {}),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}),
    ("Shrink", {"bias": 0.25, "lambd": 1.0}),
    ("Softplus", {}),
    ("Softsign", {}),
    ("ThresholdedRelu", {"alpha": 0.5}),
]


@pytest.mark.parametrize(("op", "attributes"), ACTIVATIONS)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 37)])
def test_activations(op, attributes, shape):
    x = (floats(*shape) * 3).astype(bfloat16).astype(np.float32)  # exact in every type
    check(op, [x], **attributes)
    (y,) = run(op, [x], **attributes)
    for dtype in FLOATS[1:]:
        expect(op, [x.astype(dtype)], y.astype(dtype), max(TOLERANCES[dtype], 1e-6), **attributes)


def test_gated_activations():
    a, b = floats(2, 9), floats(2, 9, seed=1)
    check("SwiGLU", [a, b], alpha=0.5, opset=29, oracle=on_reference)
    check("GeGLU", [a, b], approximate="tanh", opset=29, oracle=on_reference)


@pytest.mark.parametrize("slope", [(), (3, 1, 1), (5,), (2, 3, 4, 5)])
def test_prelu(slope):
    check("PRelu", [floats(2, 3, 4, 5), floats(*slope, seed=1)])


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [("Gelu", 1, {}), ("BiasGelu", 2, {}), ("FastGelu", 1, {}), ("FastGelu", 2, {}), ("QuickGelu", 1, {"alpha": 1.0})],
)
def test_onnxruntimes_gelus(op, operands, attributes):
    check(op, [floats(2, 3, 21), floats(21)][:operands], domain="com.microsoft", **attributes)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("Elu", 1),
        ("HardSigmoid", 2),
        ("LeakyRelu", 1),
        ("ParametricSoftplus", 2),
        ("Relu", 0),
        ("ScaledTanh", 2),
        ("Sigmoid", 0),
        ("Softplus", 0),
        ("Softsign", 0),
        ("Tanh", 0),
        ("ThresholdedRelu", 1),
    ],
)
def test_named_activations(name, count):
    parameters = dict([("activation_alpha", 0.3), ("activation_beta", 0.6)][:count])
    check("FusedGemm", [floats(4, 5), floats(5, 6)], domain="com.microsoft", activation=name, **parameters)


def test_a_comparison_and_its_cast_are_one_step():
    nodes = [helper.make_node("Equal", ["x", "codes"], ["same"]), helper.make_node("Cast", ["same"], ["y"], to=1)]
    feeds = {"x": np.arange(300, dtype=np.int32).reshape(-1, 1)}
    model = make_graph_model(nodes, feeds, ["y"], {"codes": np.arange(257, dtype=np.int32)})
    assert check_model(model, feeds).steps(feeds) == ["Elementwise"]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Add", [floats(2), floats(3)], {}, "do not broadcast"),
        ("Less", [floats(2), np.int32([1, 2])], {}, "cannot combine"),
        ("Gelu", [floats(2)], {"approximate": "sigmoid"}, "none or tanh"),
        ("SwiGLU", [floats(2), floats(1)], {}, "the gate has shape"),
        ("Mod", [floats(2), floats(2)], {"fmod": 2}, "0 or 1"),
        ("BitShift", [np.uint8([1]), np.uint8([1])], {"direction": "UP"}, "LEFT or RIGHT"),
    ],
)
def test_invalid(op, inputs, attributes, message):
    with pytest.raises(InvalidArgument, match=message):
        run(op, inputs, opset=29, **attributes)


def test_a_function_of_the_wrong_type():
    with pytest.raises(Unsupported, match="no sin of int32"):
        run("Sin", [np.int32([1])])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("stored", [Constant, np.asarray])
def test_a_missing_bound_of_clip_is_the_largest_number(dtype, stored):
    x, bound = np.array([-np.inf, -1, 1, np.inf], dtype), stored(dtype(0))
    for bounds in ([], [bound], [None, bound]):
        check("Clip", [x, *bounds])
    check("Clip", [x.astype(np.float32)], min=0.0, opset=10)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("exponent", CHEAP_POWERS)
def test_cheap_powers_of_infinities_and_zeros(exponent, dtype):
    x = np.array([-np.inf, np.inf, -0.0, 0.0, np.nan, -16, 1 / 16], dtype)
    (y,) = run("Pow", [x, Constant(dtype(exponent))])
    with np.errstate(all="ignore"):
        expected = np.array([np.float64(base) ** np.float64(exponent) for base in x]).astype(dtype)
    assert list(map(repr, y)) == list(map(repr, expected))
