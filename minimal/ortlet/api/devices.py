"""onnxruntime's devices and allocators, as far as they mean the CPU."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from ortlet.api import shared_settings
from ortlet.api.value import require_cpu
from ortlet.errors import InvalidCall


class OrtAllocatorType(IntEnum):
    """With ORT_DEVICE_ALLOCATOR, a session keeps no arena between calls."""

    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    """All of these mean the CPU's memory."""

    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtDeviceMemoryType(IntEnum):
    """Both of these mean the CPU's memory."""

    DEFAULT = 0
    HOST_ACCESSIBLE = 5


class OrtDevice:
    """The CPU, which is the only device."""

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        require_cpu(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return 0

    def device_vendor_id(self) -> int:
        return 0

    def device_mem_type(self) -> int:
        return int(OrtDeviceMemoryType.DEFAULT)


class OrtMemoryInfo(NamedTuple):
    """Describes an allocator. The CPU's is named "Cpu"."""

    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType
    device_mem_type: OrtDeviceMemoryType = OrtDeviceMemoryType.DEFAULT
    device_vendor_id: int = 0


CPU_MEMORY = OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtArenaCfg:
    """Made from a dict, or from the first four settings in order. `max_mem` is a memory limit, unless it is 0.

    The others say how onnxruntime's arena grows. ortlet's is planned to the byte, and has no use for them.
    """

    __slots__ = (
        "max_mem",
        "arena_extend_strategy",
        "initial_chunk_size_bytes",
        "max_dead_bytes_per_chunk",
        "initial_growth_chunk_size_bytes",
        "max_power_of_two_extend_bytes",
    )
    max_mem: int

    def __init__(self, settings: Mapping[str, int] | int, /, *others: int) -> None:
        if len(others) != (0 if isinstance(settings, Mapping) else 3):
            raise TypeError("OrtArenaCfg takes a dict, or four numbers")
        given = settings if isinstance(settings, Mapping) else dict(zip(self.__slots__, (settings, *others)))
        if unknown := given.keys() - self.__slots__:
            raise InvalidCall(f"OrtArenaCfg has no setting {min(unknown)!r}")
        for name in self.__slots__:
            setattr(self, name, given.get(name, 0 if name == "max_mem" else -1))


def create_and_register_allocator(memory_info: OrtMemoryInfo, arena: OrtArenaCfg | None) -> None:
    """Applies to each later session whose `session.use_env_allocators` is 1."""
    require_cpu(memory_info.name)
    shared_settings.keep_memory = memory_info.allocator_type == OrtAllocatorType.ORT_ARENA_ALLOCATOR
    shared_settings.memory_limit = max(arena.max_mem, 0) if arena else 0


def create_and_register_allocator_v2(
    provider: str, memory_info: OrtMemoryInfo, options: Mapping[str, str], arena: OrtArenaCfg | None
) -> None:
    """The same, for the CPU's provider, which has no options."""
    if provider != "CPUExecutionProvider" or options:
        raise InvalidCall(f"only CPUExecutionProvider has an allocator, and it has no options: not {provider!r}")
    create_and_register_allocator(memory_info, arena)
