"""Nodes that stray from ONNX's specification, and that onnxruntime runs with a plain meaning."""

import numpy as np
import pytest
from tests.ops.harness import Constant, check, floats

BOXES = np.float32([[[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3], [5, 5, 6, 6]]])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("PRelu", [floats(3), floats(2, 1, seed=1)], {}),
        ("ReduceSum", [floats(2, 3, 4), Constant([1, -2, 2])], {}),
        ("ReduceMean", [floats(2, 3, 4), np.array([1, 1])], {"keepdims": 0}),
        ("Squeeze", [floats(1, 3, 1), Constant([2, -1])], {}),
        ("Reshape", [floats(2, 3), Constant([0, 3, 1])], {"allowzero": 2}),
        ("Compress", [floats(3, 2), np.array([[False, True]])], {"axis": 1}),
        ("SplitToSequence", [floats(3, 2), np.array([[1, 2]])], {}),
        ("NonMaxSuppression", [BOXES, floats(1, 1, 4) ** 2, np.array([2, 9]), np.float32([0.5, 1])], {}),
    ],
)
def test_it_runs_as_there(op, inputs, attributes):
    check(op, inputs, **attributes)
