"""Notes what each node was planned for, which a profile shows. It changes nothing that is planned."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ortlet._core import Tensor
from ortlet.base.dtype import DType
from ortlet.graph.ir import Graph, Node
from ortlet.plan.builder import Data, Plan
from ortlet.plan.prepared import Lowering
from ortlet.runtime.program import Instrument


class NodeTrace:
    """A node, with the types and shapes that it was planned for. It is the origin of the node's steps."""

    __slots__ = ("node", "index", "inputs", "outputs")

    def __init__(self, node: Node, index: int, inputs: Sequence[Data]) -> None:
        self.node, self.index = node, index
        self.inputs, self.outputs = _signature(inputs), _signature(())

    @property
    def name(self) -> str:
        return self.node.name or f"{self.node.op}_{self.index}"

    def __str__(self) -> str:
        return str(self.node)


def _signature(values: Sequence[Data]) -> list[tuple[DType, tuple[int, ...]]]:
    return [(value.dtype, value.shape) for value in values if isinstance(value, Tensor)]


def trace_nodes(graph: Graph) -> Instrument:
    nodes = [node for scope in graph.walk() for node in scope.nodes if not node.subgraphs()]
    indices = {node: index for index, node in enumerate(nodes)}
    return lambda node, lowering: partial(_trace, node, indices[node], lowering)


def _trace(node: Node, index: int, lowering: Lowering, plan: Plan, *inputs: Data) -> Any:
    plan.attribute_to(trace := NodeTrace(node, index, inputs))
    result = lowering(plan, *inputs)
    trace.outputs = _signature(result[: len(node.outputs)] if type(result) is list else [result])
    return result
