"""The options of a session and of a run."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from enum import IntEnum
from operator import index
from typing import Any, TypeAlias

from ortlet._core import Flag
from ortlet.api import shared_settings
from ortlet.api.value import OrtValue
from ortlet.errors import InvalidCall, Unsupported
from ortlet.runtime.settings import Settings

__all__ = ["ExecutionMode", "ExecutionOrder", "GraphOptimizationLevel", "RunOptions", "SessionOptions"]

CustomOperators: TypeAlias = dict[tuple[str, str], Callable[..., Any]]

SHRINK_ARENA = "memory.enable_memory_arena_shrinkage"
MEMORY_LIMIT = "session.memory_limit"
UNOPTIMIZED = "session.model_is_unoptimized"
VERIFY_WEIGHTS = "session.verify_weights"
EXTERNAL_FOLDER = "session.model_external_initializers_file_folder_path"
_SWITCH = ("0", "1")
# The values that each key may take; None allows any. Setting a key that is not here draws a warning.
_SESSION_KEYS: dict[str, tuple[str, ...] | None] = {
    "debug.dump_folder": None,
    "debug.dump_nodes": None,
    "optimization.disable_specified_optimizers": None,
    "optimization.minimal_build_optimizations": ("", "save", "apply"),
    "session.disable_prepacking": _SWITCH,
    "session.disable_quant_qdq": _SWITCH,
    "session.enable_saved_runtime_optimizations": _SWITCH,
    MEMORY_LIMIT: None,
    UNOPTIMIZED: _SWITCH,
    "session.nchwc_block_size": ("8", "16"),
    EXTERNAL_FOLDER: None,
    "session.save_model_format": ("ORT", "ONNX"),
    "session.use_env_allocators": _SWITCH,
    "session.use_memory_mapped_ort_model": _SWITCH,
    "session.use_ort_model_bytes_directly": _SWITCH,
    "session.use_ort_model_bytes_for_initializers": _SWITCH,
    VERIFY_WEIGHTS: _SWITCH,
    # These ask for what ortlet does anyway, or tune a mechanism that it does not have.
    "session.inter_op.allow_spinning": _SWITCH,
    "session.intra_op.allow_spinning": _SWITCH,
    "session.load_model_format": ("ORT", "ONNX"),
    "session.qdqisint8allowed": _SWITCH,
    "session.x64quantprecision": _SWITCH,
}
_RUN_KEYS: dict[str, tuple[str, ...] | None] = {SHRINK_ARENA: None}


class GraphOptimizationLevel(IntEnum):
    """Fusions are made, and saved ones replayed, from ORT_ENABLE_EXTENDED up."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    """ORT_PARALLEL lets the session's threads run independent branches side by side."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    """ortlet has one order, which keeps few values alive at a time."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Options:
    """What both kinds of options have. Slots turn a misspelt option into an error."""

    __slots__ = ("log_severity_level", "log_verbosity_level", "logid", "_entries")

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self._entries: dict[str, str] = {}

    def _add_entry(self, key: str, value: str, known: dict[str, tuple[str, ...] | None]) -> None:
        if not (isinstance(key, str) and isinstance(value, str)):
            raise TypeError(f"a configuration key and its value are strings, not {key!r} and {value!r}")
        if key not in known:
            warnings.warn(f"the configuration key {key!r} has no effect in ortlet", stacklevel=3)
        elif (allowed := known[key]) and value not in allowed:
            raise InvalidCall(f"{key} must be {' or '.join(map(repr, allowed))}, not {value!r}")
        elif key == MEMORY_LIMIT and not value.isdecimal():
            raise InvalidCall(f"{key} must be a number of bytes, not {value!r}")
        self._entries[key] = value

    def _get_entry(self, key: str) -> str:
        if key not in self._entries:
            raise InvalidCall(f"{type(self).__name__} has no configuration entry {key!r}")
        return self._entries[key]


class SessionOptions(_Options):
    """How a model is loaded and run. A session takes a copy, so later changes do not reach it."""

    __slots__ = (
        "intra_op_num_threads",
        "graph_optimization_level",
        "optimized_model_filepath",
        "inter_op_num_threads",
        "execution_mode",
        "execution_order",
        "enable_cpu_mem_arena",
        "enable_mem_pattern",
        "enable_mem_reuse",
        "use_deterministic_compute",
        "use_per_session_threads",
        "profile_file_prefix",
        "enable_profiling",
        "_initializers",
        "_external_initializers",
        "_external_files",
        "_custom_operators",
        "_disabled_optimizers",
        "_sizes_by_name",
        "_sizes_by_denotation",
    )

    def __init__(self) -> None:
        super().__init__()
        self.intra_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.optimized_model_filepath: str | os.PathLike[str] = ""
        self.inter_op_num_threads = 0
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.execution_order = ExecutionOrder.DEFAULT
        self.enable_cpu_mem_arena = self.enable_mem_pattern = self.enable_mem_reuse = True
        self.use_deterministic_compute = False
        self.use_per_session_threads = True
        self.profile_file_prefix = "onnxruntime_profile_"
        self.enable_profiling = False
        self._initializers: dict[str, OrtValue] = {}
        self._external_initializers: dict[str, OrtValue] = {}
        self._external_files: dict[str, memoryview] = {}
        self._custom_operators: CustomOperators = {}
        self._disabled_optimizers: frozenset[str] = frozenset()  # by the session's own argument
        self._sizes_by_name: dict[str, int] = {}
        self._sizes_by_denotation: dict[str, int] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._add_entry(key, value, _SESSION_KEYS)

    def get_session_config_entry(self, key: str) -> str:
        return self._get_entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes the size of every input dimension that has this symbolic name."""
        self._sizes_by_name[name] = _checked_size(name, size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Fixes the size of every input dimension that has this denotation, such as DATA_BATCH, in any letter case."""
        self._sizes_by_denotation[denotation.lower()] = _checked_size(denotation, size)

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Takes the place of the model's initializer. Sessions share its memory and its packings: do not change it."""
        _add_tensor(self._initializers, name, value)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        """Gives an ONNX model these tensors in place of their external data, whose files are then not needed."""
        if len(names) != len(values):
            raise InvalidCall(f"there are {len(names)} names for {len(values)} initializers")
        for name, value in zip(names, values):
            _add_tensor(self._external_initializers, name, value)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """Gives an ONNX model the contents of all its files of external data, by the names that it has for them."""
        if not len(names) == len(buffers) == len(lengths):
            raise InvalidCall(f"there are {len(names)} names for {len(buffers)} buffers and {len(lengths)} lengths")
        for name, buffer, length in zip(names, buffers, lengths):
            content = memoryview(buffer).cast("B")
            if not 0 <= length <= len(content):
                raise InvalidCall(f"the buffer of {name!r} has {len(content)} bytes, not {length}")
            self._external_files[os.path.normpath(name)] = content[:length]

    def add_custom_op(self, domain: str, op_type: str, function: Callable[..., Any]) -> None:
        """Runs such nodes as `function(*arrays, **attributes)`, which returns an array or a tuple of them."""
        if not callable(function):
            raise TypeError(f"a custom operator is a function, not {type(function).__name__}")
        self._custom_operators["" if domain == "ai.onnx" else domain, op_type] = function

    def register_custom_ops_library(self, path: str) -> None:
        raise Unsupported(f"ortlet cannot load {path}: custom operators are Python functions: see add_custom_op")

    def __copy__(self) -> SessionOptions:
        twin = SessionOptions()
        for name in (*_Options.__slots__, *SessionOptions.__slots__):
            value = getattr(self, name)
            setattr(twin, name, value.copy() if isinstance(value, dict) else value)
        return twin

    def _settings(self) -> Settings:
        for name, kind in ("graph_optimization_level", GraphOptimizationLevel), ("execution_mode", ExecutionMode):
            if (choice := getattr(self, name)) not in list(kind):
                raise TypeError(f"{name} must be one of ortlet.{kind.__name__}, not {choice!r}")
        shares = self._is_on("session.use_env_allocators")
        limit = self._entries.get(MEMORY_LIMIT) or (shares and shared_settings.memory_limit) or None
        return Settings(
            keep_memory=shared_settings.keep_memory if shares else bool(self.enable_cpu_mem_arena),
            one_block=bool(self.enable_mem_pattern),
            reuse_memory=bool(self.enable_mem_reuse),
            prepack=not self._is_on("session.disable_prepacking"),
            parallel=self.execution_mode == ExecutionMode.ORT_PARALLEL,
            memory_limit=None if limit is None else min(int(limit), 2**63 - 1),
        )

    def _threads(self) -> int:
        return index(self.intra_op_num_threads) or (0 if self.use_per_session_threads else shared_settings.threads)

    def _reads_whole(self) -> bool:
        return not self._is_on("session.use_memory_mapped_ort_model", default=True)

    def _all_disabled_optimizers(self) -> frozenset[str]:
        listed = self._entries.get("optimization.disable_specified_optimizers", "")
        names = listed.replace(";", " ").replace(",", " ").split()
        if self._is_on("session.disable_quant_qdq"):
            names.append("QDQSelectorActionTransformer")
        return self._disabled_optimizers.union(names)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """Options that a stored pickle lacks keep their defaults."""
        SessionOptions.__init__(self)
        for name, value in state[1].items():
            setattr(self, name, value)

    def _is_on(self, key: str, default: bool = False) -> bool:
        return self._entries[key] == "1" if key in self._entries else default


def _add_tensor(initializers: dict[str, OrtValue], name: str, value: OrtValue) -> None:
    if not (isinstance(value, OrtValue) and value.is_tensor()):
        raise InvalidCall(f"initializer {name!r} must be an OrtValue that holds a tensor")
    if name in initializers:
        raise InvalidCall(f"initializer {name!r} has already been added")
    initializers[name] = value


def _checked_size(dimension: str, size: int) -> int:
    if not hasattr(size, "__index__") or size < 0:
        raise InvalidCall(f"dimension {dimension!r} cannot have the size {size!r}")
    return int(size)


class RunOptions(_Options):
    """Options for any number of runs, which `terminate` stops together."""

    __slots__ = ("only_execute_path_to_fetches", "_terminate")

    def __init__(self) -> None:
        super().__init__()
        self.only_execute_path_to_fetches = False
        self._terminate = Flag()

    @property
    def terminate(self) -> bool:
        """While this is set, from any thread, runs that have these options raise `Fail` at their next step."""
        return self._terminate.value

    @terminate.setter
    def terminate(self, terminate: bool) -> None:
        self._terminate.value = terminate

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._add_entry(key, value, _RUN_KEYS)

    def get_run_config_entry(self, key: str) -> str:
        return self._get_entry(key)
