"""From float weights to integers and their scales."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ortlet_full.common.arrays import Array

BLOCK_SIZE = 32
SMALLEST_SCALE = 2.0**-60  # the product of two is still a normal float32
_SPANS = (1.0, 1.06, 1.03, 0.98, 0.96, 0.94, 0.92, 0.9, 0.87)  # shares of a block's range for the grid to span
_BLOCKS_AT_A_TIME = 2048  # so that the search works within the cache


class Blocks(NamedTuple):
    """A weight is `(code - zero point) * scale`."""

    codes: Array  # [rows, blocks, BLOCK_SIZE], from 0 to 15
    scales: Array  # [rows, blocks]
    zero_points: Array


def to_int8(
    weights: Array, axis: int, least_scales: Array | float = 0.0, *, is_filter: bool = False
) -> tuple[Array, Array]:
    """Symmetric codes, and a scale for each position along the axis."""
    others = tuple(other for other in range(weights.ndim) if other != axis)
    scales = np.maximum(np.abs(weights).max(others) / 127, np.maximum(least_scales, SMALLEST_SCALE)).astype(np.float32)
    steps = weights / np.expand_dims(scales, others)
    codes = _round_keeping_sums(steps.reshape(len(steps) * steps.shape[1], -1)) if is_filter else np.rint(steps)
    return codes.astype(np.int8).reshape(weights.shape), scales


def _round_keeping_sums(windows: Array) -> Array:
    """Rounds the closest calls the other way, until each window's sum is within half a step.

    Neighbouring pixels are alike, so the error of the sum matters more than that of each tap.
    """
    codes = np.rint(windows)
    excess = np.rint((codes - windows).sum(1, keepdims=True))
    ranks = (np.sign(excess) * (windows - codes)).argsort(1, kind="stable").argsort(1)
    balanced: Array = np.clip(codes - np.sign(excess) * (ranks < np.abs(excess)), -127, 127)
    return balanced


def to_int4(rows: Array) -> Blocks:
    """Each row in blocks, the last of them padded with zeros."""
    blocks = np.pad(rows, ((0, 0), (0, -rows.shape[1] % BLOCK_SIZE))).reshape(-1, BLOCK_SIZE)
    parts = [_search(blocks[start : start + _BLOCKS_AT_A_TIME]) for start in range(0, len(blocks), _BLOCKS_AT_A_TIME)]
    codes, scales, zero_points = map(np.concatenate, zip(*parts))
    return Blocks(
        codes.reshape(len(rows), -1, BLOCK_SIZE), scales.reshape(len(rows), -1), zero_points.reshape(len(rows), -1)
    )


def _search(blocks: Array) -> tuple[Array, Array, Array]:
    """Rounds to several grids, fits each scale by least squares, and keeps the closest. The first is plain rounding."""
    columns = np.ascontiguousarray(blocks.T)  # NumPy reduces much faster across rows than along short ones
    low, high = columns.min(0, initial=0), columns.max(0, initial=0)
    grids = np.maximum(np.outer(np.array(_SPANS, np.float32) / 15, high - low), SMALLEST_SCALE)
    zero_points = np.clip(np.rint(7.5 - (low + high) / 2 / grids), 0, 15)

    def steps_on(grid: Array, zero_point: Array) -> Array:
        steps: Array = np.minimum(np.maximum(np.rint(columns / grid), -zero_point), 15 - zero_point)
        return steps

    scales, explained = np.empty_like(grids), np.empty(grids.shape)
    for trial, steps in enumerate(map(steps_on, grids, zero_points)):
        overlap = np.einsum("ij,ij->j", columns, steps)
        scales[trial] = overlap / np.maximum(np.einsum("ij,ij->j", steps, steps), 1)
        explained[trial] = overlap.astype(np.float64) * scales[trial]  # the squared error is |weights|² less this
    best = explained.argmax(0), np.arange(len(blocks))
    codes = steps_on(grids[best], zero_points[best]) + zero_points[best]
    return codes.T.astype(np.uint8), scales[best], zero_points[best].astype(np.uint8)


def in_pairs(codes: Array) -> Array:
    """Two codes in a byte along the last axis, the first in the low bits."""
    even = np.pad(codes, [*[(0, 0)] * (codes.ndim - 1), (0, codes.shape[-1] % 2)])
    packed: Array = even[..., ::2] | even[..., 1::2] << 4
    return packed
