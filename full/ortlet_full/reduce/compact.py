"""Writes Python statements as text that compresses well."""

from __future__ import annotations

import ast
import copy
from functools import cache


@cache
def compact_text(statements: tuple[ast.stmt, ...], source: str) -> str:
    """`source` is what they were parsed from."""
    module = ast.Module(_join_imports(copy.deepcopy(list(statements))), [])
    return ast.unparse(_KeepFormatStrings(source).visit(module)) + "\n"


def _join_imports(statements: list[ast.stmt]) -> list[ast.stmt]:
    joined: list[ast.stmt] = []
    for node in statements:
        match joined[-1:], node:
            case [ast.ImportFrom() as last], ast.ImportFrom() if last.module == node.module:
                last.names += node.names
            case _:
                joined.append(node)
    return joined


class _KeepFormatStrings(ast.NodeTransformer):
    """A newer Python would write them in ways that the oldest one cannot read."""

    def __init__(self, source: str) -> None:
        self._source = source

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        text = ast.get_source_segment(self._source, node)
        return ast.Name(f"({text})" if text and "\n" in text else str(text), ast.Load())
