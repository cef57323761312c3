"""Compares a model with the float one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf, sqrt
from time import perf_counter
from typing import Any

import numpy as np

from ortlet import InferenceSession
from ortlet_full.common.arrays import Array
from ortlet_full.quantizer.samples import Sample

_LEAST_ROUNDS, _LEAST_SECONDS = 5, 0.1


def error_of(actual: Sequence[Sequence[Any]], expected: Sequence[Sequence[Any]]) -> float:
    """That of the worst output, given the outputs for each sample."""
    return max(map(_output_error, zip(*actual), zip(*expected)))


def _output_error(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """For floats, the norm of the difference over that of the values. For labels, the share that differ."""
    ours, theirs = list(_arrays(actual)), list(_arrays(expected))
    if [array.shape for array in ours] != [array.shape for array in theirs]:
        return inf
    if all(array.dtype.kind in "biuOU" for array in theirs):
        return sum(int(np.sum(a != b)) for a, b in zip(ours, theirs)) / max(sum(array.size for array in theirs), 1)
    noise = signal = 0.0
    for a, b in zip(ours, theirs):
        finite = np.isfinite(b)
        if not np.isfinite(a[finite]).all() or not np.array_equal(a[~finite], b[~finite], equal_nan=True):
            return inf
        exact = b[finite].astype(np.float64)
        noise += np.square(a[finite] - exact).sum()
        signal += np.square(exact).sum()
    return sqrt(noise / signal) if signal else inf if noise else 0.0


def _arrays(output: Any) -> Iterator[Array]:
    if isinstance(output, list | tuple):
        for element in output:
            yield from _arrays(element)
    elif output is not None:
        yield np.asarray(list(output.values()) if isinstance(output, dict) else output)


def best_seconds(sessions: Sequence[InferenceSession], sample: Sample) -> list[float]:
    """They take turns, so that other work on the machine slows them alike."""
    best, rounds, end = [inf] * len(sessions), 0, perf_counter() + _LEAST_SECONDS
    while rounds < _LEAST_ROUNDS or perf_counter() < end:
        for position, session in enumerate(sessions):
            start = perf_counter()
            sample.run(session)
            best[position] = min(best[position], perf_counter() - start)
        rounds += 1
    return best
