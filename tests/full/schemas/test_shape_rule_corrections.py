"""Sizes that ONNX's shape rules get wrong must not be folded."""

import numpy as np
import pytest
from tests.full.models import converted, model, onnxruntime_session, ops

from ortlet import InferenceSession
from ortlet_full import convert_to_bytes

# Declared inputs, a node that makes `y`, and the opset. A free dimension is given 6.
CASES = [
    ("float[1,1,10,10] a", "Resize(a, , scales)", 19),
    ("float[1,1,10,10] a", "Resize(a, scales)", 10),
    ("float[1,1,10,10] a", "Upsample(a, scales)", 9),
    ("float[1,1,10,10] a", "Upsample<scales = [1.0, 1.0, 1.3, 2.3]>(a)", 7),
    ("float[1,2,3] a, float[4,3,2] b", 'Einsum<equation = "bij,bjk->bik">(a, b)', 18),
    ("float[0,5] a, float[2,N] b", "Concat<axis = 0>(a, b)", 18),
    ("float[2,1,3] a", "Squeeze(a, nothing)", 18),
    ("float[1,1,5,5] a", 'MaxPool<auto_pad = "SAME_UPPER", pads = [0,0,0,0], kernel_shape = [3,3]>(a)', 18),
    ("float[1,1,3,3] a, float[1,2,3,3] b", "ConvTranspose<output_shape = [2,2], strides = [1,1]>(a, b)", 18),
    ("float[2,4,N] a", "Attention<q_num_heads = 3, kv_num_heads = 3>(a, a, a)", 23),
]


@pytest.mark.parametrize(("inputs", "node", "opset"), CASES)
def test_a_shape_is_that_of_the_tensor(inputs, node, opset):
    constants = {"scales": np.float32([1, 1, 1.3, 2.3]), "nothing": np.int64([])}
    source = model(f"({inputs}) => (y, size) {{ y = {node} size = Shape(y) }}", opset, **constants)
    session = InferenceSession(convert_to_bytes(source))
    shapes = {x.name: [6 if size == "N" else size for size in x.shape] for x in session.get_inputs()}
    feeds = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    y, size = session.run(None, feeds)
    (expected,) = onnxruntime_session(source).run(["y"], feeds)
    assert y.shape == tuple(size) == expected.shape


def test_exact_scales_are_still_folded():
    text = "(float[1,1,5,5] x) => (size) { y = Resize(x, , scales) size = Shape(y) }"
    assert ops(converted(model(text, scales=np.float32([1, 1, 2, 0.5])))) == ""
