"""How much a model may ask for. Each limit is far above what real models need, and is listed in docs/errors.md."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from ortlet.errors import Fail

if TYPE_CHECKING:
    from ortlet._core import Tensor

MAX_NODES = 2_000_000  # in a file, with those of its subgraphs
# The default for a session. A system that overcommits would grant more, and kill the process once it was used.
if sys.platform == "win32":
    import ctypes

    _status = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX, which begins with its own size
    ctypes.windll.kernel32.GlobalMemoryStatusEx(_status)
    PHYSICAL_MEMORY: int = _status[1]
else:
    PHYSICAL_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def over_memory_limit(what: Tensor | str, size: int, limit: int) -> Fail:
    subject = what if isinstance(what, str) else f"a {what.dtype} tensor of shape {list(what.shape)}"
    return Fail(f"{subject} would take {size:,} bytes, and the limit is {limit:,} (session.memory_limit)")
