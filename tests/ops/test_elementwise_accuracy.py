"""The float32 functions against double, in units in the last place, over every binade and the special values."""

import math

import numpy as np
import pytest
from tests.ops.harness import run

SPECIAL = [0.0, np.inf, np.nan, 1.0, 0.5, 1.5, 2.5, 1e-45, 1e-39, 3.4028235e38, 88.5, 89.2, 2**23 - 0.5, 2**23 + 1]
_random = np.random.default_rng(0)
_POSITIVE = np.concatenate(
    [
        SPECIAL,
        _random.integers(0, 0x7F800000, 20_000, np.int32).view(np.float32),
        _random.uniform(0, 10, 20_000),
        _random.uniform(0, 100, 5_000),
        1 + _random.normal(size=5_000) * 10 ** _random.uniform(-7, -1, 5_000),
        np.arange(6_000) * (np.pi / 2),
    ]
).astype(np.float32)
POINTS = np.concatenate([_POSITIVE, -_POSITIVE])

erf = np.vectorize(math.erf)


def softplus(x):
    return np.logaddexp(x, 0)


# The reference, and the largest error allowed.
FUNCTIONS = {
    "Abs": (np.abs, 0),
    "Acos": (np.arccos, 4),
    "Acosh": (np.arccosh, 4),
    "Asin": (np.arcsin, 4),
    "Asinh": (np.arcsinh, 4),
    "Atan": (np.arctan, 2),
    "Atanh": (np.arctanh, 3),
    "Ceil": (np.ceil, 0),
    "Cos": (np.cos, 3),
    "Cosh": (np.cosh, 4),
    "Elu": (lambda x: np.where(x > 0, x, np.expm1(x)), 2),
    "Erf": (erf, 2),
    "Exp": (np.exp, 2),
    "Expm1": (np.expm1, 2),
    "Floor": (np.floor, 0),
    "Log": (np.log, 2),
    "Log1p": (np.log1p, 2),
    "Mish": (lambda x: x * np.tanh(softplus(x)), 5),
    "Neg": (np.negative, 0),
    "Reciprocal": (np.reciprocal, 0.5),
    "Round": (np.round, 0),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 3),
    "Sign": (np.sign, 0),
    "Sin": (np.sin, 3),
    "Sinh": (np.sinh, 4),
    "Softplus": (softplus, 3),
    "Sqrt": (np.sqrt, 0.5),
    "Swish": (lambda x: x / (1 + np.exp(-x)), 4),
    "Tan": (np.tan, 4),
    "Tanh": (np.tanh, 3),
}


def evaluate(op, x, **attributes):
    return run(op, [x], opset=29, **attributes)[0]


@pytest.mark.parametrize("op", FUNCTIONS)
def test_float32(op):
    function, allowed = FUNCTIONS[op]
    actual = evaluate(op, POINTS)
    with np.errstate(all="ignore"):
        exact = function(POINTS.astype(np.float64))
        rounded = exact.astype(np.float32)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(actual[~finite], rounded[~finite])
        distance = np.abs(actual - exact)[finite]
        error = distance / np.spacing(np.abs(rounded[finite]))
    error[distance < 1e-35] = 0  # the exponential flushes what would be subnormal
    assert error.max() <= allowed, POINTS[finite][error.argmax()]


@pytest.mark.parametrize("op", FUNCTIONS)
def test_double(op):
    x = POINTS[::50].astype(np.float64) * (1 + 1e-10)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(evaluate(op, x), FUNCTIONS[op][0](x), rtol=1e-14, atol=1e-300)


@pytest.mark.parametrize(
    "op", ["Asin", "Asinh", "Atan", "Atanh", "Ceil", "Erf", "Expm1", "Floor", "Log1p", "Round", "Sin", "Sinh", "Tan"]
)
def test_zeros_keep_their_sign(op):
    assert np.signbit(evaluate(op, np.float32([0.0, -0.0]))).tolist() == [False, True]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-7), (np.float64, 1e-15)])
@pytest.mark.parametrize(
    ("approximate", "gate"),
    [("none", lambda x: erf(x / 2**0.5)), ("tanh", lambda x: np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))],
)
def test_gelu(dtype, tolerance, approximate, gate):
    x = POINTS[np.isfinite(POINTS)].astype(np.float64)
    error = np.abs(evaluate("Gelu", x.astype(dtype), approximate=approximate) - x / 2 * (1 + gate(x)))
    assert (error <= tolerance * np.abs(x) + 1e-44).all()
    limits = evaluate("Gelu", np.array([-np.inf, -1e30, np.inf, np.nan], dtype), approximate=approximate)
    np.testing.assert_array_equal(limits, [np.nan, 0, np.inf, np.nan])  # by definition, -inf times 0


@pytest.mark.parametrize("op", ["Erf", "Gelu", "Log", "Sin"])
def test_a_result_does_not_depend_on_its_place(op):
    x = np.linspace(0.1, 20_000, 70, dtype=np.float32)[::-1] ** np.float32([1, 0.1] * 35)
    whole = evaluate(op, x)
    for start in range(1, 35):
        np.testing.assert_array_equal(evaluate(op, x[start:]), whole[start:])
