import numpy as np
import pytest
from tests.ops.harness import Loaded, assert_same, check, floats, make_model, run

from ortlet.errors import InvalidArgument


def regions(count):
    """Some reach past an image of 7 x 8."""
    corners = np.random.default_rng(count).uniform(-2, 12, (count, 2, 2))
    return np.sort(corners, 1).reshape(count, 4).astype(np.float32)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("channels", [1, 3, 19])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_roi_align(mode, ratio, channels, dtype, tolerance):
    inputs = [floats(2, channels, 7, 8).astype(dtype), regions(40).astype(dtype), np.int64([0, 1, 1, 0] * 10)]
    attributes = {"mode": mode, "sampling_ratio": ratio, "output_height": 2, "output_width": 3, "spatial_scale": 0.9}
    for opset in (10, 16):
        check("RoiAlign", inputs, opset=opset, rtol=tolerance, atol=tolerance, **attributes)
    check("RoiAlign", [inputs[0], inputs[1][:0], inputs[2][:0]], **attributes)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_special_value_reaches_the_regions_that_touch_it(mode, value):
    x = np.zeros((1, 5, 6, 6), np.float32)
    x[0, 3, 1, 1] = value
    (y,) = run("RoiAlign", [x, np.float32([[0.7, 0.7, 1.7, 1.7], [4, 4, 5, 5]]), np.int64([0, 0])], mode=mode)
    np.testing.assert_array_equal(y[..., 0, 0], [[0, 0, 0, value, 0], [0] * 5])


def test_a_region_without_area_gives_zeros():
    (y,) = run("RoiAlign", [floats(1, 2, 4, 4), np.float32([[3, 1, 1, 3], [1, 1, 3, 1]]), np.int64([0, 0])])
    assert y.tolist() == [[[[0]]] * 2] * 2


def test_threads_change_nothing():
    model, feeds = make_model("RoiAlign", [floats(1, 64, 7, 8), regions(300), np.zeros(300, np.int64)], output_width=7)
    assert_same(Loaded(model, threads=3).run(feeds), Loaded(model).run(feeds), 0, 0)


@pytest.mark.parametrize(
    ("region", "image", "message"),
    [
        ([0, 0, 1, 1], 1, "of image 1 in a batch of 1"),
        ([0, 0, 1, 1], -1, "of image -1 in a batch of 1"),
        ([0, 0, 1e6, 1e6], 0, "at most 4194304 samples"),
        ([0, 0, np.nan, 1], 0, "cannot pool region 0"),
        ([-np.inf, 0, 1, 1], 0, "cannot pool region 0"),
        ([0, 0, 1], 0, "regions of shape"),
    ],
)
def test_invalid(region, image, message):
    with pytest.raises(InvalidArgument, match=message):
        run("RoiAlign", [floats(1, 1, 2, 2), np.float32([region]), np.int64([image])])
