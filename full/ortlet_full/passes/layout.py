"""Shortens chains of Reshapes and Transposes."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet.graph.ir import Node
from ortlet.optimize.matcher import Matcher, pattern
from ortlet.optimize.pattern import Declined, decline_unless, operand, shape_of
from ortlet.optimize.rewrite import Replacement, rewired
from ortlet_full.passes.editor import Forwarding, numbers, producer, reading_past
from ortlet_full.passes.shapes import RESHAPE_FUSION

_TRANSPOSES = "TransposeOptimizer"


@pattern(RESHAPE_FUSION, "Reshape")
def skip_earlier_reshape(matcher: Matcher) -> Replacement:
    node = matcher.target
    earlier, sizes = producer(matcher, operand(node), "Reshape", "Flatten", "Squeeze", "Unsqueeze"), numbers(node, 1)
    decline_unless(sizes is not None and (0 not in sizes or node.attributes.get("allowzero") == 1))
    return reading_past(earlier, node)


@pattern(_TRANSPOSES, "Transpose")
def merge_transposes(matcher: Matcher) -> Replacement:
    node = matcher.target
    earlier = producer(matcher, operand(node), "Transpose")
    first, second = _permutation(earlier), _permutation(node)
    if first is None or second is None or len(first) != len(second):
        raise Declined
    return reading_past(earlier, node, perm=tuple(first[axis] for axis in second))


@pattern(_TRANSPOSES, "Transpose")
def remove_trivial_transpose(matcher: Matcher) -> Replacement:
    order = _permutation(matcher.target)
    decline_unless(order is not None and list(order) == sorted(order))
    return Forwarding(operand(matcher.target))


@pattern("GemmTransposeFusion", "Gemm")
def absorb_transposes(matcher: Matcher) -> Replacement:
    gemm = matcher.target
    inputs, flags = list(gemm.inputs), {}
    for position, flag in enumerate(("transA", "transB")):
        transpose = matcher.before(gemm.input(position), "Transpose", readers=None)
        if transpose is not None and _permutation(transpose) == (1, 0):
            inputs[position], flags[flag] = operand(transpose), int(not gemm.attributes[flag])
    decline_unless(flags)
    return Replacement(rewired(gemm, inputs, gemm.outputs, **flags))


def _permutation(transpose: Node) -> Sequence[int] | None:
    """None if it is unknown or invalid."""
    shape, order = shape_of(transpose.input(0)), transpose.attributes.get("perm")
    if not order:
        return None if shape is None else tuple(reversed(range(len(shape))))
    return tuple(order) if sorted(order) == list(range(len(order))) else None
