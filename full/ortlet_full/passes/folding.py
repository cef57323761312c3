"""Computes at conversion what does not depend on the model's inputs."""

from __future__ import annotations

from ortlet.errors import OrtletError
from ortlet.graph.ir import Graph, Node
from ortlet.optimize.pattern import dtype_of
from ortlet.runtime.evaluate import evaluate
from ortlet_full.passes.editor import ANY_OP, Editor, constant_of, rule
from ortlet_full.schemas.onnxruntime_kernels import UNLOADABLE_TYPES

CONSTANT_FOLDING = "ConstantFolding"

# A result may be this much larger than its operands: enough for float16 weights to become float32 and for a small
# table to be built, but not for a few numbers to swell the file.
_GROWTH_FACTOR, _GROWTH_BYTES = 2, 1 << 20


@rule(CONSTANT_FOLDING, ANY_OP)
def fold_constants(node: Node, editor: Editor) -> bool:
    if any(value is not None and value.constant is None for value in node.inputs):
        return False
    if node.op == "DequantizeLinear":  # quantized weights stay small, and the selectors need to find them
        return False
    if any(dtype_of(value) in UNLOADABLE_TYPES for value in node.outputs):
        return False
    operands = [constant_of(value) for value in node.inputs]
    size = sum(tensor.size * tensor.itemsize for tensor in operands if tensor is not None)
    try:
        results = evaluate(node, operands, max_bytes=_GROWTH_FACTOR * size + _GROWTH_BYTES)
    except OrtletError:
        return False  # it may never be reached; if it is, it will say what is wrong
    if results is None:
        return False
    editor.replace(
        node, [value and editor.constant(value.name, tensor) for value, tensor in zip(node.outputs, results)]
    )
    return True


@rule(CONSTANT_FOLDING, "If")
def take_known_branch(node: Node, editor: Editor) -> bool:
    condition = constant_of(node.input(0))
    if condition is None or condition.size != 1:
        return False
    branch: Graph = node.attributes["then_branch" if condition.values()[0] else "else_branch"]
    results = list(branch.outputs)
    for inner in branch.nodes:
        editor.graph.add(inner)
    editor.graph.initializers |= branch.initializers
    branch.nodes.clear()
    branch.initializers.clear()
    editor.replace(node, results)
    return True
