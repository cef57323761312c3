"""What the process offers to every session: kernels, and onnxruntime's global switches."""

from __future__ import annotations

from typing import Any

from ortlet._core import kernel_info
from ortlet.api import shared_settings
from ortlet.base.configuration import VERSION
from ortlet.runtime.threads import default_thread_count


def cpu_info() -> dict[str, Any]:
    """The instruction set in use (`isa`), those that this processor has (`available`), and the default `threads`."""
    kernels = kernel_info()
    return {"isa": kernels["isa"], "available": kernels["available"], "threads": default_thread_count()}


def get_version_string() -> str:
    """ortlet's own version. Under `compat.install`, `onnxruntime.get_version_string` gives that of the API."""
    return VERSION


def get_build_info() -> str:
    """One line on this build, for a log."""
    return f"ortlet {VERSION}, with kernels for {', '.join(kernel_info()['available'])} on this processor"


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """The threads of later sessions whose `use_per_session_threads` is False. There is one pool, of the larger size."""
    shared_settings.threads = max(intra_op_num_threads, inter_op_num_threads)


def get_device() -> str:
    """Always "CPU"."""
    return "CPU"


def disable_telemetry_events() -> None:
    """Does nothing: ortlet has no telemetry."""


def enable_telemetry_events() -> None:
    """Does nothing: ortlet has no telemetry."""


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """Does nothing: ortlet needs no other library."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing: as in onnxruntime's release builds, severity 0 shows all that there is."""
