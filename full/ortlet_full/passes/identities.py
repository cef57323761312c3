"""Removes nodes that change nothing."""

from __future__ import annotations

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from ortlet.base.dtype import BOOL, DType
from ortlet.optimize.matcher import Matcher, pattern
from ortlet.optimize.pattern import Declined, decline_unless, dtype_of, operand, result, shape_of
from ortlet.optimize.rewrite import Replacement
from ortlet_full.common.arrays import to_array
from ortlet_full.passes.editor import Forwarding, needs_copy, numbers, producer, reading_past

_NOOP = "NoopElimination"
_CASTS = "CastElimination"
_PLAIN_TYPES = {dtype for dtype in DType if dtype.kind in "biuf" and dtype <= DType.UINT64}


@pattern("EliminateIdentity", "Identity")
def remove_identity(matcher: Matcher) -> Replacement:
    node = matcher.target
    decline_unless(not needs_copy(result(node), operand(node), node.graph))  # it would only replace itself
    return Forwarding(operand(node))


@pattern("EliminateDropout", "Dropout")
def remove_dropout(matcher: Matcher) -> Replacement:
    node = matcher.target
    is_mask_used = any(mask is not None and mask.is_used for mask in node.outputs[1:])
    is_training = numbers(node, 2, default=[False]) != [False]
    decline_unless(not is_mask_used and not is_training)
    return Forwarding(operand(node))


@pattern(_NOOP, "Reshape", "Flatten", "Squeeze", "Expand", "Tile", "Slice", "Split")
def remove_if_shape_is_kept(matcher: Matcher) -> Replacement:
    node = matcher.target
    shape = shape_of(operand(node))
    decline_unless(shape is not None and None not in shape and [shape] == [*map(shape_of, node.outputs)])
    decline_unless(node.op != "Slice" or set(numbers(node, 4, default=[1]) or ()) == {1})  # or it may reverse
    return Forwarding(operand(node))


@pattern(_NOOP, "Concat", "Sum", "Mean", "Min", "Max")
def remove_if_single_input(matcher: Matcher) -> Replacement:
    decline_unless(len(matcher.target.inputs) == 1)
    return Forwarding(operand(matcher.target))


@pattern(_NOOP, "Pad")
def remove_empty_pad(matcher: Matcher) -> Replacement:
    pads = numbers(matcher.target, 1, "pads")
    decline_unless(pads is not None and not any(pads))
    return Forwarding(operand(matcher.target))


@pattern(_NOOP, "Add", "Sub", "Mul", "Div")
def remove_neutral_arithmetic(matcher: Matcher) -> Replacement:
    node = matcher.target
    for position in (1, 0) if node.op in ("Add", "Mul") else (1,):
        constant, source = operand(node, position).constant, operand(node, 1 - position)
        if constant is None or constant.size != 1 or constant.rank > len(shape_of(source) or ()):
            continue
        number = to_array(constant).item()
        if node.op in ("Mul", "Div"):
            is_neutral = number == 1
        else:  # -0.0 + 0.0 is 0.0, so among floats only adding -0.0 and subtracting 0.0 keep every value
            is_neutral = number == 0 and (constant.dtype.kind != "f" or np.signbit(number) == (node.op == "Add"))
        if is_neutral:
            return Forwarding(source)
    raise Declined


@pattern(_CASTS, "Cast")
def skip_exact_cast(matcher: Matcher) -> Replacement:
    """Reads past an earlier Cast that loses nothing."""
    node = matcher.target
    earlier = producer(matcher, operand(node), "Cast")
    first, middle, last = dtype_of(operand(earlier)), dtype_of(operand(node)), dtype_of(result(node))
    if first is None or middle is None or not {first, middle, last} <= _PLAIN_TYPES or not _holds(middle, first):
        raise Declined
    # A number that is out of range wraps if it comes from an integer, but not if it comes from a float.
    decline_unless(last is first or first is BOOL or (first.kind == "f") == (middle.kind == "f"))
    return reading_past(earlier, node)


@pattern(_CASTS, "Cast")
def remove_cast_to_same_type(matcher: Matcher) -> Replacement:
    dtype = dtype_of(operand(matcher.target))
    # A Cast to an 8-bit float saturates infinities even if they are of that type already.
    is_plain = dtype in _PLAIN_TYPES or dtype in (DType.STRING, DType.BFLOAT16)
    decline_unless(is_plain and dtype == matcher.target.attributes["to"])
    return Forwarding(operand(matcher.target))


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of one type is exactly a value of the other. NumPy claims that of int64 and float64."""
    is_safe = np.can_cast(tensor_dtype_to_np_dtype(narrow), tensor_dtype_to_np_dtype(wide), "safe")
    return is_safe and (wide.bits > narrow.bits or narrow is BOOL)
