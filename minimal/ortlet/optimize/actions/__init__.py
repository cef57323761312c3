"""Actions: each owns the one test of whether a group of nodes is its pattern, and describes what replaces it.

An action is a function from a Selection to a Replacement that changes nothing. It raises Mismatch or Declined (see
`pattern`), and looks only at the selection's nodes and at constants, so that other rewrites cannot make it false.
To add some, write a module here and name it in OPTIMIZERS. A selection may hold any number of nodes, in whatever
order its action and its selector agree on; once files have been written, that order and the names are fixed for good.
Patterns of many nodes are simpler to write with `trail`, which also gives them their selectors.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from ortlet.errors import InvalidGraph
from ortlet.graph.ir import Graph, Record, Selection
from ortlet.optimize.pattern import Declined, Mismatch, decline_unless
from ortlet.optimize.rewrite import Replacement
from ortlet.plan.registry import is_supported

Action: TypeAlias = Callable[[Selection], Replacement]

# In the order that they run, each with the modules that hold its actions. These load when a record first needs them.
OPTIMIZERS = {
    "QDQSelectorActionTransformer": ("qdq", "qdq_drop", "nbits"),
    "ConvActivationFusion": ("conv",),
    "MatMulNBitsFusion": ("nbits",),
    # The rest are ortlet's own. onnxruntime ignores their records.
    "DynamicQuantizationFusion": ("dynamic",),
    "SkipNormalizationFusion": ("normalization",),
    "NormalizationFusion": ("normalization",),
    "GatedActivationFusion": ("activations",),
    "MultiHeadAttentionFusion": ("attention",),
}

_actions: dict[tuple[str, str], Action] = {}


def action(optimizer: str, *names: str) -> Callable[[Action], Action]:
    """Registers an action under the names that records give it."""

    def register(function: Action) -> Action:
        _actions.update({(optimizer, name): function for name in names})
        return function

    return register


def apply(record: Record, graph: Graph) -> bool:
    """Rewrites the graph, or raises InvalidGraph if the record is false.

    Returns False, having changed nothing, if one of the nodes is gone, the action is unknown or declines, or this build
    lacks an operator that it would produce.
    """
    selection = record.selection
    if selection is None or not is_intact(record, graph):
        return False
    try:
        replacement = _replacement(record)
    except Declined:
        return False
    except Mismatch as reason:
        raise InvalidGraph(f"saved optimization {record.action!r} at {selection.target} is false: {reason}") from None
    replacement.commit(selection, graph)
    return True


def is_intact(record: Record, graph: Graph) -> bool:
    """Whether all its nodes are still in the graph."""
    return record.selection is not None and all(node.graph is graph for node in record.selection.nodes())


def accepts(record: Record) -> bool:
    """Whether `apply` would rewrite the graph as it is now."""
    try:
        _replacement(record)
    except (Declined, Mismatch):
        return False
    return True


def produced_ops(record: Record) -> list[tuple[str, str, int]]:
    """The domain, operator and version of each node that an accepted record creates, as its file must list them."""
    replacement = _replacement(record)
    return [] if replacement.in_place else [(node.domain, node.op, node.version) for node in replacement.nodes]


def _replacement(record: Record) -> Replacement:
    key = record.optimizer, record.action
    if key not in _actions:
        for module in OPTIMIZERS.get(record.optimizer, ()):
            __import__(f"{__name__}.{module}")
    if key not in _actions or record.selection is None:
        raise Declined
    replacement = _actions[key](record.selection)
    replacement.check(record.selection)
    decline_unless(all(map(is_supported, replacement.nodes)))
    return replacement
