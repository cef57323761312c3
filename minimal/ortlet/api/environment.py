"""What the process offers to every session: kernels, and onnxruntime's global switches."""

from __future__ import annotations

from typing import Any

from ortlet._core import kernel_info
from ortlet.runtime.threads import default_thread_count


def cpu_info() -> dict[str, Any]:
    """The instruction set in use (`isa`), those that this processor has (`available`), and the default `threads`."""
    kernels = kernel_info()
    return {"isa": kernels["isa"], "available": kernels["available"], "threads": default_thread_count()}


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
