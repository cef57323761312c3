"""Keeps track of what the rewrites make of the source's initializers, for `add_initializer`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from ortlet.format import provenance
from ortlet.graph.ir import Graph, Model, Node, Value
from ortlet.optimize.matcher import Match
from ortlet_full.passes.editor import Forwarding

# The shapes that these infer follow from the values of their inputs: of all but the first, and of all.
_SHAPED_BY_OPERANDS = {
    *("Reshape", "Slice", "Squeeze", "Unsqueeze", "Expand", "Tile", "Pad", "Resize", "Upsample", "TopK", "OneHot"),
    *("Split", "SplitToSequence", "DFT", "STFT", "MaxUnpool", "Col2Im", "CenterCropPad", "AffineGrid"),
}
_SHAPED_BY_INPUTS = {"Range", "ConstantOfShape", "HannWindow", "HammingWindow", "BlackmanWindow", "MelWeightMatrix"}


class Ledger:
    """An initializer is spent once a rewrite has depended on its value. Until then, it is intact."""

    def __init__(self, names: Mapping[Value, str]) -> None:
        self._intact = dict(names)
        self._spent: set[tuple[int, int, int]] = set()
        self._moved: dict[tuple[Node, int], int] = {}

    def spend(self, values: Iterable[Value | None]) -> None:
        for value in values:
            if value is not None and value in self._intact and value.constant is not None:
                key = provenance.name_key(self._intact.pop(value))
                self._spent.add((key, provenance.SPENT, provenance.fingerprint(value.constant)))

    def spend_shape_operands(self, graph: Graph) -> None:
        """Any rewrite may rely on an inferred shape."""
        for node in (node for scope in graph.walk() for node in scope.nodes):
            if node.op in _SHAPED_BY_INPUTS:
                self.spend(node.inputs)
            elif node.op in _SHAPED_BY_OPERANDS or node.op.startswith("Reduce"):
                self.spend(node.inputs[1:])

    def note(self, match: Match) -> None:
        """Before a rewrite is committed, spends the operands that it does not merely hand on."""
        nodes, replacement = match.selection.nodes(), match.replacement
        handed_on = [value for node in replacement.nodes for value in node.inputs]
        if isinstance(replacement, Forwarding):
            pairs = list(zip(match.selection.target.outputs, replacement.results))
            self.spend(new for old, new in pairs if old is not None and old.times_returned)  # an output gets a copy
            handed_on += replacement.results
        read = [value for node in nodes if node.op not in ("Shape", "Size") for value in node.inputs]
        self.spend(Counter(read) - Counter(handed_on))
        for node in nodes:
            if node.op in ("QuantizeLinear", "DequantizeLinear"):  # whether a group is fused depends on its parameters
                self.spend(node.inputs[1:])

    def note_merge(self, twin: Value, first: Value) -> None:
        """Before the readers of a constant are given an equal one."""
        if twin in self._intact or first in self._intact:
            self._note_uses(twin)

    def close(self, model: Model) -> list[Value]:
        """Sets the model's provenance. Returns the initializers that the file must have under their own names."""
        graph = model.graph
        owners = {value.name: value for value in (*graph.inputs, *graph.outputs)}
        for value, name in list(self._intact.items()):
            if value.is_used and (value.name != name or owners.setdefault(name, value) is not value):
                self.spend([value] if value.times_returned else [])
                self._note_uses(value)
        numbers = enumerate(provenance.numbered_nodes(graph, Graph.sorted_nodes) if self._moved else ())
        number_of = {node: number for number, node in numbers}
        moved = [(key, number_of[node], position) for (node, position), key in self._moved.items()]
        model.provenance = provenance.encode([*self._spent, *moved])
        return list(owners.values())

    def _note_uses(self, value: Value) -> None:
        key = provenance.name_key(self._intact[value]) if value in self._intact else 0
        for use in value.uses:
            self._moved.setdefault(use, key)
