import numpy as np
import onnxruntime
import pytest
from onnx import helper
from tests.full.models import assert_same, floats, model, onnxruntime_session

import ortlet
from ortlet_full import convert_to_bytes


def product(dtype=np.float32, **attributes):
    source = model("() => (y) {}")
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    source.graph.input.append(helper.make_sparse_tensor_value_info("a", code, [3, 3]))
    source.graph.input.append(helper.make_tensor_value_info("b", code, [3, 3]))
    node = helper.make_node("SparseToDenseMatMul", ["a", "b"], ["y"], domain="com.microsoft", **attributes)
    source.graph.node.append(node)
    return source


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [(np.float32, {}), (np.float32, {"alpha": 0.5, "transA": 1}), (np.float64, {"transB": 1}), (np.int64, {})],
)
def test_it_becomes_a_dense_product(dtype, attributes):
    values, places, b = np.array([1, 2, 3], dtype), np.int64([[0, 1], [1, 2], [2, 0]]), (floats(3, 3) * 9).astype(dtype)

    def run(runtime, session):
        a = runtime.SparseTensor.sparse_coo_from_numpy([3, 3], values, places, runtime.OrtDevice.make("cpu", 0))
        feeds = {"a": runtime.OrtValue.ort_value_from_sparse_tensor(a), "b": runtime.OrtValue.ortvalue_from_numpy(b)}
        return [y.numpy() for y in session.run_with_ort_values(["y"], feeds)]

    source = product(dtype, **attributes)
    expected, data = run(onnxruntime, onnxruntime_session(source)), convert_to_bytes(source)
    assert_same(run(ortlet, ortlet.InferenceSession(data)), expected)
    dense = np.zeros((3, 3), dtype)
    dense[tuple(places.T)] = values
    assert_same(onnxruntime_session(data).run(None, {"a": dense, "b": b}), expected)


def test_integers_take_no_alpha():
    with pytest.raises(ortlet.errors.Unsupported, match="applies only to floats"):
        convert_to_bytes(product(np.int32, alpha=0.5))


def test_an_unknown_attribute():
    with pytest.raises(ortlet.errors.InvalidGraph, match="takes the numbers alpha, transA and transB"):
        convert_to_bytes(product(beta=0.5))
