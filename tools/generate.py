"""Writes the files that follow from manifest.toml and from the operators' decorators. --check only compares."""

import pkgutil
import sys
import traceback
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from unittest import mock

from ortlet_full.reduce import generated
from ortlet_full.reduce.catalog import Catalog
from ortlet_full.reduce.manifest import Manifest, Selection
from ortlet_full.reduce.tree import PACKAGE

ROOT = Path(__file__).parents[1]


def find_operators() -> dict[str, str]:
    """The module in ortlet.ops that defines each operator as it is imported."""
    registry, homes = import_module("ortlet.plan.registry"), {}

    def noting(*names, define=registry.operator, **options):
        importing = next(
            frame for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_name == "<module>"
        )
        home = importing.f_globals["__name__"].removeprefix("ortlet.ops.")
        for name in names:
            if homes.setdefault(name, home) != home:
                sys.exit(f"{name} is defined in both {homes[name]} and {home}, so only one would be imported")
        return define(*names, **options)

    with mock.patch.object(registry, "operator", noting):
        for module in pkgutil.walk_packages(import_module("ortlet.ops").__path__, "ortlet.ops."):
            import_module(module.name)
    return homes


def texts() -> Iterator[tuple[Path, str]]:
    manifest, types = Manifest(ROOT), Catalog(ROOT / PACKAGE).types
    everything = Selection(set(manifest.steps), set(manifest.kernels), set(manifest.functions), set(types))
    yield generated.INCLUDES, generated.cython_includes(manifest, everything)
    yield generated.DEFINES, generated.c_defines(manifest, everything, types, manifest.instruction_sets.keys())
    # This comes last, since an operator cannot be imported until its steps have been compiled.
    operators = find_operators()
    yield generated.CONFIGURATION, generated.python_configuration(manifest.version, operators, manifest.control_flow)


def main() -> None:
    for path, text in texts():
        if (ROOT / path).read_text("utf-8") != text:
            if "--check" in sys.argv:
                sys.exit(f"{path} is out of date: run `make generate`")
            (ROOT / path).write_text(text, "utf-8")


if __name__ == "__main__":
    main()
