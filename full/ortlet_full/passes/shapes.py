"""Follows sizes through the small integer tensors that exporters compute shapes with.

The elements of such a tensor are each a number, the symbol of some dimension, or unknown.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import TypeAlias, cast

from ortlet._core import Tensor
from ortlet.base.dtype import BOOL, INT32, INT64
from ortlet.graph.ir import Node, Value
from ortlet.graph.types import Dimension, TensorType
from ortlet.optimize.matcher import Matcher, pattern
from ortlet.optimize.pattern import Declined, decline_unless, dtype_of, operand, result, shape_of
from ortlet.optimize.rewrite import Replacement, new_constant, rewired
from ortlet_full.passes.editor import Forwarding, numbers
from ortlet_full.passes.folding import CONSTANT_FOLDING
from ortlet_full.passes.sharing import COMMON_NODES

Sizes: TypeAlias = tuple[Dimension, ...]

RESHAPE_FUSION = "ReshapeFusion"
_CARRIERS = ("Shape", "Size", "Gather", "Slice", "Concat", "Where", "Cast", "Squeeze", "Unsqueeze", "Reshape")
_LONGEST_SHAPE = 64
_INT32_RANGE = range(-(2**31), 2**31)


class SizeMatcher(Matcher):
    """A Matcher that knows what `computed_sizes` has found so far."""

    __slots__ = ("sizes", "first_with_sizes")

    def __init__(self, target: Node, sizes: Mapping[Value, Sizes], first_with_sizes: dict[Hashable, Value]) -> None:
        super().__init__(target)
        self.sizes = sizes
        self.first_with_sizes = first_with_sizes  # in the target's graph, by type and sizes


def computed_sizes(node: Node, known: Mapping[Value, Sizes]) -> Sizes | None:
    """The elements of a node's output, if that is a small integer tensor."""
    if not node.is_op(*_CARRIERS):
        return None
    shape, dtype = shape_of(node.outputs[0]), dtype_of(node.outputs[0])
    if shape is None or len(shape) > 1 or dtype not in (INT32, INT64):
        return None
    sizes = _elements(node, known)
    if sizes is None or len(sizes) > _LONGEST_SHAPE:
        return None
    if dtype is INT32:
        return tuple(None if isinstance(size, int) and size not in _INT32_RANGE else size for size in sizes)
    return sizes


@pattern(CONSTANT_FOLDING, *_CARRIERS)
def fold_sizes(matcher: SizeMatcher) -> Replacement:
    output = result(matcher.target)
    sizes, dtype = matcher.sizes.get(output), dtype_of(output)
    if sizes is None or dtype is None or not all(isinstance(size, int) for size in sizes):
        raise Declined
    return Forwarding(new_constant(Tensor.from_values(dtype, (len(sizes),) if shape_of(output) else (), sizes)))


@pattern(COMMON_NODES, *_CARRIERS)
def reuse_equal_sizes(matcher: SizeMatcher) -> Replacement:
    """Exporters ask again and again for the same sizes, of different tensors."""
    output = result(matcher.target)
    decline_unless(None not in matcher.sizes.get(output, (None,)) and not output.times_returned)
    key = (output.type, matcher.sizes[output])
    first = matcher.first_with_sizes.get(key)
    if first is None or first is output or first.producer is None:
        matcher.first_with_sizes[key] = output
        raise Declined
    return Forwarding(first)


@pattern(CONSTANT_FOLDING, "Equal")
def fold_comparison_with_negative(matcher: SizeMatcher) -> Replacement:
    """PyTorch's `expand` looks for -1 among the sizes, and the size of a dimension is never negative."""
    left, right = (_sizes_of(value, matcher.sizes) for value in matcher.target.inputs)
    if not left or not right or len(left) != len(right) or shape_of(result(matcher.target)) != (len(left),):
        raise Declined
    pairs = list(zip(left, right))
    decline_unless(all(isinstance(b, int) and (isinstance(a, int) or (isinstance(a, str) and b < 0)) for a, b in pairs))
    return Forwarding(new_constant(Tensor.from_values(BOOL, (len(pairs),), [a == b for a, b in pairs])))


@pattern(RESHAPE_FUSION, "Reshape")
def make_target_constant(matcher: SizeMatcher) -> Replacement:
    """Writes 0 for a size that is copied from the same axis of the input, or -1 for the only unknown one."""
    node = matcher.target
    data, target = operand(node), operand(node, 1)
    decline_unless(target in matcher.sizes and target.constant is None)
    sizes, source = matcher.sizes[target], shape_of(data) or ()
    copied = [isinstance(size, str) and source[axis : axis + 1] == (size,) for axis, size in enumerate(sizes)]
    rest = [size for size, is_copied in zip(sizes, copied) if not is_copied]
    # With `allowzero`, a 0 of the model's own is a size, and a -1 beside a copied 0 is not allowed.
    if all(isinstance(size, int) for size in rest) and not (node.attributes.get("allowzero") and 0 in rest):
        constant = [0 if is_copied else size for size, is_copied in zip(sizes, copied)]
    # A -1 is undefined when the other sizes multiply to zero, so all of those must be known.
    elif sum(not isinstance(size, int) or size <= 0 for size in sizes) == 1:
        constant = [size if isinstance(size, int) else -1 for size in sizes]
    else:
        raise Declined
    inputs = [data, new_constant(Tensor.from_values(INT64, (len(constant),), constant))]
    attributes = {"allowzero": 0} if "allowzero" in node.attributes else {}
    return Replacement(rewired(node, inputs, node.outputs, **attributes))


def requested_type(node: Node, known: Mapping[Value, Sizes]) -> TensorType | None:
    """What the sizes that a node is given say about its output. ONNX's rules see only those that are all constant."""
    if not node.is_op("ConstantOfShape", "Expand", "Reshape"):
        return None
    target, dtype = node.inputs[-1], dtype_of(node.outputs[0])
    if target is None or target not in known or dtype is None:
        return None
    sizes = known[target]
    if node.op == "ConstantOfShape":
        return TensorType(dtype, tuple(None if isinstance(size, int) and size < 0 else size for size in sizes))
    # A symbol may stand for 0 or 1, which these two do not take at face value.
    least = 1 if node.op == "Reshape" else 2
    shape = tuple(size if isinstance(size, int) and size >= least else None for size in sizes)
    source = shape_of(node.input(0))
    is_rank_known = node.op == "Reshape" or (source is not None and len(source) <= len(shape))
    return TensorType(dtype, shape) if is_rank_known else None


def _sizes_of(value: Value | None, known: Mapping[Value, Sizes]) -> Sizes | None:
    shape = shape_of(value)
    if value is None or shape is None or len(shape) > 1 or dtype_of(value) not in (INT32, INT64):
        return None
    length = shape[0] if shape else 1
    if value in known or not isinstance(length, int) or length > _LONGEST_SHAPE:
        return known.get(value)
    return (None,) * length if value.constant is None else tuple(value.constant.values())


def _elements(node: Node, known: Mapping[Value, Sizes]) -> Sizes | None:
    if node.op in ("Shape", "Size"):
        shape = shape_of(node.input(0))
        if shape is None or node.op == "Shape":
            return shape and shape[node.attributes.get("start") : node.attributes.get("end")]
        is_known = all(isinstance(size, int) for size in shape)
        return (math.prod(cast("tuple[int, ...]", shape)),) if is_known else None
    if node.op == "Concat":
        parts = [_sizes_of(value, known) for value in node.inputs]
        return None if None in parts else tuple(size for part in parts for size in part or ())
    if node.op == "Where":
        flags, chosen, other = numbers(node, 0), _sizes_of(node.input(1), known), _sizes_of(node.input(2), known)
        if flags is None or chosen is None or other is None or not len(flags) == len(chosen) == len(other):
            return None
        return tuple(a if flag else b for flag, a, b in zip(flags, chosen, other))
    sizes = _sizes_of(node.input(0), known)
    if sizes is None:
        return None
    if node.op == "Gather":
        indices = numbers(node, 1)
        if indices is None or not all(-len(sizes) <= index < len(sizes) for index in indices):
            return None
        return tuple(sizes[index] for index in indices)
    if node.op == "Slice":
        match numbers(node, 1, "starts"), numbers(node, 2, "ends"), numbers(node, 4, default=[1]):
            case [start], [end], [step] if step > 0:
                return sizes[start:end:step]
        return None
    shape = shape_of(node.outputs[0])
    return sizes if shape or len(sizes) == 1 else None
