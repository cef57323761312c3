"""Work on ONNX's nodes before they are imported: their order, and the bodies of functions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TypeProto

from ortlet.errors import InvalidGraph
from ortlet.graph.ir import Node
from ortlet_full.common.protos import type_proto
from ortlet_full.schemas.inference import blamed_on


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.type == AttributeProto.GRAPH)


def in_running_order(nodes: Sequence[NodeProto]) -> Sequence[NodeProto]:
    """ONNX asks for sorted nodes, but editing tools often append theirs, and onnxruntime accepts that."""
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    needs = {index: [producers[name] for name in _reads(node) if name in producers] for index, node in enumerate(nodes)}
    if all(earlier < index for index, needed in needs.items() for earlier in needed):
        return nodes
    try:
        return [nodes[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        node = nodes[error.args[1][0]]
        raise InvalidGraph(
            f"the graph has a cycle through the {node.op_type} node that makes {node.output[0]!r}"
        ) from None


def _reads(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for graph in subgraphs(node):
        own = {entry.name for entry in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        yield from (name for inner in graph.node for name in _reads(inner) if name not in own)
        yield from (output.name for output in graph.output if output.name not in own)


def check_attribute_kinds(proto: NodeProto, node: Node, kinds: Mapping[str, int]) -> None:
    """ONNX's own check comes too late for an empty list, and is not made for a node that has a subgraph."""
    for attribute in proto.attribute:
        if (kind := kinds.get(attribute.name, attribute.type)) != attribute.type:
            given, wanted = (AttributeProto.AttributeType.Name(code).lower() for code in (attribute.type, kind))
            raise InvalidGraph(f"{node}: attribute {attribute.name!r} must be of kind {wanted}, not {given}")


def standard_body(schema: Any, call: NodeProto, node: Node, opset: int) -> FunctionProto | None:
    """The function that defines a standard operator in terms of others, if it has one for this node and opset."""
    data = b""
    if versions := [version for version in schema.context_dependent_function_opset_versions if version <= opset]:
        if any(value is not None and value.type is None for value in node.inputs):
            return None
        types = [type_proto(value.type) if value and value.type else TypeProto() for value in node.inputs]
        with blamed_on(node):
            data = schema.get_context_dependent_function_with_opset_version(
                max(versions), call.SerializeToString(), [entry.SerializeToString() for entry in types]
            )
    elif versions := [version for version in schema.function_opset_versions if version <= opset]:
        data = schema.get_function_with_opset_version(max(versions))
    function: FunctionProto = FunctionProto.FromString(data)
    if not function.node:
        return None
    function.attribute_proto.extend(
        spec.default_value for spec in schema.attributes.values() if spec.default_value.type
    )
    return function


def bound_nodes(function: FunctionProto, call: NodeProto) -> Sequence[NodeProto]:
    """A copy of a function's nodes, with the call's attributes in place of the references to them."""
    copy = GraphProto(node=function.node)
    _bind(copy.node, {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)})
    return list(copy.node)


def _bind(nodes: Iterable[NodeProto], given: Mapping[str, AttributeProto]) -> None:
    for node in nodes:
        for attribute in list(node.attribute):
            name, reference = attribute.name, attribute.ref_attr_name
            if not reference:
                _bind(attribute.g.node, given)
            elif reference in given:
                attribute.CopyFrom(given[reference])
                attribute.name = name
            else:
                node.attribute.remove(attribute)
