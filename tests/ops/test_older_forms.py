"""Operators that ONNX has dropped, and those that exporters ask of onnxruntime where ONNX has none."""

import numpy as np
import pytest
from tests.ops.everywhere import check, run_microsoft
from tests.ops.harness import Constant, floats, run

from ortlet.errors import InvalidArgument

X = floats(2, 3, 5, 6)
BOXES = np.float32([[0, 0, 1, 1], [0.1, 0.3, 0.7, 0.9], [0.9, 0.8, 0.2, 0.1], [-0.3, 0.5, 0.6, 1.4], [np.nan, 0, 1, 1]])
IMAGES = np.int32([0, 1, 1, 0, 1])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Affine", [X], {}),
        ("Affine", [X], {"alpha": -2.0, "beta": 0.5}),
        ("Crop", [X], {"border": [1, 2, 3, 0]}),
        ("Crop", [X], {"border": [1, 2, 0, 0], "scale": [2, 4]}),
        ("DynamicSlice", [X, np.int64([1, -2]), np.int64([9, 3])], {}),
        ("DynamicSlice", [X, np.int32([1]), np.int32([-1]), Constant(np.int32([3]))], {}),
        ("ImageScaler", [X], {"bias": [1.0, 2.0, 3.0], "scale": 1 / 255}),
        ("ImageScaler", [X[:0]], {"bias": [1.0, 2.0, 3.0]}),
        ("MeanVarianceNormalization", [X], {}),
        ("MeanVarianceNormalization", [X], {"across_channels": 1}),
        ("MeanVarianceNormalization", [X], {"normalize_variance": 0}),
        ("MeanVarianceNormalization", [X], {"across_channels": 1, "normalize_variance": 0}),
        ("ParametricSoftplus", [X * 50], {"alpha": 0.5, "beta": 3.0}),
        ("Scale", [X], {"scale": 3.0}),
        ("ScaledTanh", [X], {"alpha": 1.7, "beta": 0.6}),
        ("ThresholdedRelu", [X], {}),
        ("ThresholdedRelu", [X], {"alpha": -0.3}),
    ],
)
def test_dropped(op, inputs, attributes):
    check(op, inputs, domain="", opset=8, **attributes)


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("Crop", {"border": [3, 0, 4, 0]}, "5x-1 pixels inside the borders"),
        ("Crop", {"border": [1, 1, 0, 0], "scale": [5, 5]}, "do not fit"),
        ("Crop", {"border": [1, 1]}, "4 borders"),
        ("ImageScaler", {"bias": [1.0]}, "a bias for each channel"),
    ],
)
def test_dropped_with_bad_attributes(op, attributes, message):
    with pytest.raises(InvalidArgument, match=message):
        run(op, [X], opset=8, **attributes)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("ConvTransposeWithDynamicPads", [X, Constant(floats(3, 2, 3, 3)), np.int64([1, 0, 0, 2])], {}),
        (
            "ConvTransposeWithDynamicPads",
            [X, Constant(floats(3, 2, 2, 3)), np.int64([1, 1, 1, 1]), floats(6)],
            {"group": 3, "strides": [2, 2], "output_padding": [1, 0], "dilations": [2, 1], "kernel_shape": [2, 3]},
        ),
        ("ExpandDims", [X, np.int32(-1)], {}),
        ("ExpandDims", [X, Constant(np.int32(1))], {}),
        ("GatherND", [X, np.int32([[1, 2], [0, -1]])], {}),
        ("GridSample", [X, floats(2, 4, 3, 2)], {}),
        ("GridSample", [X, floats(2, 4, 3, 2)], {"mode": "bicubic", "padding_mode": "border", "align_corners": 1}),
        ("GridSample", [X, floats(2, 4, 3, 2)], {"mode": "nearest", "padding_mode": "reflection"}),
        ("Inverse", [floats(2, 3, 3) + 3 * np.eye(3, dtype=np.float32)], {}),
        ("Inverse", [floats(4, 4).astype(np.float64)], {}),
        ("MatMulInteger16", [(X[0, 0] * 9000).astype(np.int16), (floats(6, 4) * 9000).astype(np.int16)], {}),
        ("Pad", [X[0, 0], np.int64([[1, 0, 2, -1]]), np.float32([7])], {}),
        ("Pad", [X[0, 0], np.int64([1, 0, 2, 3])], {"mode": "reflect"}),
        ("Range", [np.int32(2), np.int32(7)], {}),
        ("Range", [np.float32([2]), np.float32([-1]), np.float32([-0.5])], {}),
        ("TransposeMatMul", [X, floats(4, 5)], {"transA": 1, "transB": 1, "alpha": 0.5}),
        ("Trilu", [X], {}),
        ("Trilu", [X, np.int64(-1)], {"upper": 0}),
        ("UnfoldTensor", [X], {"size": 3}),
        ("UnfoldTensor", [X], {"size": 2, "dim": 2, "step": 2}),
        ("UnfoldTensor", [X], {"size": 3, "dim": -3, "step": 7}),
        ("Unique", [np.float32([2, 1, 1, 3, 4, 3])], {"outputs": 3}),
    ],
)
def test_forerunners(op, inputs, attributes):
    check(op, inputs, opset=9, **attributes)


def test_a_singular_matrix_does_not_spoil_the_other_inverses():
    (y,) = run_microsoft("Inverse", [np.float32([[[1, 2], [2, 4]], [[2, 0], [0, 4]]])])
    np.testing.assert_array_equal(y, [np.full((2, 2), np.nan), [[0.5, 0], [0, 0.25]]])


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [(4, 7), (1, 3), (2, 1)])
def test_crop_and_resize(mode, size):
    check("CropAndResize", [X, BOXES, IMAGES, Constant(np.int32(size))], mode=mode, extrapolation_value=-9.0)


def test_crop_and_resize_of_no_boxes():
    assert run_microsoft("CropAndResize", [X, BOXES[:0], IMAGES[:0], np.int32([2, 4])])[0].shape == (0, 3, 2, 4)


@pytest.mark.parametrize("costs", [floats(7, 19), floats(1, 9, 4), floats(1, 5), floats(12, 15).round()])
def test_dynamic_time_warping(costs):
    check("DynamicTimeWarping", [costs])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("CropAndResize", [X, BOXES, IMAGES + 1, np.int32([2, 2])], {}, "index 2 is outside"),
        ("CropAndResize", [X, BOXES, IMAGES, np.int32([2, 0])], {}, r"cannot be resized to \[2, 0\]"),
        ("CropAndResize", [X, BOXES, IMAGES[:2], np.int32([2, 2])], {}, "an image for each box"),
        ("DynamicTimeWarping", [X[0]], {}, "not one matrix"),
        ("Inverse", [X], {}, "not of square matrices"),
        ("UnfoldTensor", [X], {"size": 7}, "do not fit an axis of 6"),
        ("Unique", [X], {}, "not a vector"),
    ],
)
def test_bad_inputs(op, inputs, attributes, message):
    with pytest.raises(InvalidArgument, match=message):
        run_microsoft(op, inputs, **attributes)
