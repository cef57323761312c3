"""Decides which tensors of a statically quantized model are integers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ortlet.graph.ir import Graph, Node, Value
from ortlet.optimize.actions.qdq_drop import MOVING
from ortlet.optimize.pattern import result, shape_of
from ortlet_full.quantizer.layers import Layer

_COMPUTING = ("Add", "Mul", "Concat", "AveragePool", "GlobalAveragePool", "Sigmoid", "LeakyRelu")
_SWISH_FLOOR = -8.0  # below it, x * sigmoid(x) is within 0.003 of zero


def has_integer_form(layer: Layer, graph: Graph) -> bool:
    """Calibration sees only the main graph, and a bias must be a constant for each channel."""
    if layer.node.graph is not graph or not (layer.node.op == "Conv" or layer.is_product):
        return False
    bias = layer.node.input(2)
    if bias is None:
        return True
    is_per_channel = bias.constant is not None and shape_of(bias) == layer.channels().shape[:1]
    return is_per_channel and bool(np.isfinite(layer.weights(2)).all())


def activated(node: Node) -> Value:
    """A node's result, or that of a Relu or Clip that alone reads it. Saturation then does the work of that one."""
    value = result(node)
    match value.readers():
        case [reader] if reader.is_op("Relu", "Clip") and reader.graph is node.graph and not value.times_returned:
            return result(reader) if reader.inputs[0] is value else value
    return value


def integer_tensors(graph: Graph, layers: Sequence[Layer]) -> dict[Value, Value]:
    """Each tensor that is made as integers, with the one whose grid it takes: itself, unless it only moves elements.

    Convolutions make integers, and so does what lies between them and a later layer. Products make floats, and what
    follows the last layer stays in float, since it often joins numbers as unlike as coordinates and probabilities.
    """
    nodes = graph.sorted_nodes()
    wanted = {layer.operand(0) for layer in layers}
    for node in reversed(nodes):
        if (operands := _operands(node)) and not wanted.isdisjoint(_results(node)):
            wanted.update(operands)
    grids = {value: value for value in (activated(layer.node) for layer in layers if layer.node.op == "Conv")}
    for node in nodes:
        operands = _operands(node)
        if operands and all(value in grids for value in operands) and not wanted.isdisjoint(_results(node)):
            grids |= {value: grids[operands[0]] if _only_moves(node) else value for value in _results(node)}
    return grids


def lowest_of_interest(value: Value) -> float:
    """Its readers make the same of anything lower, so a grid need not spend steps there."""
    return _SWISH_FLOOR if _swish_of(value) else -np.inf


def _swish_of(x: Value | None) -> tuple[Node, ...]:
    """The Sigmoid and the Mul of `x * sigmoid(x)`, if nothing else reads `x` or the gate."""
    match sorted(x.readers(), key=lambda node: node.op) if x and not x.times_returned else ():
        case [product, gate] if product.is_op("Mul") and gate.is_op("Sigmoid"):
            if result(gate).readers() == [product] and not result(gate).times_returned:
                return gate, product
    return ()


def _only_moves(node: Node) -> bool:
    if node.is_op("Resize"):
        is_cropping = node.attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize"
        return node.attributes.get("mode", "nearest") == "nearest" and not is_cropping
    return node.is_op(*MOVING, "Split") or (node.is_op("MaxPool") and len(node.outputs) == 1)


def _operands(node: Node) -> list[Value]:
    """Those that a node could take as integers. A swish counts as one node, since rounding its gate loses much."""
    for x in filter(None, node.inputs):
        if _swish_of(x):
            return [x] if node.op == "Mul" else []
    return list(filter(None, node.inputs if node.is_op(*_COMPUTING) else node.inputs[:1] if _only_moves(node) else ()))


def _results(node: Node) -> list[Value]:
    return list(filter(None, node.outputs)) if _only_moves(node) else [activated(node)]
