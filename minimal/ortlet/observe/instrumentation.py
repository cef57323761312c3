"""Steps between nodes and their operators, to note or to intercept what passes. It changes nothing that is planned."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from ortlet._core import Tensor
from ortlet.base.dtype import DType
from ortlet.graph.ir import Graph, Node
from ortlet.plan.builder import Data, Plan
from ortlet.plan.registry import PYTHON, bind, require_supported

Operator: TypeAlias = Callable[..., list[Data]]
"""Takes a plan and the inputs."""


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


class _StandIn(Node):
    __slots__ = ("original",)

    def __init__(self, original: Node, operator: Operator) -> None:
        super().__init__(
            original.op, original.inputs, original.outputs, {"function": operator}, version=1, domain=PYTHON
        )
        self.name, self.original = original.name, original

    def __str__(self) -> str:
        return str(self.original)


def instrument(graph: Graph, intercept: Callable[[Node, Operator], Operator] | None = None) -> None:
    """Instruments every node but control flow. `intercept` may wrap a node's operator."""
    require_supported(graph)
    nodes = [(scope, node) for scope in graph.walk() for node in scope.nodes if not node.subgraphs()]
    for index, (scope, node) in enumerate(nodes):
        operator: Operator = partial(_trace, node, index, *bind(node))
        scope.remove(node)
        scope.add(_StandIn(node, intercept(node, operator) if intercept else operator))


def _trace(
    node: Node, index: int, function: Callable[..., Any], keywords: dict[str, Any], plan: Plan, *inputs: Data
) -> list[Data]:
    plan.origin = trace = NodeTrace(node, index, inputs)
    result = function(plan, *inputs, **keywords)
    results: list[Data] = result if type(result) is list else [result]
    trace.outputs = _signature(results[: len(node.outputs)])
    return results
