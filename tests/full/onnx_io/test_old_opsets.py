"""Opsets before 7, which onnxruntime does not run, against what their schemas say."""

import numpy as np
import pytest
from tests.full.models import floats, model, onnxruntime_session

from ortlet import InferenceSession
from ortlet.errors import InvalidGraph, Unsupported
from ortlet_full import convert_to_bytes

f32 = np.float32
X, B = floats(2, 3, 3, 3), f32([0.25, 2, 3])
CHANNELS = B.reshape(3, 1, 1)
BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Greater": np.greater,
    "Less": np.less,
    "Equal": np.equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
}


def check(text, opset, feeds, expected, **constants):
    data = convert_to_bytes(model(text, opset, **constants))
    for session in (InferenceSession(data), onnxruntime_session(data)):
        (actual,) = session.run(None, feeds)
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dimensions", ["[n,3,h,3]", "[]"], ids=["known rank", "unknown rank"])
@pytest.mark.parametrize(("axis", "shape"), [(0, (2,)), (1, (3,)), (1, (3, 3)), (3, (3,)), (-1, (3,)), (2, (1, 1))])
@pytest.mark.parametrize("op", BINARY)
def test_the_second_operand_starts_at_the_axis(op, axis, shape, dimensions):
    kind = "bool" if op in ("And", "Or", "Xor") else "int32" if op == "Equal" else "float"
    a, b = ((np.abs(x) * 2).astype(kind.replace("float", "f4").replace("bool", "i4")) for x in (X, floats(*shape)))
    a, b = (a > 0, b > 0) if kind == "bool" else (a, b)
    expected = BINARY[op](a, b.reshape(*shape, *[1] * (4 - axis % 4 - len(shape))))
    text = f"({kind}{dimensions} a) => (y) {{ y = {op}<broadcast=1, axis={axis}>(a, b) }}"
    check(text, 1 if axis else 6, {"a": a}, expected, b=b)


@pytest.mark.parametrize(
    ("opset", "body", "expected"),
    [
        (6, "y = Add<broadcast=1>(x, b)", X + B),
        (6, "y = PRelu(x, b)", np.where(X < 0, X * CHANNELS, X)),
        (1, "y = PRelu<consumed_inputs=[0,0]>(x, channels)", np.where(X < 0, X * CHANNELS, X)),
        (6, "y = PRelu(x, two)", np.where(X < 0, X * 2, X)),
        (6, "f = Flatten(x) y = Gemm<broadcast=1>(f, w, b)", X.reshape(2, -1) @ floats(27, 3) + B),
        (3, "y = Gemm<broadcast=1>(x, w, b)", X.reshape(2, -1) @ floats(27, 3) + B),
        (6, "y = BatchNormalization<spatial=0, epsilon=0.0>(x, b, b, b, b)", (X - CHANNELS) * CHANNELS**0.5 + CHANNELS),
        (
            1,
            "y, m, v = BatchNormalization<is_test=1, epsilon=0.0>(x, b, b, b, b)",
            (X - CHANNELS) * CHANNELS**0.5 + CHANNELS,
        ),
        (1, 'y = Cast<to="INT32">(x)', X.astype(np.int32)),
        (1, "y = Clip<min=0.0>(x)", X.clip(0)),
        (1, "y = Concat(x, x)", np.concatenate([X, X], 1)),
        (6, "y = Dropout<is_test=1>(x)", X),
        (1, "y = GlobalLpPool<p=1.0>(x)", np.abs(X).sum((2, 3), keepdims=True)),
        (1, "y = LpPool<p=1.0, kernel_shape=[3,3]>(x)", np.abs(X).sum((2, 3), keepdims=True)),
        (1, "y = Pad<paddings=[0,0,1,0,0,0,0,2]>(x)", np.pad(X, [(0, 0), (0, 0), (1, 0), (0, 2)])),
        (4, "y = Reshape<shape=[0,-1]>(x)", X.reshape(2, -1)),
        (1, "y = Selu(x)", 1.0507 * np.where(X > 0, X, 1.6732 * np.expm1(X))),
        (1, "z, y = Split<axis=1>(x, lengths)", X[:, 1:]),
        (1, "z, y = Split(x)", X[1:]),
        (1, "y = Tile(x, two, two)", np.tile(X, (1, 1, 2, 1))),
        (1, "y = Upsample<height_scale=2.0, width_scale=1.0>(x)", X.repeat(2, 2)),
        (1, 'y = Upsample<height_scale=1.0, width_scale=1.0, mode="bilinear">(x)', X),
        (
            6,
            "y = If<then_branch=t() => (p) {p = PRelu(x, b)}, else_branch=e() => (q) {q = Neg(x)}>(yes)",
            np.where(X < 0, X * CHANNELS, X),
        ),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_an_operator_keeps_its_meaning(opset, body, expected):
    constants = {"b": B, "channels": CHANNELS, "two": f32([2]), "w": floats(27, 3), "lengths": f32([1, 2]), "yes": True}
    check(f"(float[n,3,3,3] x) => (y) {{ {body} }}", opset, {"x": X}, expected, **constants)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(op, gates):
    text = "(float[4,n,3] x) => (y) {{ y = {}<hidden_size=2{}>(x, w, r) }}"
    weights, feeds = {"w": floats(1, 2 * gates, 3), "r": floats(1, 2 * gates, 2)}, {"x": floats(4, 2, 3)}
    (expected,) = onnxruntime_session(model(text.format(op, ""), 7, **weights)).run(None, feeds)
    check(text.format(op, ", output_sequence=1"), 1, feeds, expected, **weights)


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("y = Add<broadcast=1, axis=2>(x, x)", InvalidGraph, r"cannot line up shape \[2, 3\] with \[2, 3\] at axis 2"),
        ('y = Cast<to="REAL">(x)', InvalidGraph, "'REAL', which is not an element type"),
        ("y = Pad(x)", InvalidGraph, "lacks the attribute 'paddings'"),
        ("y = GlobalLpPool<p=1.5>(x)", Unsupported, "only whole numbers"),
        ("y = Tile(x, x, x)", Unsupported, "its tiles must be a constant"),
    ],
)
def test_refusals(body, error, message):
    with pytest.raises(error, match=message):
        convert_to_bytes(model(f"(float[2,3] x) => (y) {{ {body} }}", 1))
