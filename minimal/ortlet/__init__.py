"""A small, fast ONNX runtime for edge devices, with onnxruntime's Python API."""

from typing import TYPE_CHECKING

from ortlet import compat, errors
from ortlet.api.binding import IOBinding
from ortlet.api.environment import (
    cpu_info,
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_device,
    get_version_string,
    preload_dlls,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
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
from ortlet.base.seeding import set_seed
from ortlet.errors import Fail, InternalError, InvalidArgument, InvalidGraph, InvalidProtobuf, NoSuchFile, OrtletError
from ortlet.observe.log import set_default_logger_severity

__version__ = VERSION
if TYPE_CHECKING:
    from ortlet.api.devices import (
        OrtAllocatorType,
        OrtArenaCfg,
        OrtDevice,
        OrtDeviceMemoryType,
        OrtMemoryInfo,
        OrtMemType,
        create_and_register_allocator,
        create_and_register_allocator_v2,
    )
    from ortlet.api.sparse import OrtSparseFormat, SparseTensor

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
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtDeviceMemoryType",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtSparseFormat",
    "OrtValue",
    "OrtletError",
    "RunOptions",
    "SessionOptions",
    "SessionStats",
    "SparseTensor",
    "compat",
    "cpu_info",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "register_execution_provider",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
    "unregister_execution_provider",
]


def __getattr__(name: str) -> object:
    """Few applications use these, and the others should not wait for them."""
    if name not in __all__:
        raise AttributeError(f"module 'ortlet' has no attribute {name!r}")
    from ortlet.api import devices, sparse

    return (vars(devices) | vars(sparse))[name]
