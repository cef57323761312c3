"""The beginning of a reduced wheel's `ortlet/__init__.py`, which imports the modules that follow it in that file."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType


class _Bundle:
    def __init__(self) -> None:
        self._modules: dict[str, tuple[CodeType, bool]] = {}
        sys.meta_path.insert(0, self)

    def add(self, name: str, is_package: bool = False) -> Callable[[Callable[[], None]], None]:
        """Takes a function whose body is the module's."""
        return lambda body: self._modules.update({name: (body.__code__, is_package)})

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        spec = ModuleSpec(name, self, origin=__file__, is_package=self._modules[name][1])  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(self._modules[module.__name__][0], vars(module))
