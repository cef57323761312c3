"""Sizes and values on each side of the paths that single operators take for speed."""

import numpy as np
import pytest
from onnx import helper
from tests.ops.harness import (
    Constant,
    Loaded,
    check,
    check_model,
    floats,
    make_graph_model,
    make_model,
    on_reference,
    run,
    to_tensor,
)

from ortlet.errors import InvalidArgument
from ortlet.lowering.gathering import element_picks


@pytest.mark.parametrize("shape", [(63, 2), (64, 2), (3, 40, 4), (70, 5)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_many_short_rows(shape, dtype):
    x, tolerance = (4 * floats(*shape)).astype(dtype), 1e-5 if dtype is np.float32 else 2e-2
    for op, inputs in [("Softmax", [x]), ("LogSoftmax", [x]), ("CumSum", [x, np.int64(-1)])]:
        check(op, inputs, oracle=on_reference, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("place", [0, 4095, 4096, 9999])
def test_gathered_elements_go_on_past_a_negative_index(dtype, place):
    x, indices = np.arange(200).astype(dtype), np.arange(10000) * 7 % 200
    indices[place] = -3
    np.testing.assert_array_equal(run("Gather", [x, indices])[0], x[indices])
    indices[place] = 200
    with pytest.raises(InvalidArgument, match="index 200 is outside"):
        run("Gather", [x, indices])


def test_int32_quotients_are_exact():
    edges = np.int32([-(2**31), 1 - 2**31, -46341, -7, -2, -1, 1, 2, 3, 46341, 2**31 - 2, 2**31 - 1])
    for divisor in edges:
        expected = np.sign(edges) * np.sign(divisor) * (abs(np.int64(edges)) // abs(int(divisor)))
        np.testing.assert_array_equal(run("Div", [edges, Constant(divisor)])[0], expected.astype(np.int32))


def test_float_remainders_are_exact():
    x = np.float32([0, -0.0, 0.3, -0.9, 1e-40, 6, 5e6, -1e9, 3e38, np.inf, np.nan, *floats(40)])
    with np.errstate(invalid="ignore"):
        expected = np.fmod(x[:, None], x)
    (y,) = run("Mod", [x[:, None], x], fmod=1)
    np.testing.assert_array_equal(y, expected)
    assert (np.signbit(y) == np.signbit(expected))[expected == 0].all()


def test_tanh_of_doubles():
    x = np.float64([*np.linspace(-3, 3, 601), 1e-300, -0.0, 30, -800, np.inf, np.nan])
    np.testing.assert_allclose(run("Tanh", [x])[0], np.tanh(x), rtol=7e-16)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float64])
def test_extremes_of_long_rows(dtype):
    x = np.random.default_rng(0).integers(1, 200, (3, 1100)).astype(dtype)
    x[1, -1], x[2, 0] = 255, 0
    for op in ("ReduceMax", "ReduceMin"):
        for axis in (0, 1):
            check(op, [x, np.int64([axis])], oracle=on_reference)


@pytest.mark.parametrize("storage_order", [0, 1])
def test_padding_is_never_the_place_of_a_maximum(storage_order):
    x = np.full((1, 2, 2, 3), -np.inf, np.float32)
    window = {"kernel_shape": [3, 3], "pads": [1] * 4, "storage_order": storage_order}
    first = np.int64([0, 0, 2 if storage_order else 1])
    np.testing.assert_array_equal(run("MaxPool", [x], outputs=2, **window)[1][0], [[first] * 2, [first + 6] * 2])


@pytest.mark.parametrize(("outputs", "folds"), [(3, True), (15, True), (16, False)])
def test_thin_transposed_convolutions(outputs, folds):
    inputs = [floats(2, 5, 6, 7), Constant(floats(5, outputs, 3, 3)), Constant(floats(outputs))]
    attributes = {"strides": [2, 2], "pads": [1, 0, 1, 2], "output_padding": [1, 0], "dilations": [1, 2]}
    loaded = check("ConvTranspose", inputs, **attributes)
    assert ("fold" in loaded.steps({"x0": inputs[0]})) == folds


@pytest.mark.parametrize(("area", "is_alone"), [(31, False), (32, True)])
def test_planes_are_scaled_in_one_pass(area, is_alone):
    inputs = [floats(2, 3, area), *[Constant(floats(3, seed=seed) ** 2) for seed in range(4)]]
    check("BatchNormalization", inputs)
    model, feeds = make_model("BatchNormalization", inputs)
    assert ("scale_rows" in Loaded(model).steps(feeds)) == is_alone


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(("size", "length", "ceil_mode"), [(31, 124, 0), (32, 128, 0), (32, 140, 0), (32, 140, 1)])
def test_pools_of_long_frames(op, size, length, ceil_mode):
    check(op, [floats(2, 3, length)], kernel_shape=[size], strides=[size], ceil_mode=ceil_mode)


@pytest.mark.parametrize(("equation", "shape"), [("nd,nd->n", (5, 7)), ("nd,dn->", (7, 5)), ("nd,dn->d", (7, 5))])
def test_dot_products(equation, shape):
    check("Einsum", [floats(5, 7), floats(*shape, seed=1)], equation=equation)


@pytest.mark.parametrize(("expanded", "is_sliced"), [((2, 5, 7), True), ((2, 5, 6), False), ((1, 5, 7), True)])
def test_indices_that_were_expanded_pick_whole_rows(expanded, is_sliced):
    x, updates = floats(2, 9, 7), floats(*expanded)
    rows = np.int64([[[8], [0], [-2], [3], [5]], [[1], [2], [4], [-1], [0]]])[: expanded[0]]
    indices = to_tensor(rows).broadcast_to(expanded)
    assert (element_picks(to_tensor(x), indices, 1)[1].rank == 3) == is_sliced
    nodes = [
        helper.make_node("Expand", ["rows", "shape"], ["indices"]),
        helper.make_node("GatherElements", ["x", "indices"], ["gathered"], axis=1),
        helper.make_node("ScatterElements", ["x", "indices", "updates"], ["scattered"], axis=1, reduction="add"),
    ]
    feeds = {"x": x, "rows": rows, "updates": updates}
    check_model(make_graph_model(nodes, feeds, ["gathered", "scattered"], {"shape": np.int64(expanded)}), feeds)


@pytest.mark.parametrize(
    ("width", "is_stored", "is_winograd"), [(32, True, True), (16, True, False), (32, False, False)]
)
def test_wide_groups_take_winograds_way(width, is_stored, is_winograd):
    w = floats(2 * width, width, 3, 3) / 16
    inputs = [floats(1, 2 * width, 24, 27), Constant(w) if is_stored else w, Constant(floats(2 * width))]
    model, feeds = make_model("Conv", inputs, group=2, pads=[1] * 4)
    assert ("Winograd" in check_model(model, feeds, atol=1e-4).steps(feeds)) == is_winograd


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Max", "Min"])
@pytest.mark.parametrize("length", [7, 64, 1500])
def test_a_number_that_repeats_along_each_row(op, length):
    numbers = np.float32([[0.0], [-0.0], [3], [np.inf], [np.nan], [-1e-30]])
    x = floats(6, length)
    x[:, :3] = 0.0, -0.0, np.inf
    for pair in ([x, numbers], [numbers, x]):
        (y,), (expected,) = run(op, pair), run(op, [np.broadcast_to(each, x.shape) for each in pair])
        np.testing.assert_array_equal(y, expected)
        assert (np.signbit(y) == np.signbit(expected))[expected == 0].all()


@pytest.mark.parametrize(("channels", "side", "is_routine"), [(3, 20, True), (24, 9, True), (4, 5, False)])
def test_instances_whose_channels_lie_last(channels, side, is_routine):
    nodes = [
        helper.make_node("Transpose", ["x"], ["image"], perm=[0, 3, 1, 2]),
        helper.make_node("InstanceNormalization", ["image", "scale", "bias"], ["y"]),
    ]
    feeds = {"x": floats(2, side, side, channels) + 100}
    model = make_graph_model(nodes, feeds, ["y"], {"scale": floats(channels), "bias": floats(channels, seed=1)})
    assert ("deviations" in check_model(model, feeds, atol=3e-4).steps(feeds)) == is_routine


@pytest.mark.parametrize(("image", "folds"), [((1, 1), True), ((1, 2), False)])
def test_a_transposed_convolution_of_one_pixel(image, folds):
    inputs = [floats(3, 10, *image), Constant(floats(10, 20, 4, 4)), Constant(floats(20))]
    model, feeds = make_model("ConvTranspose", inputs, pads=[0, 1, 1, 0])
    assert ("fold" in check_model(model, feeds).steps(feeds)) == folds


@pytest.mark.parametrize("count", [1, 63, 64, 65, 700])
@pytest.mark.parametrize("overlap", [0.0, 0.3, 0.9])
def test_suppression_among_many_boxes(count, overlap):
    corners = np.random.default_rng(count).uniform(0, 100, (1, count, 2))
    boxes = np.float32(np.concatenate([corners, corners + 12 * floats(1, count, 2)], -1))
    check("NonMaxSuppression", [boxes, floats(1, 2, count), np.int64([500]), np.float32([overlap])])


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_products_of_integers_wrap(dtype):
    random, limits = np.random.default_rng(0), np.iinfo(dtype)
    a, b = (random.integers(limits.min, limits.max, shape, dtype) for shape in [(5, 19), (19, 37)])
    np.testing.assert_array_equal(run("MatMul", [a, b])[0], a @ b)


@pytest.mark.parametrize("rows", [1, 8, 9])
@pytest.mark.parametrize("columns", [32, 160, 512, 513])
def test_a_few_rows_by_a_matrix_that_is_no_weight(rows, columns):
    check("MatMul", [floats(3, rows, 20), floats(3, 20, columns)])


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.float16, np.int64, object])
@pytest.mark.parametrize(
    ("shape", "sizes", "is_grid"),
    [
        ((2, 3, 5, 13), (2, 3, 10, 26), True),
        ((1, 2, 7, 9), (1, 2, 3, 31), True),
        ((1, 6, 9, 3), (1, 11, 4, 3), True),
        ((1, 4, 5, 6), (1, 8, 9, 7), True),
        ((1, 4, 5, 6), (1, 8, 5, 7), False),
    ],
)
def test_nearest_pixels_along_neighbouring_axes(shape, sizes, is_grid, dtype):
    x = np.arange(np.prod(shape)).reshape(shape)
    x = x.astype(str).astype(object) if dtype is object else x.astype(dtype)
    rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    model, feeds = make_model("Resize", [x, None, None, Constant(np.int64(sizes))], **rule)
    expected = x[np.ix_(*[np.arange(size) * extent // size for size, extent in zip(sizes, shape)])]
    assert ("grid" in check_model(model, feeds, oracle=lambda *_: [expected]).steps(feeds)) == is_grid


def test_repeated_rows_meet_an_epilogue_once():
    nodes = [helper.make_node("Resize", ["x", "", "scales"], ["large"]), helper.make_node("Exp", ["large"], ["y"])]
    feeds = {"x": floats(1, 3, 50, 70)}
    check_model(make_graph_model(nodes, feeds, ["y"], {"scales": np.float32([1, 1, 3, 2])}), feeds)


@pytest.mark.parametrize(("rows", "count", "copies"), [(200, 3, True), (200, 7, False), (20, 3, False)])
def test_a_few_columns_of_many_rows(rows, count, copies):
    model, feeds = make_model("Gather", [floats(rows, 9), Constant(np.int64([2, 0, -1, 5, 5, 1, 7][:count]))], axis=1)
    assert ("Gather" not in check_model(model, feeds).steps(feeds)) == copies
    with pytest.raises(InvalidArgument, match="index 9 is outside"):
        run("Gather", [floats(rows, 9), Constant(np.int64([2, 0, 9]))], axis=1)


@pytest.mark.parametrize("width", range(1, 19))
def test_gathered_slices_of_a_few_bytes(width):
    check("Gather", [np.arange(10 * width, dtype=np.uint8).reshape(10, width), np.int32([9, 0, 3, 3, -2])])


@pytest.mark.parametrize("place", [0, 150, 299])
def test_scattered_words_go_on_past_a_negative_index(place):
    indices = np.random.default_rng(0).permutation(400)[:300, None]
    indices[place] -= 400
    check("ScatterND", [floats(400), indices, floats(300)])
    indices[place] = 400
    with pytest.raises(InvalidArgument, match="index 400 is outside"):
        run("ScatterND", [floats(400), indices, floats(300)])


@pytest.mark.parametrize("value", [np.float32(0), np.float32(-0.0), np.uint8(7), np.float16(3), np.int64(-2)])
@pytest.mark.parametrize("count", [128, 257, 1025, 20011])
def test_long_fills(value, count):
    assert run("Expand", [value, np.int64([count])])[0].tobytes() == value.tobytes() * count


@pytest.mark.parametrize("odd_one", [0.0, 2.0**31, -(2.0**31), -(2.0**40), 2.0**63])
def test_floats_past_int32_become_int64(odd_one):
    x = np.float32([*(1000 * floats(70)), 2**31 - 128, odd_one])
    assert run("Cast", [x], to=7)[0].tolist() == [min(int(value), 2**63 - 1) for value in x]


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("axis", [0, 1])
def test_places_of_int32_that_floats_cannot_tell_apart(op, last, axis):
    x = np.int32(2**31 - 1 - np.random.default_rng(0).integers(0, 20, (40, 70)))
    check(op, [x], axis=axis, select_last_index=last)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 5, 5), (1, 16, 1, 1), (2, 35, 20, 30), (1, 2, 300, 300)])
def test_global_averages_of_bytes_are_exact(dtype, channels_last, shape):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max + 1, shape).astype(dtype)
    x[:, 0] = limits.max
    means = np.float32((np.int64(x) - 3).sum((2, 3))) / np.float32(x[0, 0].size)
    numbers = [Constant(number) for number in (np.float32(1), dtype(3)) * 2]
    images = np.moveaxis(x, 1, -1) if channels_last else x
    (y,) = run("QLinearGlobalAveragePool", [images, *numbers], domain="com.microsoft", channels_last=channels_last)
    np.testing.assert_array_equal(y.reshape(shape[:2]), np.rint(means) + 3)


@pytest.mark.parametrize("image", [(15, 17), (16, 16), (19, 23)])
@pytest.mark.parametrize(("pads", "folds"), [([0] * 4, False), ([0, 0, 0, 1], True)])
def test_thin_transposed_convolutions_whose_blocks_only_touch(image, pads, folds):
    inputs = [floats(2, 5, *image), Constant(floats(5, 2, 2, 3))]
    model, feeds = make_model("ConvTranspose", inputs, strides=[2, 3], pads=pads)
    assert ("fold" in check_model(model, feeds).steps(feeds)) == folds


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8])
@pytest.mark.parametrize("width", [2, 4, 7, 12, 255])
def test_an_operand_with_short_runs(dtype, width):
    x = np.arange(5 * 90 * width).reshape(5, 90, width).astype(dtype)
    check("Max", [x, x[:, ::-1, :1].copy()])
    check("Max", [x, x[:, :1].copy()])


@pytest.mark.parametrize("odd_one", [0, 2**31 - 1, 2**31, -(2**31), -(2**31) - 1, 2**32, 2**63 - 1, -(2**63)])
def test_integers_past_int32_become_floats(odd_one):
    x = np.int64([*range(-35, 35), odd_one, 2**24 + 1])
    assert run("Cast", [x], to=1)[0].tobytes() == x.astype(np.float32).tobytes()
