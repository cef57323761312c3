"""Execution providers: the interface that one implements, the registry, and a session's choice among them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ortlet.api.value import OrtValue
from ortlet.errors import InvalidValue
from ortlet.interop.arrays import to_numpy

if TYPE_CHECKING:
    from ortlet.api.metadata import NodeGroup, NodeInfo

CPU = "CPUExecutionProvider"
XNNPACK = "XnnpackExecutionProvider"
THREADS = "intra_op_num_threads"  # XNNPACK's option, and the only one of either provider that means anything here

ProviderOptions: TypeAlias = Mapping[Any, Any]
Provider: TypeAlias = str | tuple[str, ProviderOptions]


class ExecutionProvider:
    """Runs part of a model in place of ortlet's kernels. Each session that names it makes an instance of its own."""

    fuses = True
    """Whether claimed nodes come to `compile` in groups that are as large as possible, or one by one."""

    def __init__(self, options: dict[str, str]) -> None:
        self.options = options

    def claims(self, node: NodeInfo) -> bool:
        """Whether to take a node that no provider of higher priority took."""
        raise NotImplementedError

    def compile(self, group: NodeGroup) -> Callable[..., Sequence[Any]]:
        """A function from the group's inputs to a list of its outputs, which several threads may call at once."""
        raise NotImplementedError

    def to_device(self, value: OrtValue) -> Any:
        """Moves an input in. Its memory must be neither changed nor kept. By default, a read-only NumPy array."""
        data = to_numpy(value._data)
        if value.is_tensor():
            data.flags.writeable = False
        return data

    def from_device(self, data: Any) -> Any:
        """Moves an output out, as anything that `run` takes for an input."""
        return data


class Choice(NamedTuple):
    """A provider as a session has it, whatever becomes of the registry."""

    kind: type[ExecutionProvider] | None  # None for ortlet's own kernels
    options: dict[str, str]


_registry: dict[str, type[ExecutionProvider]] = {}


def register_execution_provider(name: str, provider: type[ExecutionProvider]) -> None:
    """Lets new sessions ask for a subclass of ExecutionProvider by this name."""
    if not (isinstance(name, str) and isinstance(provider, type) and issubclass(provider, ExecutionProvider)):
        raise TypeError(f"expected a name and a subclass of ExecutionProvider, not {name!r} and {provider!r}")
    if name in get_available_providers():
        raise InvalidValue(f"there is already a provider named {name!r}")
    _registry[name] = provider


def unregister_execution_provider(name: str) -> None:
    """Frees the name. Sessions that use the provider keep it."""
    if _registry.pop(name, None) is None:
        raise InvalidValue(f"no provider was registered as {name!r}")


def get_available_providers() -> list[str]:
    """The providers that a session may ask for. The last two both mean ortlet's own kernels."""
    return [*_registry, XNNPACK, CPU]


def get_all_providers() -> list[str]:
    """The same as `get_available_providers`."""
    return get_available_providers()


def choose_providers(
    providers: Sequence[Provider] | None, options: Sequence[ProviderOptions] | None
) -> dict[str, Choice]:
    """Each requested provider that exists, in order of priority. The CPU is always among them."""
    requests = [providers] if isinstance(providers, str) else list(providers or ())
    if options and len(options) != len(requests):
        raise InvalidValue(f"there are {len(requests)} providers, but {len(options)} sets of provider options")
    chosen: dict[str, Choice] = {}
    for position, request in enumerate(requests):
        match request:
            case str(name):
                settings = options[position] if options else {}
            case (str(name), Mapping() as settings):
                pass
            case _:
                raise InvalidValue(f"a provider is a name, or a pair of a name and a dict, not {request!r}")
        if name in (CPU, XNNPACK):
            chosen.setdefault(name, Choice(None, _options_in_effect(name, settings)))
        elif kind := _registry.get(name):
            chosen.setdefault(name, Choice(kind, {str(key): str(value) for key, value in settings.items()}))
        else:
            warnings.warn(f"provider {name!r} is not available in ortlet, which will use the CPU", stacklevel=3)
    chosen.setdefault(CPU, Choice(None, {}))
    return chosen


def _options_in_effect(provider: str, options: ProviderOptions) -> dict[str, str]:
    if provider != XNNPACK or THREADS not in options:
        return {}
    if not str(options[THREADS]).isdecimal():
        raise InvalidValue(f"{THREADS} must be a count, not {options[THREADS]!r}")
    return {THREADS: str(options[THREADS])}
