"""Small models that optimizers have been known to get wrong, at every level and in both styles."""

import numpy as np
import pytest
from tests.full.models import model, onnxruntime_session

from ortlet import InferenceSession
from ortlet_full import convert_to_bytes
from ortlet_full.converter.choices import LEVELS, STYLES

f32, u8 = np.float32, np.uint8

# A model, its input and its answer.
CASES = {
    "float64 Relu then Clip": (
        model("(double[3] x) => (y) { a = Relu(x) y = Clip(a, low, high) }", low=-1.0, high=1.0),
        np.array([-2, 0.5, 3]),
        [0, 0.5, 1],
    ),
    "int32 dequantized then reshaped": (
        model(
            "(int32[2,2] x) => (y) { a = DequantizeLinear(x, scale, point) y = Reshape(a, flat) }",
            scale=f32(0.5),
            point=np.int32(0),
            flat=[-1],
        ),
        np.int32([[1, -2], [3, 1000]]),
        [0.5, -1, 1.5, 500],
    ),
    "two quantizations round twice": (
        model(
            """(float[1] x) => (y) { a = QuantizeLinear(x, coarse, point) b = DequantizeLinear(a, coarse, point)
                                     c = QuantizeLinear(b, fine, point) y = DequantizeLinear(c, fine, point) }""",
            coarse=f32(0.5),
            fine=f32(0.02),
            point=u8(0),
        ),
        f32([0.7]),
        [0.5],
    ),
    "a pool with two readers": (
        model("(float[1,1,1,4] x) => (y) { p = MaxPool<kernel_shape=[1,2]>(x) r = Relu(p) y = Add(p, r) }"),
        f32([[[[-3, -2, -1, 4]]]]),
        [[[[-2, -1, 8]]]],
    ),
    "a Gemm without a bias": (
        model("(float[1,2] x) => (y) { g = Gemm(x, w) y = Relu(g) }", w=f32([[1, 2], [3, -4]])),
        f32([[1, 1]]),
        [[4, 0]],
    ),
    "a quantized Gemm without a bias": (
        model(
            """(uint8[1,2] x) => (y) { a = DequantizeLinear(x, one, point) b = DequantizeLinear(w, one, point)
                                       g = Gemm(a, b) y = QuantizeLinear(g, one, point) }""",
            w=u8([[1, 2], [3, 4]]),
            one=f32(1),
            point=u8(0),
        ),
        u8([[1, 2]]),
        [[7, 10]],
    ),
}
# onnxruntime's own kernel saturates on processors without VNNI, so it cannot judge this one.
SATURATING = model(
    """(uint8[1,64] x) => (y) { a = DequantizeLinear(x, scale, point) b = DequantizeLinear(w, scale, signed)
                                m = MatMul(a, b) y = QuantizeLinear(m, one, point) }""",
    w=np.full((64, 1), 127, np.int8),
    scale=f32(0.01),
    one=f32(1),
    point=u8(0),
    signed=np.int8(0),
)

pytestmark = [pytest.mark.parametrize("level", LEVELS), pytest.mark.parametrize("style", STYLES)]


@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_kept(name, level, style):
    proto, x, y = CASES[name]
    data = convert_to_bytes(proto, style, level=level)
    for session in (InferenceSession(data), onnxruntime_session(data, replay=True)):
        assert session.run(None, {"x": x})[0].tolist() == y


def test_an_integer_product_does_not_saturate(level, style):
    session = InferenceSession(convert_to_bytes(SATURATING, style, level=level))
    assert session.run(None, {"x": np.full((1, 64), 255, u8)})[0].tolist() == [[207]]
