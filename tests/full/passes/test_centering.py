import numpy as np
import pytest
from tests.full.models import converted, model

from ortlet import InferenceSession
from ortlet.format.reader import read_model
from ortlet_full import convert_to_bytes
from ortlet_full.common.arrays import to_array

pytestmark = pytest.mark.usefixtures("every_kernel")

FORMS = {  # the node, and the shapes of its input and its weights
    "ConvInteger": ("ConvInteger(x, w, three, zero)", (1, 3, 5, 5), (4, 3, 2, 2)),
    "MatMulInteger": ("MatMulInteger(x, w, three, zero)", (5, 6), (6, 4)),
    "QLinearConv": ("QLinearConv(x, unit, three, w, scales, zero, unit, three)", (1, 3, 5, 5), (4, 3, 2, 2)),
    "QLinearMatMul": ("QLinearMatMul(x, unit, three, w, scales, zero, unit, three)", (2, 5, 6), (2, 6, 4)),
}


def centered(form, low, high, zero, extra="", outputs="y"):
    """Whether the weights have moved, once the results have been found to be the same. `low` and `high` occur."""
    node, x_shape, w_shape = form
    rng = np.random.default_rng(0)
    w = rng.integers(low, high + 1, w_shape).astype(zero.dtype)
    w.flat[0], w.flat[-1] = low, high
    numbers = {"three": np.uint8(3), "unit": np.float32(1), "scales": np.full(zero.shape, 0.002, np.float32)}
    text = f"(uint8{list(x_shape)} x) => ({outputs}) {{ y = {node} {extra} }}"
    proto, feeds = model(text, w=w, zero=zero, **numbers), {"x": rng.integers(0, 256, x_shape, np.uint8)}
    after, before = (convert_to_bytes(proto, level=level) for level in ("basic", "disable"))
    for pair in zip(*(InferenceSession(data).run(None, feeds) for data in (after, before)), strict=True):
        np.testing.assert_array_equal(*pair)
    constants = [to_array(value.constant) for value in read_model(after).graph.initializers]
    return not any(np.array_equal(constant, w) for constant in constants)


@pytest.mark.parametrize("op", FORMS)
@pytest.mark.parametrize(
    ("low", "high", "zero", "moves"),
    [
        (0, 127, np.uint8(60), True),
        (0, 127, np.uint8(0), True),
        (72, 255, np.uint8(200), True),
        (0, 127, np.uint8([0, 127, 64, 128]), True),
        (0, 128, np.uint8(0), False),
        (71, 255, np.uint8(200), False),
        (0, 127, np.uint8([129, 64, 64, 64]), False),
        (0, 255, np.uint8(128), False),
        (0, 63, np.int8(30), False),
    ],
)
def test_weights_move_if_they_have_room(op, low, high, zero, moves):
    assert centered(FORMS[op], low, high, zero) == moves


@pytest.mark.parametrize("op", ["ConvInteger", "MatMulInteger"])
def test_no_zero_point_means_zero(op):
    assert centered((f"{op}(x, w)", *FORMS[op][1:]), 0, 127, np.uint8(0))


def test_shared_weights_stay():
    assert not centered(FORMS["MatMulInteger"], 0, 127, np.uint8(60), "z = MatMulInteger(x, w)", "y, z")


def test_a_zero_point_that_is_computed_stays():
    node = "Identity(x) m = ReduceMin<keepdims=0>(x) z = MatMulInteger(x, w, three, m)"
    assert not centered((node, *FORMS["MatMulInteger"][1:]), 0, 127, np.uint8(0), outputs="y, z")


@pytest.mark.parametrize("op", ["ConvInteger", "MatMulInteger"])
def test_onnxruntime_takes_the_result(op):
    _, x_shape, w_shape = FORMS[op]
    w = np.arange(np.prod(w_shape), dtype=np.uint8).reshape(w_shape)
    (node,) = converted(model(f"(uint8{list(x_shape)} x) => (y) {{ y = {op}(x, w) }}", w=w), tolerance=0).nodes
    assert node.input(3).constant.values() == [128]
