"""Writes a package's modules into one file.

A zip compresses each file by itself and spends about 190 bytes on naming it, so a hundred small modules take half as
much again as they do together. Each is still run only when it is imported, and Python still caches the bytecode.
"""

from __future__ import annotations

import symtable
from collections.abc import Mapping, Set
from pathlib import Path

from ortlet_full.reduce.compact import Excerpt, compact_text
from ortlet_full.reduce.statements import parse

_IMPORTER = Path(__file__).with_name("bundle_importer.py")


def write_package(folder: Path, modules: Mapping[str, Excerpt], apart: Set[str]) -> None:
    """The modules that are named in `apart` get files of their own, and the others are in `__init__.py`."""
    top, importer = min(modules), parse(_IMPORTER.read_text("utf-8"))
    head = Excerpt(tuple(statement.node for statement in importer.statements), importer.source, is_package=False)
    bodies = [_as_function(name, modules[name]) for name in sorted(modules.keys() - apart - {top})]
    folder.mkdir(parents=True)
    text = "".join([compact_text(head), "_bundle = _Bundle()\n", *bodies, compact_text(modules[top])])
    (folder / "__init__.py").write_text(text, "utf-8")
    for name in apart:
        write_module(folder, name, modules[name])


def write_module(folder: Path, name: str, module: Excerpt) -> None:
    path = folder.joinpath(*name.split(".")[1:])
    path = path / "__init__.py" if module.is_package else path.with_suffix(".py")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(compact_text(module), "utf-8")


def _as_function(name: str, module: Excerpt) -> str:
    """With all its names global, the body does just what it did at the top of a file."""
    symbols = symtable.symtable(compact_text(module), name, "exec").get_symbols()
    bound = [symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()]
    first = f"global {','.join(bound)}" if bound else "pass"
    return f"@_bundle.add({name!r}{', True' * module.is_package})\ndef _():\n\t{first}\n{compact_text(module, 1)}"
