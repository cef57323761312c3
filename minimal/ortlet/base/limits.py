"""How much a model may ask for. Each limit is far above what real models need, and is listed in docs/errors.md."""

from __future__ import annotations

import os
import sys

from ortlet.base.cgroups import memory_allowances
from ortlet.errors import Fail

MAX_NODES = 2_000_000  # in a file, with those of its subgraphs
ALWAYS_ROOM = 4 << 20  # so little memory is not worth asking the system about
# A system that overcommits would grant more, and kill the process once it was used.
if sys.platform == "win32":
    import ctypes

    _status = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX, which begins with its own size
    ctypes.windll.kernel32.GlobalMemoryStatusEx(_status)
    PHYSICAL_MEMORY: int = _status[1]
else:
    PHYSICAL_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def default_memory_limit() -> int:
    return min([PHYSICAL_MEMORY, *(allowance.limit for allowance in memory_allowances())])


def require_within_limit(what: str, size: int, limit: int | None) -> int:
    """None is the default limit, which is looked up only for what is large. Returns a size that is known to pass."""
    if limit is None:
        limit = ALWAYS_ROOM if size <= ALWAYS_ROOM else default_memory_limit()
    if size > limit:
        raise Fail(f"{what} would take {size:,} bytes, and the limit is {limit:,} (session.memory_limit)")
    return limit


def require_spare(size: int, promised: int) -> int:
    """Raises unless the process could fill `size` more bytes, and those `promised`. Returns how many that leaves."""
    left = sys.maxsize
    for limit, spare in memory_allowances():
        spare = max(spare - promised - ALWAYS_ROOM - size // 256, 0)  # page tables are charged too
        if size > spare:
            raise Fail(
                f"out of memory: {size:,} more bytes are needed, but the process's container or cgroup has only "
                f"{spare:,} to spare, and the limit is {limit:,}"
            )
        left = min(left, spare - size)
    return left
