"""How many threads a session uses unless it is told."""

from __future__ import annotations

import os
from functools import cache

from ortlet._core import performance_cores
from ortlet.base.cgroups import processor_quotas, read

CAPACITY_FILE = "/sys/devices/system/cpu/cpu{}/cpu_capacity"  # how fast a core is, beside the others


def default_thread_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        cores = _count_big(frozenset(os.sched_getaffinity(0)))
    else:
        cores = performance_cores() or os.cpu_count() or 1
    return min([cores, *processor_quotas()])  # more threads than a quota would only be throttled


@cache
def _count_big(cores: frozenset[int]) -> int:
    """Every step would wait for the last tile of a little core."""
    capacities = [int(word) for core in cores for word in read(CAPACITY_FILE.format(core)).split()]
    return len(cores) - sum(2 * capacity <= max(capacities) for capacity in capacities) or len(cores)
