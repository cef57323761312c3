"""Follows which values may be empty.

Inside a graph an optional has the type of what it holds. Only the inputs and outputs of a model say that they are
optional, so work on one that is surely there leaves no node.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnx import NodeProto

from ortlet.base.dtype import BOOL
from ortlet.errors import InvalidGraph
from ortlet.graph.ir import Graph, Node, Value
from ortlet.graph.types import TensorType
from ortlet_full.common.protos import read_type

OPTIONAL_OPS = ("Optional", "OptionalGetElement", "OptionalHasElement")
_TAKES_PLAIN_VALUES = 18  # the first version whose rules accept the type that an optional holds


class Optionals:
    def __init__(self) -> None:
        self.possibly_empty: set[Value] = set()
        self.empty: set[Value | None] = {None}

    def is_present(self, value: Value | None) -> bool:
        return value is not None and value not in self.possibly_empty

    def node_for(self, proto: NodeProto, operand: Value | None) -> Node:
        """What is left to run of an operator on optionals."""
        output = Value(proto.output[0])
        if proto.op_type == "Optional":
            output.type = read_type(proto.attribute[0].tp) if proto.attribute else None
            if output.type is None:
                raise InvalidGraph(f"the empty optional {output.name!r} has no type")
            self.possibly_empty.add(output)
            self.empty.add(output)
            return Node("Optional", [], [output], version=15, name=proto.name)
        assert operand is not None
        output.type = TensorType(BOOL, ()) if proto.op_type == "OptionalHasElement" else operand.type
        return Node(proto.op_type, [operand], [output], version=_TAKES_PLAIN_VALUES, name=proto.name)

    def enter(self, node: Node, inputs: Sequence[Value]) -> None:
        """Before the nodes of a loop's body are read."""
        if node.is_op("Loop"):
            self._hand_on(node.inputs[2:], inputs[2:])

    def follow(self, node: Node) -> None:
        if node.is_op("Identity"):
            self._hand_on(node.inputs, node.outputs)
            if node.input(0) in self.empty:
                self.empty.update(node.outputs)
        elif node.is_op("If"):
            for branch in node.subgraphs():
                self._hand_on(branch.outputs, node.outputs)
        elif node.is_op("Loop"):
            body = node.attributes["body"]
            self._hand_on(node.inputs[2:], node.outputs)
            self._hand_on(body.outputs[1:], node.outputs)
            for before, after in zip(body.inputs[2:], body.outputs[1:]):
                if self.is_present(before) and not self.is_present(after):
                    raise InvalidGraph(f"{node} may hand on an empty optional: declare {before.name!r} as optional")

    def remove_unused(self, graph: Graph) -> None:
        """onnxruntime cannot load a file that makes an empty optional."""
        for node in reversed(list(graph.nodes)):
            if node.is_op("Identity", "Optional") and (y := node.outputs[0]) and y in self.empty and not y.is_used:
                graph.remove(node)

    def _hand_on(self, sources: Sequence[Value | None], targets: Sequence[Value | None]) -> None:
        self.possibly_empty.update(y for x, y in zip(sources, targets) if y is not None and x in self.possibly_empty)
