"""Where the random operators that have no seed of their own get one."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator

_seeds: Iterator[int] | None = None


def set_seed(seed: int) -> None:
    """Makes the random operators of the sessions that follow repeat their numbers whenever it is called again."""
    global _seeds
    _seeds = itertools.count(seed * 0x9E3779B97F4A7C15)  # so that the streams of neighbouring seeds differ


def next_seed() -> int:
    return int.from_bytes(os.urandom(8)) if _seeds is None else next(_seeds) % 2**64
