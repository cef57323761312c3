"""Runs the passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Set

from ortlet.errors import InvalidGraph
from ortlet.graph.ir import Graph, Model, Node, Value
from ortlet.graph.types import Dimension, TensorType, ValueType
from ortlet.optimize.prune import remove_unused_initializers
from ortlet_full.passes import folding, identities, layout, shapes, weights  # noqa: F401 (they register their rules)
from ortlet_full.passes.editor import ANY_OP, RULES, Editor
from ortlet_full.passes.sharing import COMMON_NODES, merge_common_nodes, share_constants
from ortlet_full.schemas.declarations import Declarations
from ortlet_full.schemas.inference import infer

_DEAD_NODES = "DeadNodeElimination"
_CONSTANT_SHARING = "ConstantSharing"
_MAX_SWEEPS = 8  # real models settle in three or four; the bound keeps the time linear for any model

PASS_NAMES = frozenset(
    {_DEAD_NODES, _CONSTANT_SHARING, COMMON_NODES, *(name for rules in RULES.values() for name, _ in rules)}
)


def optimize(model: Model, declarations: Declarations, disabled: Set[str]) -> Counter[str]:
    """Returns how many changes each pass made."""
    optimizer = _Optimizer(model, declarations, disabled)
    for _ in range(_MAX_SWEEPS):
        before = optimizer.changes.total()
        optimizer.sweep(model.graph)
        remove_unused_initializers(model.graph)
        if _CONSTANT_SHARING not in disabled:
            optimizer.changes[_CONSTANT_SHARING] += share_constants(model.graph)
        if optimizer.changes.total() == before:
            break
    remove_unused_initializers(model.graph)
    return +optimizer.changes


class _Optimizer:
    def __init__(self, model: Model, declarations: Declarations, disabled: Set[str]) -> None:
        self.opsets, self.declarations, self.disabled = model.opsets, declarations, disabled
        self.changes: Counter[str] = Counter()
        self.sizes: dict[Value, tuple[Dimension, ...]] = {}
        # What each node's output types were last inferred from. They are up to date when the passes start.
        self.evidence = {node: self._evidence(node) for graph in model.graph.walk() for node in graph.nodes}

    def sweep(self, graph: Graph) -> None:
        editor = Editor(graph, self.opsets, self.sizes)
        if _DEAD_NODES not in self.disabled:
            self.changes[_DEAD_NODES] += editor.remove_dead_nodes()
        for node in graph.sorted_nodes():
            if node.graph is None:
                continue
            for subgraph in node.subgraphs():
                self.sweep(subgraph)
            self._refine_types(node)
            for name, apply in (*RULES[ANY_OP], *(() if node.domain else RULES.get(node.op, ()))):
                if node.graph is not None and name not in self.disabled and apply(node, editor):
                    self.changes[name] += 1
                    if node.graph is not None:
                        self._refine_types(node)
        if COMMON_NODES not in self.disabled:
            self.changes[COMMON_NODES] += merge_common_nodes(editor)

    def _refine_types(self, node: Node) -> None:
        evidence = self._evidence(node)
        if self.evidence.get(node) == evidence:
            return
        self.evidence[node] = evidence
        try:
            types = infer(node, self.opsets)
        except InvalidGraph:
            return  # it may lie in a branch that is never taken; if it does run, it will say what is wrong
        for value, inferred in zip(node.outputs, types):
            if value is not None and inferred is not None:
                inferred = _refined(inferred, shapes.requested_type(node, self.sizes) or inferred)
                value.type = self.declarations.with_symbols(_refined(value.type, inferred))

    def _evidence(self, node: Node) -> list[Hashable]:
        values = [*node.inputs, *(value for graph in node.subgraphs() for value in graph.outputs)]
        return [value and (value.type, value.constant is None, self.sizes.get(value)) for value in values]


def _refined(old: ValueType | None, new: ValueType) -> ValueType:
    """Both types are true of the value, so the result takes what is known from each."""
    if not isinstance(old, TensorType) or not isinstance(new, TensorType) or old.shape is None:
        return new
    if new.shape is None:
        return old
    if len(new.shape) != len(old.shape):
        return new
    pairs = zip(old.shape, new.shape)
    return TensorType(new.dtype, tuple(a if b is None or (type(a) is int and type(b) is str) else b for a, b in pairs))
