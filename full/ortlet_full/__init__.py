"""Optimizes ONNX models and exports them in ORT format."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import ortlet_full.backend as backend
    from ortlet_full.converter.pipeline import convert, convert_to_bytes
    from ortlet_full.quantizer.pipeline import quantize

__all__ = ["backend", "convert", "convert_to_bytes", "quantize"]


def __getattr__(name: str) -> Any:
    # Every `ortlet` command imports this package, and most should not wait for onnx to load.
    if name == "backend":
        return import_module("ortlet_full.backend")
    if name == "quantize":
        return import_module("ortlet_full.quantizer.pipeline").quantize
    if name in __all__:
        return getattr(import_module("ortlet_full.converter.pipeline"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
