import itertools

import numpy as np
import pytest
from onnx import helper
from tests.ops.harness import (
    Constant,
    Loaded,
    assert_same,
    check,
    check_model,
    floats,
    make_graph_model,
    on_onnxruntime,
    on_reference,
    run,
)

from ortlet.errors import InvalidArgument

TRANSFORMATIONS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
TARGETS = [
    [np.float32([1, 1, 2, 3])],
    [np.float32([1, 1, 0.5, 0.7])],
    [np.float32([1, 1, 1.7, 0.3])],
    [None, np.int64([2, 3, 1, 23])],
    [None, np.int64([2, 3, 14, 6])],
    [None, np.int64([2, 3, 9, 4])],
]


@pytest.mark.parametrize("transformation", TRANSFORMATIONS)
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_nearest(transformation, rounding):
    for target in TARGETS:
        attributes = {"coordinate_transformation_mode": transformation, "nearest_mode": rounding}
        check("Resize", [floats(2, 3, 6, 10), None, *target], **attributes)


@pytest.mark.parametrize("transformation", TRANSFORMATIONS)
@pytest.mark.parametrize(
    "attributes",
    [
        {"mode": "linear"},
        {"mode": "linear", "antialias": 1},
        {"mode": "cubic"},
        {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
        {"mode": "cubic", "antialias": 1},
    ],
)
def test_interpolation(transformation, attributes):
    for target in TARGETS:
        check(
            "Resize", [floats(2, 3, 6, 10), None, *target], coordinate_transformation_mode=transformation, **attributes
        )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_lengths_around_the_vector_widths(mode):
    for n in (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 50):
        check("Resize", [floats(5, n), None, None, np.int64([7, n])], mode=mode)
        check("Resize", [floats(2, 7), None, None, np.int64([2, n])], mode=mode)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_channels_last_images_are_not_transposed(mode):
    nodes = [
        helper.make_node("Transpose", ["x"], ["image"], perm=[0, 3, 1, 2]),
        helper.make_node("Resize", ["image", "", "scales"], ["large"], mode=mode),
        helper.make_node("Relu", ["large"], ["positive"]),
        helper.make_node("Transpose", ["positive"], ["y"], perm=[0, 2, 3, 1]),
    ]
    feeds = {"x": floats(2, 40, 50, 24)}
    model = make_graph_model(nodes, feeds, ["y"], {"scales": np.float32([1, 1, 2, 2])})
    loaded = Loaded(model, threads=3)
    assert_same(loaded.run(feeds), on_onnxruntime(model, feeds))
    passes = [step for step in loaded.steps(feeds) if not step.startswith("resize_")]  # those make the tables
    assert len(passes) == (1 if mode == "nearest" else 2)
    np.testing.assert_array_equal(loaded.run(feeds)[0], check_model(model, feeds).run(feeds)[0])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_crop(mode):
    regions = [[0.2, 0.1, 0.7, 0.95], [-0.4, 0.3, 1.3, 1.8], [0.9, 1.4, 0.2, -0.3], [1.5, 0, 2, 1]]
    for region, sizes in itertools.product(regions, [[5, 7], [1, 3]]):
        check(
            "Resize",
            [floats(6, 9), np.float32(region), None, np.int64(sizes)],
            mode=mode,
            coordinate_transformation_mode="tf_crop_and_resize",
            extrapolation_value=7.0,
            oracle=on_reference,
        )


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_axes_and_aspect(policy):
    inputs = [floats(1, 2, 6, 9), None, None, np.int64([5, 8])]
    check("Resize", inputs, mode="linear", axes=[3, 2], keep_aspect_ratio_policy=policy)


@pytest.mark.parametrize("transformation", TRANSFORMATIONS)
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_whole_scales_along_a_long_axis(transformation, rounding):
    x, attributes = floats(1, 30000), {"coordinate_transformation_mode": transformation, "nearest_mode": rounding}
    for times in (2, 3, 7):
        check("Resize", [x, None, np.float32([1, times])], **attributes)


def test_a_tie_survives_rounding():
    check("Resize", [floats(10, 17), None, np.float32([0.3, 0.3])], nearest_mode="round_prefer_ceil")


def test_other_ranks_and_types():
    check("Resize", [floats(1, 2, 3, 4, 5), None, np.float32([1, 1, 2, 1.5, 0.6])], mode="linear")
    check("Resize", [floats(0, 1, 2, 2), None, np.float32([1, 1, 2, 2])], mode="linear")
    scales = np.float32([2, 4])
    check("Resize", [np.float64(floats(4, 6)), None, scales], mode="cubic", oracle=on_reference, rtol=0, atol=1e-12)
    check("Resize", [np.float16(floats(4, 6)), None, scales], mode="linear", oracle=on_reference, atol=2e-3)
    check("Resize", [np.uint8([[0, 255, 255, 0, 9]] * 2), None, scales], mode="cubic", oracle=on_reference)
    check("Resize", [np.int32([[0, 2**30 + 1], [-7, 3]]), None, scales], mode="linear", oracle=on_reference)
    assert run("Resize", [np.array(["a", "b"], object), None, np.float32([2])])[0].tolist() == [*"aabb"]


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_older_versions(mode):
    x, scales = floats(1, 2, 5, 7), np.float32([1, 1, 2, 1.5])
    check("Upsample", [x], scales=scales.tolist(), mode=mode, opset=7)
    check("Upsample", [x, scales], mode=mode, opset=9)
    check("Resize", [x, np.float32([1, 1, 0.6, 1.5])], mode=mode, opset=10)
    check("Resize", [x, Constant(floats(0)), Constant(floats(0)), np.int64([1, 2, 4, 9])], mode=mode, opset=11)
    check("Resize", [x, floats(0), scales], mode=mode, coordinate_transformation_mode="tf_half_pixel_for_nn", opset=11)


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        ([None, None, None], {}, "either scales or sizes"),
        ([None, np.float32([2]), np.int64([6])], {}, "either scales or sizes"),
        ([None, np.float32([-1])], {}, "not all positive"),
        ([None, np.float32([1e30])], {}, "too long"),
        ([None, None, np.int64([-2])], {}, "cannot be resized"),
        ([None, None, np.int64([2])], {"keep_aspect_ratio_policy": "fit"}, "no aspect ratio policy"),
        ([None, np.float32([2])], {"mode": "area"}, "no mode 'area'"),
        ([None, np.float32([2])], {"nearest_mode": "up"}, "no nearest mode"),
        ([None, np.float32([2])], {"coordinate_transformation_mode": "skew"}, "no coordinate transformation"),
        ([floats(3), np.float32([2])], {"coordinate_transformation_mode": "tf_crop_and_resize"}, "a start and an end"),
    ],
)
def test_invalid(inputs, attributes, message):
    with pytest.raises(InvalidArgument, match=message):
        run("Resize", [floats(3), *inputs], **attributes)
