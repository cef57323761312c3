"""Quantized data, and the arithmetic that the quantized operators are held to."""

import itertools

import numpy as np

MICROSOFT = {"domain": "com.microsoft"}
BYTES = [np.uint8, np.int8]
BYTE_PAIRS = list(itertools.product(BYTES, BYTES))


def integers(dtype, *shape, seed=0):
    """Over the type's whole range."""
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scales(size, *shape):
    return (size * np.random.default_rng(shape).uniform(0.5, 2, shape)).astype(np.float32)


def middle(dtype):
    return dtype(128 if dtype is np.uint8 else 0)


def saturated(x, zero):
    limits = np.iinfo(zero.dtype)
    return np.clip(np.rint(x) + zero.astype(np.float64), limits.min, limits.max).astype(zero.dtype)


def quantized(x, scale, zero):
    return saturated(x / scale, zero)


def dynamically_quantized(x):
    """The bytes, their scale and their zero point."""
    low, high = x.min(initial=0), x.max(initial=0)
    scale = (high - low) / np.float32(255) if high > low else np.float32(1)
    zero = saturated(-low / scale, np.uint8(0))
    return quantized(x, scale, zero), scale, zero


def dequantized(x, scale, zero):
    return centred(x, zero).astype(np.float32) * scale


def centred(x, zero):
    return x.astype(np.int64) - zero


def requantized(sums, x_scale, w_scale, y_scale, y_zero):
    return saturated(sums.astype(np.float32) * (x_scale * w_scale / y_scale), y_zero)


def assert_identical(results, expected):
    np.testing.assert_array_equal(results[0], expected, strict=True)
