"""Blocked graphs are made here for either size of block, and compared with the plain graphs that they stand for."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from tests.ops.harness import Loaded, assert_same, floats, make_graph_model, on_onnxruntime

import ortlet
from ortlet.errors import InvalidArgument

DOMAIN = "com.microsoft.nchwc"
SIZES = pytest.mark.parametrize("size", [8, 16])


def padded(array, size, axis):
    return np.pad(array, [(0, -extent % size * (i == axis)) for i, extent in enumerate(array.shape)])


def in_blocks(w, size):
    inner = size if w.shape[1] >= size else 1
    w = padded(padded(w, size, 0), inner, 1)
    split = w.reshape(-1, size, w.shape[1] // inner, inner, *w.shape[2:])
    return split.transpose(0, 2, 4, 5, 3, 1).reshape(w.shape)


def trained(*shape):
    """Each output channel has its own magnitude."""
    return floats(*shape) * np.exp(floats(shape[0], 1, 1, 1)) / 16


def blocked(op, inputs, output, **attributes):
    return helper.make_node(op, inputs, [output], domain=DOMAIN, **attributes)


def check_conv(size, w, group=1):
    feeds, channels, attributes = {"x": floats(2, w.shape[1] * group, 6, 5)}, len(w), {"group": group, "pads": [1] * 4}
    plain = make_graph_model([helper.make_node("Conv", ["x", "w"], ["y"], **attributes)], feeds, ["y"], {"w": w})
    reorders = w.shape[1] * group >= size
    nodes = [
        *[blocked("ReorderInput", ["x"], "a")] * reorders,
        blocked("Conv", ["a" if reorders else "x", "w"], "b", **attributes),
        blocked("ReorderOutput", ["b"], "y", channels=channels),
    ]
    model = make_graph_model(nodes, feeds, ["y"], {"w": in_blocks(w, size)})
    assert_same(Loaded(model).run(feeds), on_onnxruntime(plain, feeds), atol=1e-4)


@SIZES
@pytest.mark.parametrize(("outputs", "inputs"), [(24, 3), (8, 8), (16, 8), (40, 20), (24, 12), (20, 32)])
def test_padding_tells_the_size(size, outputs, inputs):
    check_conv(size, floats(outputs, inputs, 3, 3))


@SIZES
@pytest.mark.parametrize(("shape", "group"), [((128, 32, 3, 3), 1), ((256, 32, 1, 1), 2), ((512, 1, 5, 5), 512)])
def test_trained_weights_tell_the_size(size, shape, group):
    check_conv(size, trained(*shape), group)


def test_a_guess_is_reported():
    feeds = {"x": floats(1, 16, 2, 2)}
    model = make_graph_model(
        [blocked("Conv", ["x", "w"], "y")], feeds, ["y"], {"w": np.ones((16, 16, 1, 1), np.float32)}
    )
    with pytest.warns(UserWarning, match="size of its channel blocks"):
        (y,) = Loaded(model).run(feeds)
    np.testing.assert_allclose(y[:, 0], feeds["x"].sum(axis=1), atol=1e-5)


@SIZES
def test_broadcasting_between_reshapes(size):
    feeds = {"x": floats(2, 32, 3, 4)}
    nodes = [
        blocked("ReorderInput", ["x"], "a"),
        blocked("GlobalMaxPool", ["a"], "b"),
        helper.make_node("Reshape", ["a", "split"], ["c"]),
        helper.make_node("Reshape", ["b", "split"], ["d"]),
        helper.make_node("Add", ["c", "d"], ["e"]),
        helper.make_node("Reshape", ["e", "joined"], ["f"]),
        blocked("ReorderOutput", ["f"], "y", channels=32, channels_last=1),
    ]
    model = make_graph_model(nodes, feeds, ["y"], {"split": [0, 32 // size, 0, 0, size], "joined": [0, 32, 0, 0]})
    expected = feeds["x"] + feeds["x"].max(axis=(2, 3), keepdims=True)
    assert_same(Loaded(model).run(feeds), [expected.transpose(0, 2, 3, 1)])


@pytest.mark.parametrize(
    "resizing",
    [
        {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
        {"mode": "linear", "coordinate_transformation_mode": "half_pixel"},
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
    ],
)
def test_what_onnxruntime_writes_on_this_processor(resizing, tmp_path):
    node, feeds = helper.make_node, {"x": floats(1, 7, 9, 32)}
    nodes = [
        node("Transpose", ["x"], ["a"], perm=[0, 3, 1, 2]),
        node("Conv", ["a", "w"], ["b"], pads=[1] * 4),
        node("MaxPool", ["b"], ["c"], kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
        node("BatchNormalization", ["c", *["v"] * 4], ["d"]),
        node("Resize", ["d", "", "scales"], ["e"], **resizing),
        node("AveragePool", ["e"], ["f"], kernel_shape=[3, 3], pads=[1] * 4),
        node("Concat", ["e", "f"], ["g"], axis=1),
        node("Conv", ["g", "u"], ["h"]),
        node("GlobalAveragePool", ["h"], ["i"]),
        node("Add", ["h", "i"], ["j"]),
        node("Conv", ["j", "t"], ["y"]),
    ]
    weights = {"w": floats(32, 32, 3, 3) / 9, "u": floats(32, 64, 1, 1) / 8, "t": floats(20, 32, 1, 1) / 5}
    constants = weights | {"v": floats(32) ** 2 + 0.5, "scales": np.float32([1, 1, 2, 3])}
    model = make_graph_model(nodes, feeds, ["y"], constants, opset=13)
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", 1, ["n", "h", "w", 32]))
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "model.ort"), 3
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    assert_same(ortlet.InferenceSession(tmp_path / "model.ort").run(None, feeds), expected, atol=1e-3)


def test_empty_and_invalid_images():
    def run(x):
        nodes = [blocked("Conv", ["x", "w"], "y")]
        return Loaded(make_graph_model(nodes, {"x": x}, ["y"], {"w": floats(8, 8, 1, 1)})).run({"x": x})[0]

    assert run(floats(0, 8, 2, 2)).shape == (0, 8, 2, 2)
    with pytest.raises(InvalidArgument, match="in blocks of 8 channels"):
        run(floats(1, 12, 2, 2))
