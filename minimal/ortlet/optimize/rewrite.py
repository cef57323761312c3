"""A pattern only describes a replacement. This checks that it is safe, and does all the rewiring."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ortlet.graph.ir import MICROSOFT, Graph, Node, Selection, Value
from ortlet.graph.types import TensorType
from ortlet.optimize.pattern import Mismatch

if TYPE_CHECKING:
    from ortlet._core import Tensor

# A pattern does not know the model's opset, so a new node has the first version with today's form: 1, but for these.
# That will do at load. onnxruntime needs the opset's own version, which the Fixed style puts in its place.
_FIRST_VERSIONS = {"Concat": 4, "Expand": 8, "HardSigmoid": 6, "LogSoftmax": 13, "Mul": 7, "Reshape": 5, "Where": 9}


class Replacement:
    """New nodes, in no graph yet, that take over some of a selection's outputs.

    The selection's nodes all go, except that those listed as `shared`, producers first, stay while they are read.
    `in_place` says that onnxruntime would edit the target instead, and so expects no produced operator in the record.
    """

    __slots__ = ("nodes", "shared", "in_place")

    def __init__(self, *nodes: Node, shared: Iterable[Node] = (), in_place: bool = False) -> None:
        self.nodes = nodes
        self.shared = dict.fromkeys(shared)
        self.in_place = in_place

    def check(self, selection: Selection) -> None:
        """Raises Mismatch if a value that would vanish is still needed: by a node at any depth, or as an output."""
        removed = self._removed(selection)
        taken_over = {value for node in self.nodes for value in node.outputs}
        read = {value for node in self.nodes for value in node.inputs}
        for node in removed:
            for value in node.outputs:
                if value is None or value in taken_over:
                    continue
                if value.times_returned or value in read or any(reader not in removed for reader, _ in value.uses):
                    raise Mismatch(f"its inner value {value.name!r} is needed elsewhere")

    def commit(self, selection: Selection, graph: Graph) -> None:
        for node in self._removed(selection):
            graph.remove(node)
        for node in self.nodes:
            graph.add(node)
            adopt_new_constants(node, graph)
        for node in reversed(self.shared):
            if not any(value is not None and value.is_used for value in node.outputs):
                graph.remove(node)

    def _removed(self, selection: Selection) -> dict[Node, None]:
        return {node: None for node in selection.nodes() if node not in self.shared}


def microsoft_node(
    op: str, target: Node, inputs: Iterable[Value | None], outputs: Iterable[Value | None], attributes: dict[str, Any]
) -> Node:
    """One of onnxruntime's own operators, under the target's name."""
    return Node(op, inputs, outputs, attributes, version=1, domain=MICROSOFT, name=target.name)


def standard_node(
    op: str, target: Node, inputs: Iterable[Value | None], output: Value | None = None, **attributes: Any
) -> Node:
    """An operator of the default domain. Without an output to take over, it gets a new one."""
    output = output or Value(f"{target.name or target.op}/{op}")
    return Node(op, inputs, [output], attributes, version=_FIRST_VERSIONS.get(op, 1))


def rewired(target: Node, inputs: Iterable[Value | None], outputs: Iterable[Value | None], **changes: Any) -> Node:
    """A copy of the target. Since the original goes, any other record that counted on its wiring lapses."""
    attributes = target.attributes | changes
    return Node(target.op, inputs, outputs, attributes, version=target.version, domain=target.domain, name=target.name)


def new_constant(tensor: Tensor) -> Value:
    """An input for a new node. It gets its name, and its place among the initializers, if the rewrite goes ahead."""
    return Value("", TensorType(tensor.dtype, tensor.shape), tensor)


def adopt_new_constants(node: Node, graph: Graph) -> None:
    for position, value in enumerate(node.inputs):
        if value is not None and value.tensor is not None and not value.name:
            value.name = f"{node.name or node.op}/input{position}"  # the writer makes names unique
            graph.add_initializer(value)
