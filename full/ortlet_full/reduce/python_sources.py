"""Finds the top-level Python statements that some operators reach, and writes the package with no others."""

from __future__ import annotations

import ast
import io
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cache
from pathlib import Path

from ortlet_full.reduce.catalog import Catalog

# Nothing in these packages is public, so a statement there stays only if something leads to it.
_PRIVATE = ("ortlet.ops", "ortlet.lowering", "ortlet.plan", "ortlet.optimize", "ortlet.runtime")
# The planner imports these when it meets one of the operators.
_IMPORTED_ON_DEMAND = {"ortlet.runtime.control": {"If", "Loop", "Scan"}, "ortlet.runtime.loops": {"Loop", "Scan"}}
# Operators import these when they meet int8 or uint8.
_IMPORTED_FOR_BYTES = {"ortlet.lowering.convolution.byte_pooling"}


class Statement:
    """A top-level statement, or one name of a top-level import, with all that it refers to."""

    def __init__(self, node: ast.stmt) -> None:
        self.node = node
        nodes = list(ast.walk(node))
        prose = {inner.value for inner in nodes if isinstance(inner, ast.Expr)}
        self.names = {inner.id for inner in nodes if isinstance(inner, ast.Name)}
        self.attributes = {inner.attr for inner in nodes if isinstance(inner, ast.Attribute)}
        self.strings = _strings(inner for inner in nodes if inner not in prose)
        self.prefixes = _strings(
            part for inner in nodes if isinstance(inner, ast.JoinedStr) for part in inner.values[:1]
        )
        self.imports = [pair for inner in nodes for pair in _imports(inner)]
        self.binds = _bound_names(node)
        # What runs when the module is imported, if that may do more than bind a name: a decorator's call, or a loop.
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            self.effects: list[ast.AST] = [call for call in node.decorator_list if isinstance(call, ast.Call)]
        else:
            self.effects = [] if isinstance(node, ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom) else [node]
        self.registers = _strings(inner for effect in self.effects for inner in ast.walk(effect))


class Module:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.statements = [Statement(part) for node in ast.parse(text).body for part in _split_import(node)]
        self.binders: defaultdict[str, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            for name in statement.binds:
                self.binders[name].append(statement)

    def text(self, kept: Set[Statement]) -> str:
        """Statements are copied, since this Python may spell them in ways that an older one cannot read."""
        parts = []
        for node in (statement.node for statement in self.statements if statement in kept):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parts.append(ast.unparse(node))
            else:
                first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
                parts += self.lines[first - 1 : node.end_lineno]
        return "".join(f"{part}\n" for part in parts)


_parse = cache(Module)


class PythonSources:
    """What a build with some operators and optimizers keeps of the package."""

    def __init__(
        self, package: Path, catalog: Catalog, operators: Set[str], optimizers: Iterable[str], with_bytes: bool = True
    ) -> None:
        self._paths = {_module_name(path.relative_to(package.parent)): path for path in package.rglob("*.py")}
        self._modules: dict[str, Module] = {}
        self._kept: set[Statement] = set()
        self._pending: list[tuple[str, Statement]] = []
        self._absent = {name for name, users in _IMPORTED_ON_DEMAND.items() if not users & operators}
        self._absent |= set() if with_bytes else _IMPORTED_FOR_BYTES
        self._wanted = _spellings(operators)
        self._unwanted = _spellings(catalog.operators) - self._wanted

        for name in self._paths:
            if not name.startswith(_PRIVATE):
                self._keep(name, self._load(name).statements)
        for family, modules in catalog.families.items():
            for module, listed in modules.items():
                if operators & set(listed.split()):
                    self._need(f"ortlet.ops.{family}", "MODULES")
                    self._load(f"ortlet.ops.{family}.{module}")
        for optimizer in optimizers:
            for module in catalog.optimizers[optimizer]:
                self._load(f"ortlet.optimize.actions.{module}")
        while self._pending:
            self._follow(*self._pending.pop())

        inner = [
            statement
            for name, module in self._modules.items()
            for statement in module.statements
            if statement in self._kept and name.startswith(_PRIVATE)
        ]
        # What the native half is asked for: its classes and functions, and elementwise functions by their names.
        self.native_names = {name for kept in self._kept for module, name in kept.imports if module == "ortlet._core"}
        self.native_names |= {
            attribute for kept in self._kept if "_core" in kept.names for attribute in kept.attributes
        }
        self.strings = {string.lower() for kept in inner for string in kept.strings - (kept.registers & self._unwanted)}
        self.prefixes = {prefix for statement in inner for prefix in statement.prefixes if prefix.endswith("_")}
        named = {name for statement in inner for name in statement.names | statement.attributes}
        self.types = {name for name in catalog.types if name.upper() in named}

    def write(self, package: Path) -> None:
        for name, module in self._modules.items():
            path = package.joinpath(*name.split(".")[1:])
            path = path / "__init__.py" if self._paths[name].stem == "__init__" else path.with_suffix(".py")
            path.parent.mkdir(parents=True, exist_ok=True)
            text = module.text(self._kept) if name.startswith(_PRIVATE) else "\n".join(module.lines)
            path.write_text(_without_prose(text), "utf-8")

    def _load(self, name: str) -> Module:
        """Keeps a module with its effects, except those that only define operators which are not wanted."""
        if name not in self._modules:
            module = self._modules[name] = _parse(self._paths[name].read_text("utf-8"))
            if "." in name:
                self._load(name.rpartition(".")[0])
            for statement in module.statements:
                is_idle = name.startswith("ortlet.ops.") and self._defines_only_unwanted(statement)
                if (statement.effects and not is_idle) or ("__future__", "annotations") in statement.imports:
                    self._keep(name, [statement])
        return self._modules[name]

    def _defines_only_unwanted(self, statement: Statement) -> bool:
        if statement.registers & self._wanted or not statement.registers & self._unwanted:
            return False
        # It may put a name together, as f"Bitwise{op}" does.
        joined = {prefix + ending for prefix in statement.prefixes for ending in statement.registers}
        return not joined & self._wanted

    def _keep(self, module: str, statements: Iterable[Statement]) -> None:
        for statement in statements:
            if statement not in self._kept:
                self._kept.add(statement)
                self._pending.append((module, statement))

    def _need(self, module: str, name: str) -> None:
        if module in self._paths and module not in self._absent:
            self._keep(module, self._load(module).binders.get(name, ()))

    def _follow(self, module: str, statement: Statement) -> None:
        imports = list(statement.imports)
        for name in statement.names:
            self._need(module, name)
            imports += [pair for binder in self._modules[module].binders.get(name, ()) for pair in binder.imports]
        for source, name in imports:
            self._need(source, name)
            if (submodule := f"{source}.{name}") in self._paths:  # as in `from ortlet.ops.convolution import winograd`
                for attribute in {"", *statement.attributes}:
                    self._need(submodule, attribute)


@cache
def _without_prose(text: str) -> str:
    """Comments and docstrings compress badly."""
    lines = text.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) and node.body[1:]:
            for row in range(node.body[0].lineno, node.body[0].end_lineno + 1):  # type: ignore[operator]
                lines[row - 1] = ""
    return "\n".join(lines)


def _module_name(path: Path) -> str:
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")


def _spellings(operators: Iterable[str]) -> set[str]:
    """A module may put the domain before a name as it defines the operator."""
    return {spelling for operator in operators for spelling in (operator, operator.rpartition(".")[2])}


def _strings(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def _split_import(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    return [node]


def _imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.ImportFrom):
        yield from ((node.module or "", alias.name) for alias in node.names)
    elif isinstance(node, ast.Import):
        yield from (alias.name.rpartition(".")[::2] for alias in node.names)


def _bound_names(node: ast.AST) -> set[str]:
    """The names that a statement binds, or whose objects it changes, outside functions and classes."""
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
            return {name}
        case ast.Subscript(ast.Name(name), _, ast.Store()) | ast.Attribute(ast.Name(name), _, ast.Store()):
            return {name}
        case ast.alias(name, alias):
            return {alias or name.partition(".")[0]}
        case ast.For() | ast.comprehension():  # their variables are their own
            return set()
    return {name for child in ast.iter_child_nodes(node) for name in _bound_names(child)}
