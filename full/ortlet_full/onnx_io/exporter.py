"""From ortlet's graph back to ONNX, so that an optimized model can be opened in a viewer."""

from __future__ import annotations

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TypeProto, ValueInfoProto, helper, numpy_helper

from ortlet.graph.ir import Graph, Model, Node, Value
from ortlet_full.common.arrays import to_array
from ortlet_full.common.protos import attribute_proto, type_proto
from ortlet_full.onnx_io.importer import FIRST_IR_WITH_OVERRIDES
from ortlet_full.schemas.signatures import signature_of


def export_model(model: Model) -> ModelProto:
    """Values must have distinct names, as they do in a model that was read from a file."""
    opsets = [helper.make_opsetid(domain, version) for domain, version in model.opsets.items()]
    ir_version = max(model.ir_version, FIRST_IR_WITH_OVERRIDES)
    proto = helper.make_model(_graph(model.graph, "main"), opset_imports=opsets, ir_version=ir_version)
    helper.set_model_props(proto, model.metadata)
    return proto


def _graph(graph: Graph, name: str) -> GraphProto:
    nodes = graph.sorted_nodes()
    inner = [value for node in nodes for value in node.outputs if value is not None and not value.times_returned]
    return helper.make_graph(
        [_node(node) for node in nodes],
        name,
        [_value_info(value) for value in graph.inputs],
        [_value_info(value) for value in graph.outputs],
        [numpy_helper.from_array(to_array(v.tensor), v.name) for v in graph.initializers if v.tensor is not None],
        value_info=[_value_info(value) for value in inner],
    )


def _value_info(value: Value) -> ValueInfoProto:
    return helper.make_value_info(value.name, type_proto(value.type) if value.type else TypeProto())


def _node(node: Node) -> NodeProto:
    inputs, outputs = ([value.name if value else "" for value in side] for side in (node.inputs, node.outputs))
    proto = helper.make_node(node.op, inputs, outputs, node.name, domain=node.domain)
    signature = signature_of(node)
    kinds = signature.attribute_kinds if signature else {}
    for name, value in node.attributes.items():
        if type(value) is Graph:
            proto.attribute.append(helper.make_attribute(name, _graph(value, name)))
        else:
            plain = tuple(value) if isinstance(value, memoryview) else value
            proto.attribute.append(attribute_proto(name, plain, kinds.get(name, AttributeProto.INTS)))
    return proto
