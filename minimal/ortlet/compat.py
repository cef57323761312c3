"""Puts ortlet under an application that imports onnxruntime."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping

import ortlet
from ortlet.api import plugins

__all__ = ["ONNXRUNTIME_VERSION", "install"]

ONNXRUNTIME_VERSION = "1.32.0"
"""The release of onnxruntime whose API ortlet follows."""

# Applications import these to catch them. Nothing in ortlet raises them.
_OTHER_ERRORS: tuple[str, ...] = ("EPFail", "EngineError", "ModelLoaded", "NoModel", "NotFound", "RuntimeException")
_OTHER_ERRORS += ("DeviceReset", "ModelLoadCanceled", "ModelRequiresCompilation")


def install() -> None:
    """From here on, `import onnxruntime` gives ortlet in this process. Call it before importing the application."""
    existing = getattr(sys.modules.get("onnxruntime"), "InferenceSession", None)
    if existing is ortlet.InferenceSession:
        return
    if existing is not None:
        warnings.warn("onnxruntime is already imported, and the modules that imported it keep it", stacklevel=2)
    for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
        del sys.modules[name]

    api = {name: getattr(ortlet, name) for name in ortlet.__all__}
    errors = {name: type(name, (ortlet.OrtletError,), {}) for name in _OTHER_ERRORS}
    errors["NotImplemented"] = ortlet.NotImplemented
    package = {"__version__": ONNXRUNTIME_VERSION, "version": ONNXRUNTIME_VERSION, "package_name": "onnxruntime"}
    _add_module("onnxruntime", api | package | {"get_version_string": lambda: ONNXRUNTIME_VERSION})
    for name in "backend", "backend.backend":
        _add_module(f"onnxruntime.{name}", {"__getattr__": _from_backend})
    _add_module("onnxruntime.capi", {})
    _add_module("onnxruntime.capi.build_and_package_info", package)
    _add_module("onnxruntime.capi.onnxruntime_inference_collection", api | {"Session": ortlet.InferenceSession})
    _add_module("onnxruntime.capi.onnxruntime_pybind11_state", api | errors)
    _add_module("onnxruntime.capi._pybind_state", api | errors)


def _from_backend(name: str) -> object:
    """ONNX's backend interface comes with the converter, which is slow to import."""
    if name.startswith("__"):
        raise AttributeError(name)
    if not plugins.is_installed("backend"):
        raise ImportError("onnxruntime.backend needs ortlet-full, which is not installed here")
    backend = plugins.load("backend")
    return backend if name == "OnnxRuntimeBackend" else getattr(backend, "run_model" if name == "run" else name)


def _add_module(name: str, contents: Mapping[str, object]) -> None:
    from importlib import machinery, util

    # With a spec, libraries that probe with find_spec see it. As an empty package, it hides the real submodules.
    module = sys.modules[name] = util.module_from_spec(machinery.ModuleSpec(name, None, is_package=True))
    vars(module).update(contents)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)
