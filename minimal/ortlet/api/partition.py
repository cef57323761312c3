"""Hands nodes to providers and custom operators. Each group becomes one node that calls Python."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ortlet._core import Tensor
from ortlet.api.feeds import to_declared_type
from ortlet.api.metadata import NodeGroup, NodeInfo
from ortlet.api.options import CustomOperators
from ortlet.api.providers import Choice, ExecutionProvider
from ortlet.api.value import OrtValue
from ortlet.errors import Fail, InvalidArgument, OrtletError
from ortlet.graph.ir import Graph, Node, Value
from ortlet.graph.types import ValueType
from ortlet.plan.builder import Data, Plan, map_tensors
from ortlet.plan.registry import PYTHON, is_supported

_CUSTOM = "CustomOperator"


def partition(graph: Graph, choices: Mapping[str, Choice], operators: CustomOperators) -> dict[str, int]:
    """Returns how many nodes each provider took. Saved optimizations lapse with the nodes that they name."""
    providers: dict[str, ExecutionProvider | None] = {_CUSTOM: _CustomProvider(operators)} if operators else {}
    providers |= {name: kind(dict(options)) if kind else None for name, (kind, options) in choices.items()}
    counts: dict[str, int] = {}
    for scope in graph.walk():
        infos = {node: NodeInfo(node) for node in scope.nodes if not node.subgraphs()}
        owners = {node: _owner(node, info, providers) for node, info in infos.items()}
        for name, nodes in list(_runs(scope, owners)):
            if (provider := providers.get(name)) is not None:
                counts[name] = counts.get(name, 0) + len(nodes)
                for group in [nodes] if provider.fuses else [[node] for node in nodes]:
                    _replace(scope, {node: infos[node] for node in group}, name, provider)
    return counts


def _owner(node: Node, info: NodeInfo, providers: Mapping[str, ExecutionProvider | None]) -> str:
    """The name of the first provider that wants the node, or "" if it stays with ortlet."""
    for name, provider in providers.items():
        if provider is None:
            if is_supported(node):
                break
        elif provider.claims(info):
            return name
    return ""


def _runs(graph: Graph, owners: Mapping[Node, str]) -> Iterator[tuple[str, list[Node]]]:
    """Sorts the nodes, staying with one owner for as long as possible. No path leaves such a run and comes back."""
    waiting: dict[Node, int] = {}
    readers: dict[Node, list[Node]] = {node: [] for node in graph.nodes}
    ready: dict[str, deque[Node]] = {owner: deque() for owner in ("", *owners.values())}
    for node in graph.sorted_nodes():  # which refuses a cycle
        producers = {value.producer: None for value in node.dependencies() if value.producer in readers}
        waiting[node] = len(producers)
        for producer in filter(None, producers):
            readers[producer].append(node)
        if not producers:
            ready[owners.get(node, "")].append(node)
    while any(ready.values()):
        for owner, queue in ready.items():
            run = []
            while queue:
                run.append(queue.popleft())
                for reader in readers[run[-1]]:
                    waiting[reader] -= 1
                    if not waiting[reader]:
                        ready[owners.get(reader, "")].append(reader)
            if run:
                yield owner, run


def _replace(graph: Graph, group: dict[Node, NodeInfo], name: str, provider: ExecutionProvider) -> None:
    read = {value: None for node in group for value in node.dependencies()}
    inputs = [value for value in read if value.producer not in group and value.constant is None]
    outputs = [value for node in group for value in node.outputs if value and _leaves(value, group)]
    for node in group:
        graph.remove(node)
    if outputs:
        function = provider.compile(NodeGroup(list(group.values()), inputs, outputs))
        call = partial(_call, provider, function, [x.type for x in inputs], [y.type for y in outputs])
        attributes = {"function": partial(_plan_call, call)}
        graph.add(Node(name, inputs, outputs, attributes, version=1, domain=PYTHON, name=next(iter(group)).name))


def _leaves(value: Value, group: Mapping[Node, object]) -> bool:
    return value.times_returned > 0 or any(reader not in group for reader, _ in value.uses)


def _plan_call(call: Callable[..., list[Data]], plan: Plan, *values: Data) -> list[Any]:
    return plan.call(call, *[map_tensors(plan.contiguous, value) for value in values], pure=False)


def _call(
    provider: ExecutionProvider,
    function: Callable[..., Sequence[Any]],
    input_types: list[ValueType | None],
    output_types: list[ValueType | None],
    *values: Tensor | tuple[Tensor, ...],
) -> list[Data]:
    try:
        results = function(*map(provider.to_device, map(OrtValue, values, input_types)))
        if not isinstance(results, list | tuple) or len(results) != len(output_types):
            raise Fail(f"its function must return a list of {len(output_types)} outputs")
        return [*map(to_declared_type, map(provider.from_device, results), output_types)]
    except InvalidArgument:
        raise
    except Exception as error:
        raise Fail(str(error) if isinstance(error, OrtletError) else f"{type(error).__name__}: {error}") from error


class _CustomProvider(ExecutionProvider):
    """Runs the functions that were given to `SessionOptions.add_custom_op`."""

    fuses = False

    def __init__(self, operators: CustomOperators) -> None:
        self.operators = operators

    def claims(self, node: NodeInfo) -> bool:
        return (node.domain, node.op_type) in self.operators

    def compile(self, group: NodeGroup) -> Callable[..., Sequence[Any]]:
        (node,) = group.nodes
        function = self.operators[node.domain, node.op_type]
        constants = {name: self.to_device(value) for name, value in group.constants.items()}

        def run(*arrays: Any) -> list[Any]:
            known = constants | {x.name: array for x, array in zip(group.inputs, arrays)}
            result = function(*[x and known[x.name] for x in node.inputs], **node.attributes)
            results = result if isinstance(result, tuple) else (result,)
            if len(results) < len(node.outputs):
                raise Fail(f"{node.op_type} has {len(node.outputs)} outputs, but its function gave {len(results)}")
            made = {y.name: array for y, array in zip(node.outputs, results) if y}
            return [made[y.name] for y in group.outputs]

        return run
