"""Layer normalization, its kin that divides by the root mean square without centering, and the log of a softmax."""

from __future__ import annotations

import math
from typing import NamedTuple

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT
from ortlet.graph.ir import Node, Value
from ortlet.optimize.matcher import Matcher, exponent_of, made_by, number_at, pattern, read_by, with_number
from ortlet.optimize.pattern import (
    Declined,
    Mismatch,
    decline_unless,
    dtype_of,
    fixed_shape,
    integers,
    number,
    operand,
    other_operand,
    require,
    result,
    shape_of,
)
from ortlet.optimize.rewrite import Replacement, microsoft_node, new_constant, standard_node

MOST_ONES = 1 << 16  # in the scale that is made for a normalization without one


class Norm(NamedTuple):
    x: Value
    weights: list[Value]  # the scale, and perhaps a bias
    y: Value
    axis: int  # counted from the end
    epsilon: float
    centered: bool


@pattern("NormalizationFusion", "Sqrt", saved_as="LayerNorm")
def fuse_norm(matcher: Matcher) -> Replacement:
    norm = _spelled_out(matcher)
    op = "LayerNormalization" if norm.centered else "SimplifiedLayerNormalization"
    inputs = [norm.x, *norm.weights]
    return Replacement(
        standard_node(op, matcher.target, inputs, norm.y, axis=norm.axis, epsilon=norm.epsilon, stash_type=1)
    )


@pattern("SkipNormalizationFusion", "Sqrt", "LayerNormalization", saved_as="SkipLayerNorm")
def fuse_norm_of_sum(matcher: Matcher) -> Replacement:
    """The fused operator does not broadcast, and only fixed sizes promise that the Add does not either."""
    norm = _spelled_out(matcher) if matcher.target.op == "Sqrt" else _as_one_node(matcher.target)
    add = matcher.take(matcher.before(norm.x, "Add", readers=None))
    shape = fixed_shape(operand(add))
    decline_unless(shape == fixed_shape(operand(add, 1)) and len(shape) in (2, 3) and norm.axis == -1)
    decline_unless(all(value.tensor and value.tensor.shape == shape[-1:] for value in norm.weights))

    sum_is_needed = norm.x.times_returned or any(reader not in matcher.nodes for reader, _ in norm.x.uses)
    op = "SkipLayerNormalization" if norm.centered else "SkipSimplifiedLayerNormalization"
    outputs = [norm.y, None, None, norm.x] if sum_is_needed else [norm.y]
    return Replacement(
        microsoft_node(op, matcher.target, [*add.inputs, *norm.weights], outputs, {"epsilon": norm.epsilon})
    )


@pattern("NormalizationFusion", "Log", saved_as="LogSoftmax")
def fuse_log_softmax(matcher: Matcher) -> Replacement:
    """Spelled out, it rounds a sum that is nearly 1, and so gives 0 for a near certainty. The kernel does not."""
    total = made_by(matcher, operand(matcher.target), "ReduceSum")
    shifted = operand(made_by(matcher, operand(total), "Exp"))
    shift, last = matcher.take(matcher.before(shifted, "Sub", readers=2)), read_by(matcher, matcher.target, "Sub")
    x, maximum = operand(shift), made_by(matcher, operand(shift, 1), "ReduceMax")
    require(
        maximum.input(0) is x and last.inputs == [shifted, result(matcher.target)], "its terms are not of one input"
    )
    axes = _axes(total) or []
    decline_unless(len(axes) == 1 and axes == _axes(maximum) and dtype_of(x) in (FLOAT, DOUBLE))
    decline_unless(total.version >= 13)  # an earlier opset's LogSoftmax takes in the later axes too
    return Replacement(standard_node("LogSoftmax", matcher.target, [x], result(last), axis=axes[0]))


def _as_one_node(node: Node) -> Norm:
    x, weights = operand(node), [value for value in (operand(node, 1), node.input(2)) if value is not None]
    decline_unless(dtype_of(x) is FLOAT and number(node, "stash_type", FLOAT) == FLOAT and not any(node.outputs[1:]))
    axis = int(number(node, "axis", -1))
    axis = axis if axis < 0 else axis - len(shape_of(x) or ())
    return Norm(x, weights, result(node), axis, number(node, "epsilon", 1e-5), True)


def _spelled_out(matcher: Matcher) -> Norm:
    add = made_by(matcher, operand(matcher.target), "Add")
    variance, epsilon = with_number(add) or (None, 0.0)
    mean_square = matcher.take(matcher.before(variance, "ReduceMean"))
    square = made_by(matcher, operand(mean_square), "Pow", "Mul")
    deviation = x = operand(square)
    require(exponent_of(square) == 2 if square.op == "Pow" else square.input(1) is x, f"{square} is not a square")
    last = _quotient(matcher, deviation)

    shape, axis = shape_of(x) or (), _first_axis(mean_square)
    row = tuple(size for size in shape[axis:] if isinstance(size, int))
    decline_unless(dtype_of(x) is FLOAT and len(row) == -axis and 0 not in row)

    difference = matcher.before(deviation, "Sub", readers=2)
    mean = difference and matcher.before(difference.input(1), "ReduceMean")
    if difference and mean and mean.input(0) is difference.input(0) and _axes(mean) == _axes(mean_square):
        x = operand(matcher.take(mean))
        matcher.take(difference)

    weights: list[Value] = []
    for op in ("Mul",) if x is deviation else ("Mul", "Add"):
        follower = matcher.after(result(last), op)
        if follower and _is_row(other_operand(last, follower), row, len(shape)):
            weights.append(other_operand(last, follower))
            last = matcher.take(follower)
        elif op == "Mul":
            decline_unless(math.prod(row) <= MOST_ONES)
            weights.append(new_constant(Tensor.from_values(FLOAT, row, [1] * math.prod(row))))
    return Norm(x, weights, result(last), axis, epsilon, x is not deviation)


def _quotient(matcher: Matcher, dividend: Value) -> Node:
    """The node whose result is the dividend over the target's."""
    node = read_by(matcher, matcher.target, "Div", "Reciprocal")
    if node.op == "Div" and node.inputs == [dividend, result(matcher.target)]:
        return node
    if node.op == "Reciprocal" or number_at(node, 0) == 1:
        product = read_by(matcher, node, "Mul")
        if other_operand(node, product) is dividend:
            return product
    raise Mismatch("what is divided is not what was squared")


def _axes(reduction: Node) -> list[int] | None:
    """Counted from the end, in order. None unless they are listed and kept."""
    axes, rank = integers(reduction, "axes", 1), len(shape_of(operand(reduction)) or ())
    if not axes or not number(reduction, "keepdims", 1):
        return None
    return sorted(axis - rank if axis >= 0 else axis for axis in axes)


def _first_axis(mean: Node) -> int:
    axes = _axes(mean)
    if not axes or axes != list(range(-len(axes), 0)):
        raise Declined
    return axes[0]


def _is_row(value: Value, row: tuple[int, ...], rank: int) -> bool:
    shape = shape_of(value) or ()
    return len(shape) <= rank and shape == (1,) * (len(shape) - len(row)) + row
