"""The names that a reduction can ask for, read from ortlet's sources without importing ortlet."""

from __future__ import annotations

import ast
import difflib
import re
import runpy
from collections.abc import Collection
from pathlib import Path
from typing import Any


class ReductionError(ValueError):
    """A fault in what the user asked for."""


class Catalog:
    def __init__(self, package: Path) -> None:
        registry = package / "plan" / "registry.py"
        self.families: dict[str, dict[str, str]] = {
            family: runpy.run_path(str(package / "ops" / family / "__init__.py"))["MODULES"]
            for family in read_constant(registry, "FAMILIES")
        }
        self.control_flow: tuple[str, ...] = read_constant(registry, "CONTROL_FLOW")
        listed = " ".join(names for modules in self.families.values() for names in modules.values())
        self.operators = {*listed.split(), *self.control_flow}
        self.optimizers: dict[str, tuple[str, ...]] = read_constant(
            package / "optimize" / "actions" / "__init__.py", "OPTIMIZERS"
        )
        members = re.findall(
            r"^    ([A-Z]\w*) = (\d+),", (package / "base" / "dtype.py").read_text("utf-8"), re.MULTILINE
        )
        self.types = {name.lower(): int(code) for name, code in members}
        self.version: str = read_constant(package / "__init__.py", "__version__")


def read_constant(module: Path, name: str) -> Any:
    return ast.literal_eval(_find_constant(module.read_bytes(), name))


def write_constant(module: Path, name: str, value: object) -> None:
    text = module.read_bytes()
    old, lines = _find_constant(text, name), text.splitlines(keepends=True)
    assert old.end_lineno is not None
    before, after = lines[old.lineno - 1][: old.col_offset], lines[old.end_lineno - 1][old.end_col_offset :]
    lines[old.lineno - 1 : old.end_lineno] = before, repr(value).encode(), after
    module.write_bytes(b"".join(lines))


def _find_constant(text: bytes, name: str) -> ast.expr:
    for statement in ast.parse(text).body:
        match statement:
            case ast.Assign([ast.Name(target)], value) | ast.AnnAssign(ast.Name(target), _, ast.expr() as value):
                if target == name:
                    return value
    raise LookupError(f"{name} is not defined")


def require_known(name: str, known: Collection[str], kind: str) -> str:
    if name in known:
        return name
    spellings = {spelling.lower(): spelling for spelling in sorted(known)}
    # An operator may be right in all but its domain.
    close = [spelling for spelling in spellings if spelling.rpartition(".")[2] == name.rpartition(".")[2].lower()]
    close = close or difflib.get_close_matches(name.lower(), spellings, n=1)
    raise ReductionError(
        f"ortlet has no {kind} {name!r}" + (f"; did you mean {spellings[close[0]]!r}?" if close else "")
    )
