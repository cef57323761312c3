"""Small graphs for testing rewrites, written a node to a line."""

from collections import Counter

import numpy as np

from ortlet._core import Tensor
from ortlet.base.dtype import DType
from ortlet.graph.ir import Graph, Node, Value
from ortlet.graph.types import TensorType


class Sketch:
    def __init__(self):
        self.graph = Graph()

    def input(self, dtype=DType.FLOAT, shape=None):
        value = Value(f"input{len(self.graph.inputs)}", TensorType(dtype, shape))
        self.graph.add_input(value)
        return value

    def constant(self, array, dtype=None):
        array = np.asarray(array)
        dtype = (
            dtype or DType[{"float32": "FLOAT", "float64": "DOUBLE"}.get(array.dtype.name, array.dtype.name.upper())]
        )
        tensor = Tensor.from_buffer(dtype, array.shape, array.tobytes())
        value = Value(f"constant{len(self.graph.initializers)}", TensorType(dtype, array.shape), tensor)
        self.graph.add_initializer(value)
        return value

    def node(self, op, *inputs, version=13, domain="", **attributes):
        """An input is a value, a node (for its output), a NumPy constant or None."""
        output = Value(f"{op}{len(self.graph.nodes)}")
        return self.graph.add(Node(op, map(self._value, inputs), [output], attributes, version=version, domain=domain))

    def dq(self, source, scale=0.5, zero_point=None, **attributes):
        return self.node("DequantizeLinear", source, np.float32(scale), zero_point, **attributes)

    def q(self, source, scale=0.5, zero_point=None):
        return self.node("QuantizeLinear", source, np.float32(scale), np.uint8(0) if zero_point is None else zero_point)

    def output(self, source):
        self.graph.add_output(self._value(source))

    def _value(self, source):
        if isinstance(source, Node):
            return source.outputs[0]
        return source if source is None or isinstance(source, Value) else self.constant(source)


def operators(graph):
    return Counter(node.op for scope in graph.walk() for node in scope.nodes)
