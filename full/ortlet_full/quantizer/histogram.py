"""What calibration remembers of a tensor, in memory that does not grow with the samples."""

from __future__ import annotations

from math import frexp
from typing import NamedTuple

import numpy as np

from ortlet_full.common.arrays import Array
from ortlet_full.quantizer.rounding import SMALLEST_SCALE

_BINS = 4096
_SHARES = np.linspace(1, 0.3, 15)  # of each end of the range, to try as the end of the grid


class Grid(NamedTuple):
    """The 256 values that a uint8 stands for."""

    scale: float
    zero_point: int


class Histogram:
    def __init__(self) -> None:
        self._low = self._high = 0.0
        self._exponent = frexp(SMALLEST_SCALE)[1]  # the bins reach this power of two on either side of zero
        self._counts = np.zeros(_BINS, np.int64)

    def add(self, values: Array) -> None:
        """They must be finite. Zeros are not counted, since every grid holds them exactly."""
        self._low, self._high = float(values.min(initial=self._low)), float(values.max(initial=self._high))
        while max(-self._low, self._high) >= 2.0**self._exponent:
            self._counts = np.pad(self._counts.reshape(-1, 2).sum(1), _BINS // 4)
            self._exponent += 1
        bins = np.floor(values.ravel() / np.float32(self._bin_width)).astype(np.intp) + _BINS // 2
        self._counts += np.bincount(bins, minlength=_BINS)
        self._counts[_BINS // 2] -= np.count_nonzero(values == 0)

    def grid(self) -> Grid:
        """The one with the least squared error, which may give up a few outliers for finer steps."""
        centres = np.clip((np.arange(_BINS) - _BINS // 2 + 0.5) * self._bin_width, self._low, self._high)
        lows, highs = self._low * _SHARES[:, None], self._high * _SHARES[:, None]
        below = np.maximum(lows - centres, 0) ** 2 @ self._counts
        above = np.maximum(centres - highs, 0) ** 2 @ self._counts
        scales = (highs.T - lows) / 255
        errors = below[:, None] + above + scales**2 / 12 * self._counts.sum()
        low, high = np.unravel_index(errors.argmin(), errors.shape)
        scale = float(np.float32(max(float(scales[low, high]), SMALLEST_SCALE))) if self._high > self._low else 1.0
        return Grid(scale, round(-float(lows[low, 0]) / scale))

    @property
    def _bin_width(self) -> float:
        return 2.0**self._exponent / (_BINS // 2)
