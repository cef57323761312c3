"""Removes nodes that change nothing."""

from __future__ import annotations

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from ortlet.base.dtype import BOOL, DType
from ortlet.graph.ir import Node
from ortlet.optimize.pattern import dtype_of, shape_of
from ortlet_full.common.arrays import to_array
from ortlet_full.passes.editor import Editor, constant_of, numbers, producer_of, rule

_NOOP = "NoopElimination"
_CASTS = "CastElimination"
_PLAIN_TYPES = {dtype for dtype in DType if dtype.kind in "biuf" and dtype <= DType.UINT64}


@rule("EliminateIdentity", "Identity")
def remove_identity(node: Node, editor: Editor) -> bool:
    return editor.bypass(node, node.input(0))


@rule("EliminateDropout", "Dropout")
def remove_dropout(node: Node, editor: Editor) -> bool:
    is_mask_used = any(mask is not None and mask.is_used for mask in node.outputs[1:])
    is_training = numbers(node, 2, default=[False]) != [False]
    return not is_mask_used and not is_training and editor.bypass(node, node.input(0))


@rule(_NOOP, "Reshape", "Flatten", "Squeeze", "Expand", "Tile", "Slice", "Split")
def remove_if_shape_is_kept(node: Node, editor: Editor) -> bool:
    shape = shape_of(node.input(0))
    if shape is None or None in shape or len(node.outputs) > 1 or shape != shape_of(node.outputs[0]):
        return False
    if node.op == "Slice" and set(numbers(node, 4, default=[1]) or [None]) != {1}:  # it may reverse
        return False
    return editor.bypass(node, node.input(0))


@rule(_NOOP, "Concat", "Sum", "Mean", "Min", "Max")
def remove_if_single_input(node: Node, editor: Editor) -> bool:
    return len(node.inputs) == 1 and editor.bypass(node, node.input(0))


@rule(_NOOP, "Pad")
def remove_empty_pad(node: Node, editor: Editor) -> bool:
    pads = numbers(node, 1, "pads")
    return pads is not None and not any(pads) and editor.bypass(node, node.input(0))


@rule(_NOOP, "Add", "Sub", "Mul", "Div")
def remove_neutral_arithmetic(node: Node, editor: Editor) -> bool:
    for position in (1, 0) if node.op in ("Add", "Mul") else (1,):
        operand, source = constant_of(node.input(position)), node.input(1 - position)
        if operand is None or operand.size != 1 or operand.rank > len(shape_of(source) or ()):
            continue
        number = to_array(operand).item()
        if node.op in ("Mul", "Div"):
            is_neutral = number == 1
        else:  # -0.0 + 0.0 is 0.0, so among floats only adding -0.0 and subtracting 0.0 keep every value
            is_neutral = number == 0 and (operand.dtype.kind != "f" or np.signbit(number) == (node.op == "Add"))
        if is_neutral:
            return editor.bypass(node, source)
    return False


@rule(_CASTS, "Cast")
def skip_exact_cast(node: Node, editor: Editor) -> bool:
    """Reads past an earlier Cast that loses nothing."""
    earlier = producer_of(node.input(0), "Cast")
    if earlier is None:
        return False
    first, middle, last = dtype_of(earlier.input(0)), dtype_of(node.input(0)), dtype_of(node.outputs[0])
    if first is None or middle is None or not {first, middle, last} <= _PLAIN_TYPES or not _holds(middle, first):
        return False
    # A number that is out of range wraps if it comes from an integer, but not if it comes from a float.
    if last is not first and first is not BOOL and (first.kind == "f") != (middle.kind == "f"):
        return False
    editor.set_input(node, 0, earlier.input(0))
    return True


@rule(_CASTS, "Cast")
def remove_cast_to_same_type(node: Node, editor: Editor) -> bool:
    dtype = dtype_of(node.input(0))
    # A Cast to an 8-bit float saturates infinities even if they are of that type already.
    is_plain = dtype in _PLAIN_TYPES or dtype in (DType.STRING, DType.BFLOAT16)
    return is_plain and dtype == node.attributes["to"] and editor.bypass(node, node.input(0))


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of one type is exactly a value of the other. NumPy claims that of int64 and float64."""
    is_safe = np.can_cast(tensor_dtype_to_np_dtype(narrow), tensor_dtype_to_np_dtype(wide), "safe")
    return is_safe and (wide.bits > narrow.bits or narrow is BOOL)
