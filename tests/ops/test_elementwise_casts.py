import ml_dtypes as ml
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from tests.ops.harness import check, run, to_array, to_tensor

from ortlet.base.dtype import DType
from ortlet.errors import InvalidArgument
from ortlet.plan.builder import Plan

FLOAT8 = [ml.float8_e4m3fn, ml.float8_e4m3fnuz, ml.float8_e5m2, ml.float8_e5m2fnuz]
SMALL_FLOATS = [np.float16, ml.bfloat16, *FLOAT8, ml.float6_e2m3fn, ml.float6_e3m2fn, ml.float4_e2m1fn]
NARROW_INTEGERS = [ml.int4, ml.uint4, ml.int2, ml.uint2]
PLAIN = [bool, np.float32, np.float64, *(np.dtype(f"{kind}{size}").type for kind in "iu" for size in (1, 2, 4, 8))]
ALL = [*PLAIN, *SMALL_FLOATS, *NARROW_INTEGERS]

pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def cast(x, dtype, **attributes):
    (y,) = run("Cast", [x], opset=28, to=code_of(dtype), **attributes)
    assert y.dtype == dtype
    return y


def every_value(dtype):
    return np.arange(2 ** DType(code_of(dtype)).bits).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def around_every_boundary(dtype):
    """Each value, each tie between two, and the floats next to those."""
    values = np.unique(every_value(dtype).astype(np.float64))
    values = values[np.isfinite(values)]
    values = np.append(values, 2 * values[-1] - values[-2])
    points = np.float32([*values, *(values[1:] + values[:-1]) / 2, 3e38, np.inf, np.nan])
    points = np.concatenate([points, np.nextafter(points, -np.inf), np.nextafter(points, np.inf)])
    return np.concatenate([points, -points])


def assert_identical(actual, expected):
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("dtype", [*SMALL_FLOATS, *NARROW_INTEGERS, ml.float8_e8m0fnu])
def test_every_code_widens(dtype):
    assert_identical(cast(every_value(dtype), np.float32), every_value(dtype))


@pytest.mark.parametrize("dtype", SMALL_FLOATS)
def test_rounding_to_a_small_float(dtype):
    x = around_every_boundary(dtype)
    if ml.finfo(dtype).bits < 8:
        x = x[~np.isnan(x)]  # these types have none
    assert_identical(cast(x, dtype, saturate=0), x.astype(dtype))
    assert_identical(cast(x, dtype), numpy_helper.saturate_cast(x, dtype) if dtype in FLOAT8 else x.astype(dtype))


def test_wide_numbers_are_rounded_once():
    ties = around_every_boundary(np.float16).astype(np.float64)
    x = np.concatenate([ties * (1 + 1e-12), ties * (1 - 1e-12), [1e300, -1e-300]])
    assert_identical(cast(x, np.float16), x.astype(np.float16))
    assert cast(np.int32([2**30 + 2**22 + 1]), ml.bfloat16) == 2**30 + 2**23


@pytest.mark.parametrize("mode", ["up", "nearest", "down"])
@pytest.mark.parametrize("saturate", [0, 1])
def test_rounding_to_a_power_of_two(mode, saturate):
    x = around_every_boundary(ml.float8_e8m0fnu)
    x = x[(x >= 2.0**-127) & (x <= 2.0**127)]
    options = {"round_mode": mode, "saturate": saturate}
    assert_identical(cast(x, ml.float8_e8m0fnu, **options), numpy_helper.to_float8e8m0(x, saturate, mode))
    beyond = cast(np.float32([0, 1e-40, np.inf, np.nan]), ml.float8_e8m0fnu, **options).view(np.uint8)
    assert beyond.tolist() == ([0, 0, 254, 255] if saturate else [255] * 4)
    assert cast(np.float32([3e38]), ml.float8_e8m0fnu, **options).view(np.uint8) == 255 - (saturate or mode == "down")


@pytest.mark.parametrize("source", ALL)
def test_every_pair_of_types(source):
    x = np.array([[0, 1, 1]]).astype(source)
    for target in ALL:
        assert cast(x, target).astype(np.float32).tolist() == [[0, 1, 1]]
        assert cast(x[:0], target).shape == (0, 3)


@pytest.mark.parametrize("dtype", [*PLAIN, *NARROW_INTEGERS])
def test_integers_wrap(dtype):
    x = np.int64([-(2**63), -40000, -200, -9, -1, 0, 5, 17, 200, 2**31, 2**63 - 1])
    expected = (x & 15).astype(np.uint8).astype(dtype) if dtype in NARROW_INTEGERS else x.astype(dtype)
    assert_identical(cast(x, dtype), expected)


@pytest.mark.parametrize("source", [np.float32, np.float64])
def test_floats_are_truncated(source):
    x = source([-128.9, -1.5, -0.9, 0.9, 2.5, 127.9] * 7)
    for dtype in (np.int8, np.int16, np.int32, np.int64):
        assert_identical(cast(x, dtype), x.astype(dtype))
    assert cast(source([255.9]), np.uint8) == 255
    assert cast(source([2.0**63]), np.uint64) == 2**63
    assert cast(source([np.nan, np.inf, -np.inf]), np.int64).tolist() == [0, 2**63 - 1, -(2**63)]
    assert cast(source([np.nan, 0.1, -0.0]), bool).tolist() == [True, True, False]
    assert cast(source([-9, -8.5, 7.9, 8]), ml.int4).tolist() == [0, -8, 7, 0]


@pytest.mark.parametrize("dtype", [*FLOAT8, *NARROW_INTEGERS])
def test_the_plans_own_cast_saturates(dtype):
    limits = (ml.finfo if dtype in FLOAT8 else ml.iinfo)(dtype)
    y = Plan().cast(to_tensor(np.float32([-1e9, 1e9])), DType(code_of(dtype)))
    assert to_array(y).astype(float).tolist() == [float(limits.min), float(limits.max)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
def test_floats_to_strings(dtype):
    check("Cast", [dtype([0, -0.0, 1, 0.1, 314.15926, 1e-7, 6e4, np.inf, -np.inf, np.nan])], to=TensorProto.STRING)


@pytest.mark.parametrize("x", [np.int8([-128, 5]), np.uint64([2**64 - 1]), np.bool_([0, 1]), np.zeros((0, 2), int)])
def test_integers_to_strings(x):
    check("Cast", [x], to=TensorProto.STRING)


def test_from_strings():
    check("Cast", [np.array(["3.14", "1E8", "+INF", "-inf", "NaN", " 7"], object)], to=TensorProto.FLOAT)
    check("Cast", [np.array(["-9223372036854775807", "100.5"], object)], to=TensorProto.INT64)
    check("Cast", [np.array([str(2**64 - 1)], object)], to=TensorProto.UINT64)
    check("Cast", [np.array(["0", "2"], object)], to=TensorProto.BOOL)


def test_cast_like_and_bit_cast():
    check("CastLike", [np.float32([1.5, -2.5]), np.int16([0])])
    assert run("BitCast", [np.float32([1])], opset=26, to=TensorProto.UINT32)[0].tolist() == [0x3F800000]


@pytest.mark.parametrize(
    ("op", "x", "attributes", "message"),
    [
        ("Cast", np.array(["seven"], object), {"to": TensorProto.FLOAT}, "cannot be cast to a number.*seven"),
        ("Cast", np.array(["INF"], object), {"to": TensorProto.INT32}, "cannot be cast to a number"),
        ("Cast", np.float32([1]), {"to": TensorProto.FLOAT8E8M0, "round_mode": "even"}, "up, nearest or down"),
        ("BitCast", np.uint8([1]), {"to": TensorProto.UINT4}, "same number of bits"),
    ],
)
def test_invalid(op, x, attributes, message):
    with pytest.raises(InvalidArgument, match=message):
        run(op, [x], opset=28, **attributes)
