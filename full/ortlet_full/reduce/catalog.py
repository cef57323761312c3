"""The names that a reduction can ask for, read from ortlet's sources without importing ortlet."""

from __future__ import annotations

import ast
import difflib
import runpy
from collections.abc import Collection, Sequence
from pathlib import Path


class ReductionError(ValueError):
    """A fault in what the user asked for."""


class Catalog:
    def __init__(self, package: Path) -> None:
        configuration = runpy.run_path(str(package / "base" / "configuration.py"))
        self.operator_modules: dict[str, str] = configuration["OPERATORS"]
        self.operators: set[str] = {*self.operator_modules, *configuration["CONTROL_FLOW"]}
        self.optimizers = _read_optimizers(package / "optimize" / "actions" / "__init__.py")
        self.types = _read_types(package / "base" / "dtype.py")


def _read_types(module: Path) -> dict[str, int]:
    """The members of DType, each with its code."""
    body = ast.parse(module.read_bytes()).body
    (members,) = (node.body for node in body if isinstance(node, ast.ClassDef) and node.name == "DType")
    types: dict[str, int] = {}
    for member in members:
        match member:
            case ast.Assign([ast.Name(name)], ast.Tuple([ast.Constant(int(code)), *_])):
                types[name.lower()] = code
    return types


def _read_optimizers(actions: Path) -> dict[str, Sequence[str]]:
    """Each with the modules of its actions."""
    for statement in ast.parse(actions.read_bytes()).body:
        match statement:
            case ast.Assign([ast.Name("OPTIMIZERS")], table):
                return dict(ast.literal_eval(table))
    raise LookupError(f"{actions} does not define OPTIMIZERS")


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
