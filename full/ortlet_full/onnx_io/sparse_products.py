"""Sparse tensors are read as dense ones, so a product with one becomes an ordinary product."""

from __future__ import annotations

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from ortlet.errors import InvalidGraph, Unsupported
from ortlet.graph.ir import Node, Value
from ortlet.optimize.pattern import dtype_of
from ortlet_full.common.arrays import to_tensor
from ortlet_full.onnx_io.old_opsets import Emit


def dense_product(node: Node, emit: Emit) -> Value:
    """The result of a SparseToDenseMatMul, by standard operators."""
    if len(node.inputs) != 2 or None in node.inputs or len(node.outputs) != 1:
        raise InvalidGraph(f"{node} needs two inputs and one output")
    attributes = {"alpha": 1.0, "transA": 0, "transB": 0} | node.attributes
    if len(attributes) > 3 or not all(isinstance(value, int | float) for value in attributes.values()):
        raise InvalidGraph(f"{node} takes the numbers alpha, transA and transB, not {node.attributes}")
    a, b = (emit("Transpose", x) if attributes[flag] else x for x, flag in zip(node.inputs, ("transA", "transB")))
    product: Value = emit("MatMul", a, b)
    if attributes["alpha"] == 1:
        return product
    dtype = dtype_of(product)
    if dtype is None or dtype.kind != "f":
        raise Unsupported(f"{node} has an alpha, which ortlet applies only to floats")
    return emit("Mul", product, to_tensor(np.array(attributes["alpha"], tensor_dtype_to_np_dtype(dtype))))
