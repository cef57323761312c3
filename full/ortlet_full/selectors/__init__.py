"""Selectors propose groups of nodes for the minimal runtime's actions, which decide. Private.

Every module in this package is loaded, so a new selector needs only its `@selector` line.
"""

from __future__ import annotations

import pkgutil
from collections import Counter
from collections.abc import Iterator, Set
from importlib import import_module

from ortlet.graph.ir import Graph, Node, Record
from ortlet.optimize import actions
from ortlet_full.schemas.signatures import find_signature
from ortlet_full.selectors.registry import SELECTORS
from ortlet_full.selectors.saving import can_be_applied, can_be_saved

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def save_selections(graph: Graph, *, disabled: Set[str] = frozenset()) -> None:
    """The Runtime style: records the rewrites in the graph and its subgraphs, for replay at load.

    Records may overlap, so that one can stand in when another's optimizer is turned off. The few rewrites that
    onnxruntime would trip over as records are applied now instead.
    """
    for scope in graph.walk():
        scope.records = []
        for record in _select(scope, disabled):
            if can_be_saved(record, scope):
                scope.records.append(record)
            else:
                actions.apply(record, scope)


def apply_selections(graph: Graph, *, opset: int | None = None, disabled: Set[str] = frozenset()) -> Counter[str]:
    """The Fixed style: rewrites the graph and its subgraphs now. Returns how often each action was chosen.

    A rewrite whose operators the model's `opset` is not known to have is saved instead, as in the Runtime style.
    """
    chosen = Counter[str]()
    for scope in graph.walk():
        originals = set(scope.nodes)
        for record in _select(scope, disabled):
            if can_be_applied(record, opset):
                chosen[record.action] += actions.apply(record, scope)
            else:
                scope.records.append(record)
        scope.records = [record for record in scope.records if actions.is_intact(record, scope)]
        chosen.update(record.action for record in scope.records)
        if opset is not None:
            for node in scope.nodes.keys() - originals:
                if not node.domain and (signature := find_signature("", node.op, opset)):
                    node.version, node.attributes = signature.version, signature.defaults | node.attributes
    return chosen


def _select(graph: Graph, disabled: Set[str]) -> Iterator[Record]:
    """For each optimizer and node, the first proposal that is accepted. The graph may be rewritten in between."""
    for optimizer in actions.OPTIMIZERS:
        if optimizer in disabled:
            continue
        by_root = SELECTORS[optimizer]
        for node in [node for node in graph.nodes if node.op in by_root]:
            if node.graph is graph and (record := next(filter(actions.accepts, _proposals(optimizer, node)), None)):
                yield record


def _proposals(optimizer: str, node: Node) -> Iterator[Record]:
    for action, propose in SELECTORS[optimizer][node.op]:
        for selection in propose(node):
            if all(member.graph is node.graph for member in selection.nodes()):
                yield Record(optimizer, action, selection)
