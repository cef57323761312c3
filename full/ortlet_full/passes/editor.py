"""The edits that rules make, and the register of rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ortlet._core import Tensor
from ortlet.graph.ir import Graph, Node, Value
from ortlet.graph.types import Dimension, TensorType
from ortlet_full.schemas.signatures import make_node

Rule: TypeAlias = Callable[[Node, "Editor"], bool]

ANY_OP = "*"
RULES: defaultdict[str, list[tuple[str, Rule]]] = defaultdict(list)  # by operator: the name of a pass, and its rule


def rule(name: str, *ops: str) -> Callable[[Rule], Rule]:
    """Adds a rule for standard operators to a pass. The rule returns whether it changed the graph."""

    def register(function: Rule) -> Rule:
        for op in ops:
            RULES[op].append((name, function))
        return function

    return register


def constant_of(value: Value | None) -> Tensor | None:
    return None if value is None else value.constant


def producer_of(value: Value | None, *ops: str) -> Node | None:
    """The node that makes a value, if it is one of these standard operators."""
    producer = None if value is None else value.producer
    return producer if producer is not None and producer.is_op(*ops) else None


def numbers(
    node: Node, position: int, attribute: str = "", default: Sequence[Any] | None = None
) -> Sequence[Any] | None:
    """An operand that is a constant input or, in older opsets, an attribute. None if it is known only at run time."""
    value = node.input(position)
    if value is None:
        given: Sequence[Any] | None = node.attributes.get(attribute, default)
        return given
    return None if value.constant is None else value.constant.values()


class Editor:
    """Edits one graph. Whatever an edit leaves unused goes at once, so that rules can count a value's readers."""

    def __init__(self, graph: Graph, opsets: Mapping[str, int], sizes: dict[Value, tuple[Dimension, ...]]) -> None:
        self.graph, self.opsets = graph, opsets
        self.sizes = sizes  # the elements of small integer tensors that are computed from shapes
        self.first_with_sizes: dict[Hashable, Value] = {}

    def constant(self, name: str, tensor: Tensor) -> Value:
        value = Value(name, TensorType(tensor.dtype, tensor.shape), tensor)
        self.graph.add_initializer(value)
        return value

    def is_private(self, value: Value) -> bool:
        """Whether a value is made in this graph for a single reader, so that its producer may be changed."""
        made_here = value.producer is not None and value.producer.graph is self.graph
        return made_here and len(value.uses) == 1 and not value.times_returned

    def set_input(self, node: Node, position: int, value: Value | None) -> None:
        old = node.input(position)
        node.set_input(position, value)
        self._release([old])

    def bypass(self, node: Node, source: Value | None) -> bool:
        """Removes a node whose only used output equals `source`, unless an Identity would just replace itself."""
        output = node.outputs[0]
        if source is None or output is None or (node.is_op("Identity") and self._needs_copy(output, source)):
            return False
        self.replace(node, [source])
        return True

    def replace(self, node: Node, results: Sequence[Value | None]) -> None:
        """Removes a node, whose readers get `results` in place of its outputs."""
        read = [*node.dependencies()]
        self.graph.remove(node)
        for old, new in zip(node.outputs, results):
            if old is not None and new is not None:
                self._forward(old, new)
        self._release([*read, *results])

    def remove_dead_nodes(self) -> int:
        before = len(self.graph.nodes)
        self._release([next(filter(None, node.outputs), None) for node in self.graph.nodes])
        return before - len(self.graph.nodes)

    def _needs_copy(self, old: Value, new: Value) -> bool:
        """A graph's output keeps its name, and cannot also be an input, another output or an outer value."""
        if not old.times_returned or new.constant is not None:
            return False
        return new.times_returned > 0 or new.producer is None or new.producer.graph is not self.graph

    def _forward(self, old: Value, new: Value) -> None:
        if not old.times_returned:
            old.redirect_uses(new)
            return
        old.type = new.type or old.type
        if self._needs_copy(old, new):
            self.graph.add(make_node(self.opsets, "Identity", [new], old))
        elif new.producer is None:
            old.tensor = new.tensor
            self.graph.add_initializer(old)
        else:
            new.producer.set_output(new.producer.outputs.index(new), old)
            new.redirect_uses(old)

    def _release(self, values: Iterable[Value | None]) -> None:
        pending = list(values)
        while pending:
            value = pending.pop()
            if value is None or value.is_used or value.is_input:
                continue
            self.graph.initializers.pop(value, None)
            node = value.producer
            if node is not None and node.graph is self.graph and not any(out and out.is_used for out in node.outputs):
                pending += node.dependencies()
                self.graph.remove(node)
