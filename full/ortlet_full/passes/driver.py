"""Runs the passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Set
from functools import lru_cache

from ortlet.errors import InvalidGraph
from ortlet.graph.ir import Graph, Model, Node, Value
from ortlet.graph.types import Dimension, TensorType, ValueType
from ortlet.optimize.matcher import PATTERNS, Pattern
from ortlet.optimize.pattern import result
from ortlet.optimize.prune import remove_unused_initializers
from ortlet.plan.registry import qualified_name
from ortlet_full.passes import folding, identities, layout, shapes, weights
from ortlet_full.passes.editor import Editor
from ortlet_full.passes.sharing import COMMON_NODES, merge_common_nodes, share_constants
from ortlet_full.schemas.declarations import Declarations
from ortlet_full.schemas.inference import infer

_DEAD_NODES = "DeadNodeElimination"
_CONSTANT_SHARING = "ConstantSharing"
_MAX_SWEEPS = 8  # real models settle in three or four; the bound keeps the time linear for any model

_PATTERNS = [each for module in (folding, identities, shapes, layout, weights) for each in PATTERNS[module.__name__]]

PASS_NAMES = frozenset({_DEAD_NODES, _CONSTANT_SHARING, COMMON_NODES, *(each.optimizer for each in _PATTERNS)})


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
        editor = Editor(graph, self.opsets)
        first_with_sizes: dict[Hashable, Value] = {}
        if _DEAD_NODES not in self.disabled:
            self.changes[_DEAD_NODES] += editor.remove_dead_nodes()
        for node in graph.sorted_nodes():
            if node.graph is None:
                continue
            for subgraph in node.subgraphs():
                self.sweep(subgraph)
            self._rewrite(node, editor, first_with_sizes)
        if COMMON_NODES not in self.disabled:
            self.changes[COMMON_NODES] += merge_common_nodes(editor)

    def _rewrite(self, node: Node, editor: Editor, first_with_sizes: dict[Hashable, Value]) -> None:
        """Tries each pattern in turn on a node, and on the copy of it that an earlier one may have left."""
        self._learn(node)
        for pattern in _patterns_for(qualified_name(node)):
            if pattern.optimizer in self.disabled:
                continue
            if match := pattern.find(shapes.SizeMatcher(node, self.sizes, first_with_sizes)):
                editor.commit(match)
                self.changes[pattern.optimizer] += 1
                if [new.op for new in match.replacement.nodes] != [node.op]:
                    return
                (node,) = match.replacement.nodes
                self._learn(node)

    def _learn(self, node: Node) -> None:
        self._refine_types(node)
        if (sizes := shapes.computed_sizes(node, self.sizes)) is not None:
            self.sizes[result(node)] = sizes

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


@lru_cache(1024)
def _patterns_for(op: str) -> list[Pattern]:
    return [pattern for pattern in _PATTERNS if op in pattern.targets or not pattern.targets]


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
