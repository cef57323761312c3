import numpy as np
import pytest
from tests.full.models import floats

from ortlet_full.quantizer.histogram import Grid, Histogram
from ortlet_full.quantizer.rounding import in_pairs, to_int4, to_int8


def restored(blocks):
    return (np.float32(blocks.codes) - blocks.zero_points[..., None]) * blocks.scales[..., None]


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_int8_is_within_half_a_step_in_every_channel(axis):
    weights = np.moveaxis(floats(4, 5, 6) * np.float32([1e-6, 0, 1, 1e6])[:, None, None], 0, axis)
    codes, scales = to_int8(weights, axis)
    steps = np.moveaxis(codes, axis, 0).reshape(4, -1)
    assert np.abs(steps).max(1).tolist() == [127, 0, 127, 127]
    assert np.abs(np.moveaxis(weights, axis, 0).reshape(4, -1) / scales[:, None] - steps).max() <= 0.5


def test_a_filter_keeps_the_sum_of_each_window():
    weights = floats(8, 50, 3, 3)
    codes, scales = to_int8(weights, 0, is_filter=True)
    errors = codes - weights / scales[:, None, None, None]
    assert np.abs(errors.sum((2, 3))).max() <= 0.5001
    assert np.abs(errors).max() < 1


def test_the_search_beats_plain_rounding_and_loses_in_no_block():
    rows = floats(2100, 64)  # more blocks than are searched at a time
    blocks = rows.reshape(-1, 2, 32)
    low, high = blocks.min(2, keepdims=True), blocks.max(2, keepdims=True)
    scales = (high - low) / 15
    zero_points = np.rint(-low / scales)
    plain = (np.clip(np.rint(blocks / scales) + zero_points, 0, 15) - zero_points) * scales
    ours, theirs = (np.square(each - blocks).sum(2) for each in (restored(to_int4(rows)), plain))
    assert (ours <= theirs * 1.0001).all()
    assert ours.sum() < 0.92 * theirs.sum()


@pytest.mark.parametrize("number", [0, 3, -1e-9, 1e20])
def test_a_block_of_equal_weights_is_exact(number):
    result = restored(to_int4(np.full((1, 20), number, np.float32))).ravel()
    np.testing.assert_allclose(result, [number] * 20 + [0] * 12, rtol=1e-6)


def test_an_odd_code_gets_a_byte_of_its_own():
    assert in_pairs(np.uint8([[1, 2, 3], [4, 5, 6]])).tolist() == [[0x21, 3], [0x54, 6]]


def grid_of(*batches):
    histogram = Histogram()
    for batch in batches:
        histogram.add(np.float32(batch))
    return histogram.grid()


def test_a_grid_spans_even_values_and_holds_zero():
    assert grid_of(np.linspace(-1, 4.1, 5000)) == (pytest.approx(0.02), 50)
    assert grid_of(np.linspace(2, 2.55, 5000)) == (pytest.approx(0.01), 0)
    assert grid_of(np.linspace(-2.55, -2, 5000)) == (pytest.approx(0.01), 255)
    assert grid_of([0, 0], []) == Grid(1, 0)


def test_a_lone_outlier_is_given_up_in_any_order():
    common = np.random.default_rng(0).random(2_000_000)
    grid = grid_of(common, [2])
    assert grid == grid_of([2], common)
    assert 1 < grid.scale * 255 < 1.7
