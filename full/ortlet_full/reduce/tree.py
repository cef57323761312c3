"""Writes the reduced copy of ortlet's sources that setup.py builds."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterable, Set
from pathlib import Path

from ortlet_full.reduce.catalog import Catalog, ReductionError, require_known, write_constant
from ortlet_full.reduce.config import Requirements, read_config
from ortlet_full.reduce.native_sources import (
    CythonSource,
    drop_spare_scalar_kernels,
    instruction_sets,
    keep_instruction_sets,
    keep_kernels,
)
from ortlet_full.reduce.python_sources import PythonSources

PACKAGE, KERNELS = Path("minimal", "ortlet"), Path("cython_kernels")
CONFIG_NAME = "required_operators.config"
BASIC_TYPES = {"bool", "float", "int32", "int64"}  # of conditions, scales, sums and indices, whatever the model's are


def reduce_sources(source: Path, destination: Path, configs: Iterable[Path], isa: str = "") -> None:
    """Without configs, all operators are kept; without `isa`, all instruction sets."""
    catalog, required = Catalog(source / PACKAGE), Requirements()
    parts = [read_config(path, catalog) for path in configs]
    for part in parts:
        required.update(part)
    if not parts:
        required.all_operators, required.types, required.optimizers = True, None, None
    if not required:
        raise ReductionError("the config lists no operators")
    names = parse_instruction_sets(isa, source)

    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(source / KERNELS, destination / KERNELS, ignore=shutil.ignore_patterns("*.pxi", "*.pyx"))
    package, config = destination / PACKAGE, required.to_config(with_types=True)
    python, types = reduce_package(source / PACKAGE, package, catalog, required)
    (package / CONFIG_NAME).write_text(config, "utf-8")
    digest = hashlib.sha256(f"{config}{sorted(names)}".encode()).hexdigest()
    write_constant(package / "__init__.py", "__version__", f"{catalog.version}+reduced.r{digest[:7]}")

    cython = CythonSource(source / KERNELS, python.native_names)
    (destination / KERNELS / "_core.pyx").write_text(cython.text, "utf-8")
    keep_kernels(destination / KERNELS, cython.attributes, python.strings | cython.strings, python.prefixes, types)
    if names:
        keep_instruction_sets(destination / KERNELS, names)
    else:
        drop_spare_scalar_kernels(destination / KERNELS)


def parse_instruction_sets(text: str, source: Path) -> set[str]:
    known = instruction_sets(source / KERNELS)
    try:
        return {require_known(name, known, "instruction set") for name in text.lower().replace(",", " ").split()}
    except ReductionError as error:
        raise ReductionError(f"{error} (there are {', '.join(known)})") from None


def reduce_package(
    source: Path, package: Path, catalog: Catalog, required: Requirements
) -> tuple[PythonSources, list[int]]:
    """Writes the Python half. Returns it, and the codes of the element types that are kept."""
    operators = catalog.operators if required.all_operators else {op.qualified_name for op in required.operators}
    optimizers = [name for name in catalog.optimizers if required.optimizers is None or name in required.optimizers]
    python = PythonSources(source, catalog, operators, optimizers, with_bytes=False)
    if required.types is None or {"int8", "uint8"} & (required.types | python.types):
        python = PythonSources(source, catalog, operators, optimizers)
    python.write(package)
    types = catalog.types if required.types is None else required.types | python.types | BASIC_TYPES
    codes = sorted(catalog.types[name] for name in types)

    registry = package / "plan" / "registry.py"
    families = {family: _listing(modules, operators) for family, modules in catalog.families.items()}
    write_constant(registry, "FAMILIES", tuple(family for family, modules in families.items() if modules))
    write_constant(registry, "CONTROL_FLOW", tuple(name for name in catalog.control_flow if name in operators))
    write_constant(registry, "REDUCED_TYPES", tuple(codes))
    for family, modules in families.items():
        if modules:
            write_constant(package / "ops" / family / "__init__.py", "MODULES", modules)
    actions = {name: catalog.optimizers[name] for name in optimizers}
    write_constant(package / "optimize" / "actions" / "__init__.py", "OPTIMIZERS", actions)
    return python, codes


def _listing(modules: dict[str, str], operators: Set[str]) -> dict[str, str]:
    kept = {module: [name for name in names.split() if name in operators] for module, names in modules.items()}
    return {module: " ".join(names) for module, names in kept.items() if names}
