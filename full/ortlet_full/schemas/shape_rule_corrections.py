"""Where ONNX's shape rules say something else than the operators do, here and in onnxruntime.

The passes fold the sizes that inference gives, so a wrong one is a wrong answer, while a missing one only costs time.
"""

from __future__ import annotations

from ortlet.graph.ir import Node
from ortlet.graph.types import TensorType, ValueType
from ortlet.optimize.pattern import shape_of


def certain_part(node: Node, inferred: ValueType | None) -> ValueType | None:
    """The type that a rule gave one of the node's outputs, without what may be wrong."""
    if not isinstance(inferred, TensorType) or inferred.shape is None:
        return inferred
    if _has_doubtful_rank(node):
        return TensorType(inferred.dtype)
    shape = tuple([size or None for size in inferred.shape])  # some rules read a size that they do not know as 0
    if _has_doubtful_window(node):
        shape = (*shape[:2], *[None] * len((shape_of(node.input(0)) or shape)[2:]))
    elif _has_inexact_scales(node) or _has_scores_of_past(node) or _has_empty_piece(node):
        shape = (None,) * len(shape)
    elif node.op == "Einsum" and len(node.inputs) > 1:  # the rule takes a letter's first size, which may be broadcast
        shape = tuple(size if isinstance(size, int) and size > 1 else None for size in shape)
    return inferred if shape == inferred.shape else TensorType(inferred.dtype, shape)


def _has_doubtful_rank(node: Node) -> bool:
    if node.op == "Squeeze":  # an empty list of axes means all, but to the rule none
        return shape_of(node.input(1)) == (0,) or node.attributes.get("axes") == ()
    return node.attributes.get("keepdims", 0) not in (0, 1)


def _has_doubtful_window(node: Node) -> bool:
    attributes = node.attributes
    # The older rule counts a last window that starts in the padding, which pools in fact leave out.
    if attributes.get("ceil_mode", 0) not in ((0,) if node.version < 22 else (0, 1)):
        return True
    pads_itself = attributes.get("auto_pad", "NOTSET") != "NOTSET"
    if node.op == "ConvTranspose":
        return pads_itself or "output_shape" in attributes
    return pads_itself and "pads" in attributes  # exporters write both, and the rule prefers `pads`


def _has_empty_piece(node: Node) -> bool:
    """Concat ignores the other sizes of such a piece, but the rule takes them for those of all the pieces."""
    return node.op == "Concat" and any(shape and len(shape) > 1 and 0 in shape for shape in map(shape_of, node.inputs))


def _has_scores_of_past(node: Node) -> bool:
    """The rule leaves a past of unknown length out of the number of keys."""
    return node.op == "Attention" and node.input(4) is not None and any(node.outputs[3:])


def _has_inexact_scales(node: Node) -> bool:
    """Operators multiply in float32, where 10 * 0.7 is 7. The rule does so in float64, and gets 6."""
    if not node.is_op("Resize", "Upsample"):
        return False
    operand = node.input(1 if node.version < 11 else 2)
    scales = operand.constant.values() if operand and operand.constant is not None else ()
    return not all((256 * scale).is_integer() for scale in (*scales, *node.attributes.get("scales", ())))
