"""Blocked graphs are made here for either size of block, and compared with the plain graphs that they stand for."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from tests import corpus
from tests.ops.harness import assert_same, floats, make_graph_model, on_onnxruntime

import ortlet
from ortlet.errors import InvalidArgument, InvalidGraph, Unsupported
from ortlet_full import convert_to_bytes

DOMAIN = "com.microsoft.nchwc"
SIZES = pytest.mark.parametrize("size", [8, 16])


def padded(array, size, axis):
    return np.pad(array, [(0, -extent % size * (i == axis)) for i, extent in enumerate(array.shape)])


def in_blocks(w, size):
    inner = size if w.shape[1] >= size else 1
    w = padded(padded(w, size, 0), inner, 1)
    split = w.reshape(-1, size, w.shape[1] // inner, inner, *w.shape[2:])
    return split.transpose(0, 2, 4, 5, 3, 1).reshape(w.shape)


def run(model, feeds, stated_size=None):
    options = ortlet.SessionOptions()
    if stated_size:
        options.add_session_config_entry("session.nchwc_block_size", str(stated_size))
    for declared, x in zip(model.graph.input, feeds.values()):
        declared.CopyFrom(helper.make_tensor_value_info(declared.name, 1, ["n", *x.shape[1:]]))
    return ortlet.InferenceSession(convert_to_bytes(model, level="disable"), options).run(None, feeds)


def blocked(op, inputs, output, **attributes):
    return helper.make_node(op, inputs, [output], domain=DOMAIN, **attributes)


def check_conv(size, w, group=1, stated_size=None):
    feeds, channels, attributes = {"x": floats(2, w.shape[1] * group, 6, 5)}, len(w), {"group": group, "pads": [1] * 4}
    plain = make_graph_model([helper.make_node("Conv", ["x", "w"], ["y"], **attributes)], feeds, ["y"], {"w": w})
    reorders = w.shape[1] * group >= size
    nodes = [
        *[blocked("ReorderInput", ["x"], "a")] * reorders,
        blocked("Conv", ["a" if reorders else "x", "w"], "b", **attributes),
        blocked("ReorderOutput", ["b"], "y", channels=channels),
    ]
    model = make_graph_model(nodes, feeds, ["y"], {"w": in_blocks(w, size)})
    assert_same(run(model, feeds, stated_size), on_onnxruntime(plain, feeds), atol=1e-4)


@SIZES
@pytest.mark.parametrize(("outputs", "inputs"), [(24, 3), (8, 8), (16, 8), (40, 20), (24, 12), (20, 32)])
def test_padding_tells_the_size(size, outputs, inputs):
    check_conv(size, floats(outputs, inputs, 3, 3))


@SIZES
@pytest.mark.parametrize(("outputs", "inputs"), [(12, 3), (31, 32), (32, 28)])
def test_the_zeros_in_the_weights_tell_the_size(size, outputs, inputs):
    check_conv(size, floats(outputs, inputs, 3, 3))


@SIZES
@pytest.mark.parametrize(("shape", "group"), [((32, 32, 3, 3), 1), ((64, 32, 1, 1), 2), ((32, 1, 5, 5), 32)])
def test_a_size_that_nothing_proves_must_be_stated(size, shape, group):
    with pytest.raises(Unsupported, match=r"whether of 8 or of 16.*session.nchwc_block_size"):
        check_conv(size, floats(*shape), group)
    check_conv(size, floats(*shape), group, stated_size=size)


@SIZES
def test_a_size_that_makes_no_difference(size):
    check_conv(size, floats(32, 1, 1, 1), group=32)
    check_conv(size, np.ones((16, 16, 3, 3), np.float32))


def test_a_stated_size_that_is_wrong():
    with pytest.raises(InvalidArgument, match="is 16, but the blocks are of 8"):
        check_conv(8, floats(24, 3, 3, 3), stated_size=16)


def test_shapes_that_fit_no_size():
    feeds, nodes = {"x": floats(1, 12, 2, 2)}, [blocked("Conv", ["x", "w"], "y")]
    with pytest.raises(InvalidGraph, match="fit neither"):
        run(make_graph_model(nodes, feeds, ["y"], {"w": floats(24, 12, 1, 1)}), feeds)


def test_profiling_a_blocked_file(tmp_path):
    options, case = ortlet.SessionOptions(), corpus.CASES["nchwc_amd64"]
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    case.check(ortlet.InferenceSession(case.file("fixed").path, options).run(case.output_names, case.inputs))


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
    assert_same(run(model, feeds), [expected.transpose(0, 2, 3, 1)])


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
        node("Conv", ["j", "t"], ["y"]),  # its 20 channels show the size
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
    def convolved(x):
        nodes = [blocked("MaxPool", ["x"], "a", kernel_shape=[1, 1]), blocked("Conv", ["a", "w"], "y")]
        return run(make_graph_model(nodes, {"x": x}, ["y"], {"w": floats(8, 8, 1, 1)}), {"x": x})[0]

    assert convolved(floats(0, 8, 2, 2)).shape == (0, 8, 2, 2)
    with pytest.raises(InvalidArgument, match="in blocks of 8 channels"):
        convolved(floats(1, 12, 2, 2))
