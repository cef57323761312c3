"""Computes at conversion what does not depend on the model's inputs."""

from __future__ import annotations

from ortlet.base.dtype import FLOAT
from ortlet.errors import OrtletError
from ortlet.graph.ir import Graph, Node
from ortlet.optimize.matcher import Matcher, pattern
from ortlet.optimize.pattern import Declined, decline_unless, dtype_of, operand, result
from ortlet.optimize.rewrite import Replacement, new_constant
from ortlet.toolkit import evaluate
from ortlet_full.passes.editor import Forwarding, constant_of
from ortlet_full.schemas.onnxruntime_kernels import UNLOADABLE_TYPES

CONSTANT_FOLDING = "ConstantFolding"

# A result may be this much larger than its operands: enough for float16 weights to become float32 and for a small
# table to be built, but not for a few numbers to swell the file.
_GROWTH_FACTOR, _GROWTH_BYTES = 2, 1 << 20


@pattern(CONSTANT_FOLDING)
def fold_constants(matcher: Matcher) -> Replacement:
    node = matcher.target
    decline_unless(all(value is None or value.constant is not None for value in node.inputs))
    decline_unless(node.op != "DequantizeLinear")  # quantized weights stay small, and the fusions need to find them
    decline_unless(node.op != "Identity")  # removing it leaves the constant replaceable
    decline_unless(not any(dtype_of(value) in UNLOADABLE_TYPES for value in node.outputs))
    decline_unless(not _transposes_a_shared_weight(node))
    operands = [constant_of(value) for value in node.inputs]
    size = sum(tensor.size * tensor.itemsize for tensor in operands if tensor is not None)
    try:
        results = evaluate(node, operands, max_bytes=_GROWTH_FACTOR * size + _GROWTH_BYTES)
    except OrtletError:
        raise Declined from None  # it may never be reached; if it is, it will say what is wrong
    if results is None:
        raise Declined
    return Forwarding(*(value and new_constant(tensor) for value, tensor in zip(node.outputs, results)))


def _transposes_a_shared_weight(node: Node) -> bool:
    """As a language model does with its embedding. The file would hold it twice, and a float product packs any view."""
    weight = constant_of(node.input(0)) if node.op == "Transpose" else None
    return (
        weight is not None
        and weight.dtype is FLOAT
        and weight.size * weight.itemsize > _GROWTH_BYTES
        and all(reader.is_op("MatMul", "Gemm") for reader in result(node).readers())
        and any(reader.op != "Transpose" for reader in operand(node).readers())
    )


@pattern(CONSTANT_FOLDING, "If")
def take_known_branch(matcher: Matcher) -> Replacement:
    condition = operand(matcher.target).constant
    if condition is None or condition.size != 1:
        raise Declined
    branch: Graph = matcher.target.attributes["then_branch" if condition.values()[0] else "else_branch"]
    return Forwarding(*branch.outputs, branch=branch)
