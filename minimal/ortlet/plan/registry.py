"""Finds the function for a node, importing its module on first use."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ortlet.base.configuration import CONTROL_FLOW, OPERATORS, REDUCED_TYPES, VERSION
from ortlet.errors import InvalidGraph, UnknownOperator, Unsupported
from ortlet.plan.prepared import Prepared

if TYPE_CHECKING:
    from ortlet.graph.ir import Graph, Node

PYTHON = "ortlet.python"  # the domain of nodes that are made at load, and carry their own "function"
NEWEST_OPSET = 29  # a later definition may mean something else
CO_VARKEYWORDS = 0x08  # as in `inspect`, which is slow to import

Function = TypeVar("Function", bound=Callable[..., Any])
_definitions: dict[str, dict[int, Callable[..., Any]]] = {}


def operator(*names: str, since: int = 1) -> Callable[[Function], Function]:
    """Defines operators from version `since` until another definition takes over. Other domains prefix their names.

    The function takes the plan, the inputs (None for one that is left out), and the attributes as keywords. It may
    also ask for the keywords `version`, of its definition, `outputs`, which says of each whether it is wanted, and
    `input_types`, as the model declares them. It returns one value, or a list of several. A value is a Tensor, or a
    tuple for a sequence. Whatever the signature allows must work or raise an `OrtletError`: see `signatures`.
    """

    def register(function: Function) -> Function:
        for name in names:
            _definitions.setdefault(name, {})[since] = function
        return function

    return register


def qualified_name(node: Node) -> str:
    return f"{node.domain}.{node.op}" if node.domain else node.op


def find_function(name: str, version: int) -> Callable[..., Any] | None:
    return _load_function(name, version) if name in OPERATORS and version <= NEWEST_OPSET else None


@cache
def _load_function(name: str, version: int) -> Callable[..., Any] | None:
    import_module(f"ortlet.ops.{OPERATORS[name]}")
    versions = _definitions[name]
    return versions.get(max((since for since in versions if since <= version), default=0))


def _own_function(node: Node) -> Callable[..., Any] | None:
    function = node.attributes.get("function") if node.domain == PYTHON else None
    return function if callable(function) else None


def is_supported(node: Node) -> bool:
    return (
        _own_function(node) is not None
        or node.is_op(*CONTROL_FLOW)
        or find_function(qualified_name(node), node.version) is not None
    )


def require_supported(graph: Graph) -> None:
    kinds = {(node.domain, node.op, node.version): node for inner in graph.walk() for node in inner.nodes}
    missing = sorted(
        f"{qualified_name(node)} (version {node.version})" for node in kinds.values() if not is_supported(node)
    )
    if REDUCED_TYPES:
        _require_kept(graph, missing)
    if missing:
        raise UnknownOperator(f"the model needs operators that ortlet does not have: {', '.join(missing)}")


def _require_kept(graph: Graph, operators: list[str]) -> None:
    nodes = [node for inner in graph.walk() for node in inner.nodes]
    types = {getattr(value.type, "dtype", None) for node in nodes for value in (*node.inputs, *node.outputs) if value}
    if missing := operators + sorted(f"the type {dtype}" for dtype in types if dtype and dtype not in REDUCED_TYPES):
        raise UnknownOperator(
            f"ortlet {VERSION} is a reduced build, and lacks what the model needs: {', '.join(missing)}. "
            "For a wheel with that too, run `ortlet build MODEL required_operators.config -o DIR` "
            f"where ortlet-full is installed; this build's config is in {sys.modules['ortlet'].__path__[0]}"
        )


def bind(node: Node) -> tuple[Callable[..., Any], dict[str, Any]]:
    """A node's function and the keywords to call it with."""
    if node.domain == PYTHON and (own := _own_function(node)):
        return own, {}
    definition = _definition(node.domain, node.op, node.version)
    if definition is None:
        raise Unsupported(f"{node}: ortlet does not have version {node.version} of this operator")
    function, accepted, required, takes_any = definition
    if not (accepted or node.attributes):
        return function, node.attributes
    keywords = node.attributes.copy()
    if "version" in accepted:
        keywords["version"] = node.version
    if "outputs" in accepted:
        keywords["outputs"] = tuple(value is not None for value in node.outputs)
    if "input_types" in accepted:
        keywords["input_types"] = [value and value.type for value in node.inputs]
    for name in required:
        if name not in keywords:
            raise InvalidGraph(f"{node} lacks the attribute {name!r}")
    if not (takes_any or accepted.issuperset(keywords)):
        raise Unsupported(f"{node} has the attribute {min(keywords.keys() - accepted)!r}, which ortlet does not know")
    return function, keywords


class _Definition(NamedTuple):
    function: Callable[..., Any]
    accepted: frozenset[str]  # the keywords that it names
    required: list[str]  # those without a default
    takes_any: bool


@lru_cache(1024)
def _definition(domain: str, op: str, version: int) -> _Definition | None:
    function = find_function(f"{domain}.{op}" if domain else op, version)
    if function is None:
        return None
    taker = function.prepare if isinstance(function, Prepared) else function  # of the attributes
    code = taker.__code__
    named = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    required = [name for name in named if name not in (taker.__kwdefaults__ or ())]
    return _Definition(function, frozenset(named), required, bool(code.co_flags & CO_VARKEYWORDS))
