"""Runs the passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Set
from functools import lru_cache

from ortlet.errors import InvalidGraph
from ortlet.graph.ir import Graph, Model, Node, Value
from ortlet.graph.types import Dimension, TensorType, ValueType
from ortlet.optimize.corrections import corrections
from ortlet.optimize.matcher import PATTERNS, Pattern
from ortlet.optimize.pattern import result
from ortlet.optimize.prune import remove_unused_initializers
from ortlet.toolkit import qualified_name
from ortlet_full.passes import centering, folding, identities, layout, narrow_weights, shapes, weights
from ortlet_full.passes.branches import SINK_INTO_BRANCHES, sink_into_branches
from ortlet_full.passes.editor import Editor
from ortlet_full.passes.ledger import Ledger
from ortlet_full.passes.sharing import COMMON_NODES, CONSTANT_SHARING, EqualConstants, merge_common_nodes
from ortlet_full.schemas.declarations import Declarations
from ortlet_full.schemas.inference import infer

_DEAD_NODES = "DeadNodeElimination"
_MAX_SWEEPS = 8  # real models settle in three or four; the bound keeps the time linear for any model

_MODULES = folding, identities, narrow_weights, shapes, layout, weights, centering
_PATTERNS = [each for module in _MODULES for each in PATTERNS[module.__name__]]

PASS_NAMES = frozenset(
    {_DEAD_NODES, CONSTANT_SHARING, COMMON_NODES, SINK_INTO_BRANCHES, *(each.optimizer for each in _PATTERNS)}
)


def optimize(model: Model, declarations: Declarations, disabled: Set[str], ledger: Ledger) -> Counter[str]:
    """Returns how many changes each pass made."""
    ledger.spend_shape_operands(model.graph)
    for correction in corrections(model.graph):  # now, or folding would take a constant spectrum's phase at its word
        ledger.spend(value for node in correction.selection.nodes() for value in node.inputs)
        correction.commit()
    optimizer, equal_constants = _Optimizer(model, declarations, disabled, ledger), EqualConstants()
    for _ in range(_MAX_SWEEPS):
        before, twins_before = optimizer.changes.total(), optimizer.twins
        optimizer.sweep(model.graph)
        remove_unused_initializers(model.graph)
        if CONSTANT_SHARING not in disabled:
            optimizer.twins = equal_constants.find(model.graph)
        if optimizer.changes.total() == before and optimizer.twins == twins_before:
            break
    if SINK_INTO_BRANCHES not in disabled:  # last, since patterns do not look from one graph into another
        for graph in reversed(list(model.graph.walk())):
            optimizer.changes[SINK_INTO_BRANCHES] += sink_into_branches(graph)
    remove_unused_initializers(model.graph)
    return +optimizer.changes


class _Optimizer:
    def __init__(self, model: Model, declarations: Declarations, disabled: Set[str], ledger: Ledger) -> None:
        self.opsets, self.declarations, self.disabled, self.ledger = model.opsets, declarations, disabled, ledger
        self.twins: dict[Value, Value] = {}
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
            self.changes[COMMON_NODES] += merge_common_nodes(editor, self.twins, self.ledger)

    def _rewrite(self, node: Node, editor: Editor, first_with_sizes: dict[Hashable, Value]) -> None:
        """Tries each pattern in turn on a node, and on the copy of it that an earlier one may have left."""
        self._learn(node)
        for pattern in _patterns_for(qualified_name(node)):
            if not self._is_enabled(pattern):
                continue
            if match := pattern.find(shapes.SizeMatcher(node, self.sizes, first_with_sizes)):
                self.ledger.note(match)
                editor.commit(match)
                self.changes[pattern.optimizer] += 1
                if [new.op for new in match.replacement.nodes] != [node.op]:
                    return
                (copy,) = match.replacement.nodes
                node, self.evidence[copy] = copy, self.evidence.pop(node)
                self._learn(node)

    def _is_enabled(self, pattern: Pattern) -> bool:
        if pattern.function is folding.widen_weights and narrow_weights.NARROW_WEIGHTS not in self.disabled:
            return False
        return pattern.optimizer not in self.disabled

    def _learn(self, node: Node) -> None:
        self._refine_types(node)
        if (sizes := shapes.computed_sizes(node, self.sizes)) is not None:
            self.sizes[result(node)] = sizes
            self.ledger.spend(node.inputs if set(sizes) != {None} and node.op not in ("Shape", "Size") else ())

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
