"""How many threads a session uses unless it is told."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from functools import cache

from ortlet._core import performance_cores

MEMBERSHIP_FILE = "/proc/self/cgroup"  # lines of number:controllers:path
CGROUPS = "/sys/fs/cgroup"
# By controller, the files with a group's share of processor time and the period that it is of: cgroup 2, then 1.
QUOTA_FILES = {"": ("cpu.max",), "cpu": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}
CAPACITY_FILE = "/sys/devices/system/cpu/cpu{}/cpu_capacity"  # how fast a core is, beside the others


def default_thread_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        cores = _count_big(frozenset(os.sched_getaffinity(0)))
    else:
        cores = performance_cores() or os.cpu_count() or 1
    return min([cores, *_quotas()])


@cache
def _count_big(cores: frozenset[int]) -> int:
    """Every step would wait for the last tile of a little core."""
    try:
        capacities = [int(word) for core in cores for word in _read(CAPACITY_FILE.format(core)).split()]
    except (OSError, ValueError):
        return len(cores)
    return sum(2 * capacity > max(capacities) for capacity in capacities) or len(cores)


def _quotas() -> Iterator[int]:
    """Those of this process's group and of each above it. More threads than any would only be throttled."""
    groups = _own_groups()
    for controller, files in QUOTA_FILES.items():
        parts = groups.get(controller, "").rstrip("/").split("/")
        for depth in range(len(parts)):  # a container may see only the first, which is then its own
            folder = "/".join([CGROUPS, controller, *parts[: depth + 1]])
            try:
                quota, period = (int(word) for name in files for word in _read(f"{folder}/{name}").split())
            except (OSError, ValueError):  # no such group, or "max"
                continue
            if quota > 0 and period > 0:
                yield math.ceil(quota / period)


def _own_groups() -> dict[str, str]:
    try:
        lines = [line.split(":", 2) for line in _read(MEMBERSHIP_FILE).splitlines()]
        return {controller: path for _, controllers, path in lines for controller in controllers.split(",")}
    except (OSError, ValueError):
        return {}


def _read(path: str) -> str:
    with open(path, "rb") as file:  # noqa: PTH123 - pathlib is slow to import
        return os.fsdecode(file.read())
