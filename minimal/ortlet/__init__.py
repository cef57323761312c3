"""A small, fast ONNX runtime for edge devices, with onnxruntime's Python API."""

from ortlet import compat, errors
from ortlet.api.binding import IOBinding
from ortlet.api.environment import (
    cpu_info,
    disable_telemetry_events,
    enable_telemetry_events,
    get_device,
    preload_dlls,
    set_default_logger_verbosity,
)
from ortlet.api.metadata import ModelMetadata, NodeArg, NodeGroup, NodeInfo
from ortlet.api.options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from ortlet.api.providers import (
    ExecutionProvider,
    get_all_providers,
    get_available_providers,
    register_execution_provider,
    unregister_execution_provider,
)
from ortlet.api.session import InferenceSession, SessionStats
from ortlet.api.value import OrtValue
from ortlet.base.configuration import VERSION
from ortlet.errors import Fail, InternalError, InvalidArgument, InvalidGraph, InvalidProtobuf, NoSuchFile, OrtletError
from ortlet.observe.log import set_default_logger_severity

__version__ = VERSION
NotImplemented = errors.Unsupported  # left out of __all__, so that `import *` does not hide the builtin

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "ExecutionProvider",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InternalError",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "NodeGroup",
    "NodeInfo",
    "OrtValue",
    "OrtletError",
    "RunOptions",
    "SessionOptions",
    "SessionStats",
    "compat",
    "cpu_info",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "preload_dlls",
    "register_execution_provider",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "unregister_execution_provider",
]
