"""Activations that exporters spell out as x times a gate. Each has a kernel that makes one pass in place of several."""

from __future__ import annotations

import math

from ortlet.base.dtype import FLOAT
from ortlet.graph.ir import Value
from ortlet.optimize.matcher import Matcher, exponent_of, made_by, number_at, pattern, read_by, scaling_of, with_number
from ortlet.optimize.pattern import (
    Mismatch,
    clip_bounds,
    decline_unless,
    dtype_of,
    operand,
    other_operand,
    require,
    result,
)
from ortlet.optimize.rewrite import Replacement, microsoft_node, standard_node

OPTIMIZER = "GatedActivationFusion"
TOLERANCE = 1e-6  # exporters round their constants to float32, some of them twice

Polynomial = dict[int, float]  # coefficients by degree


@pattern(OPTIMIZER, "Erf", saved_as="Gelu")
def fuse_gelu(matcher: Matcher) -> Replacement:
    x, y = _gated(matcher, 0.5, 1)
    _require_argument(matcher, x, {1: math.sqrt(0.5)})
    return Replacement(microsoft_node("Gelu", matcher.target, [x], [y], {}))


@pattern(OPTIMIZER, "Tanh", saved_as="FastGelu")
def fuse_tanh_gelu(matcher: Matcher) -> Replacement:
    x, y = _gated(matcher, 0.5, 1)
    slope = math.sqrt(2 / math.pi)
    _require_argument(matcher, x, {1: slope, 3: slope * 0.044715})
    return Replacement(microsoft_node("FastGelu", matcher.target, [x], [y], {}))


@pattern(OPTIMIZER, "Sigmoid", saved_as="Swish")
def fuse_swish(matcher: Matcher) -> Replacement:
    x, y = _gated(matcher, 1, 0)
    argument = _polynomial(matcher, operand(matcher.target), x)
    require(argument.keys() == {1}, "the sigmoid is not of a multiple of x")
    return Replacement(microsoft_node("QuickGelu", matcher.target, [x], [y], {"alpha": argument[1]}))


@pattern(OPTIMIZER, "Clip", saved_as="HardSwish")
def fuse_hard_swish(matcher: Matcher) -> Replacement:
    """onnxruntime has no kernel for HardSwish itself."""
    x, y = _gated(matcher, 1 / 6, 0)
    _require_argument(matcher, x, {0: 3, 1: 1})
    require(clip_bounds(matcher.target) == (0, 6), "the bounds are not 0 and 6")
    gate = standard_node("HardSigmoid", matcher.target, [x], alpha=1 / 6, beta=0.5)
    return Replacement(gate, standard_node("Mul", matcher.target, [x, result(gate)], y))


def _gated(matcher: Matcher, factor: float, offset: float) -> tuple[Value, Value]:
    """x and y, where y = factor * x * (the target's result + offset), multiplied in any order."""
    node = matcher.target
    if offset:
        node = read_by(matcher, node, "Add")
        require(with_number(node) == (result(matcher.target), offset), f"{node} does not add {offset}")
    x, found = None, 1.0
    for _ in range(2):
        previous, node = node, read_by(matcher, node, "Mul", "Div")
        scaling = scaling_of(node)
        if scaling is None:
            require(x is None and node.op == "Mul", f"{node} is no part of the product")
            x, scale = matcher.unscaled(other_operand(previous, node))
        else:
            require(scaling[0] is result(previous), f"{node} scales something else")
            scale = scaling[1]
        found *= scale
        if x is not None and math.isclose(found, factor, rel_tol=TOLERANCE):
            decline_unless(dtype_of(x) is FLOAT)
            return x, result(node)
    raise Mismatch(f"the gate is not multiplied by {factor} x")


def _require_argument(matcher: Matcher, x: Value, expected: Polynomial) -> None:
    found = _polynomial(matcher, operand(matcher.target), x)
    require(
        found.keys() == expected.keys() and all(math.isclose(found[n], expected[n], rel_tol=TOLERANCE) for n in found),
        f"{matcher.target} has the wrong argument",
    )


def _polynomial(matcher: Matcher, value: Value, x: Value, depth: int = 5) -> Polynomial:
    """A value in terms of x, however it is factored."""
    if value is x:
        return {1: 1.0}
    require(depth, "the gate's argument takes too many steps")
    node = made_by(matcher, value, "Add", "Mul", "Div", "Pow")
    if node.op in ("Div", "Pow"):
        inner, scaling = _polynomial(matcher, operand(node), x, depth - 1), scaling_of(node)
        if node.op == "Div" and scaling:
            return _product(inner, {0: scaling[1]})
        require(node.op == "Pow" and exponent_of(node) == 3, f"{node} is no part of the gate")
        return _product(inner, _product(inner, inner))
    a, b = (
        _polynomial(matcher, operand(node, side), x, depth - 1) if (n := number_at(node, side)) is None else {0: n}
        for side in (0, 1)
    )
    if node.op == "Add":  # terms of both signs would cancel to NaN for an infinite x
        decline_unless(all(a[n] * b[n] > 0 for n in a.keys() & b.keys()))
    return _product(a, b) if node.op == "Mul" else {n: a.get(n, 0) + b.get(n, 0) for n in a | b}


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    product: Polynomial = {}
    for i, first in a.items():
        for j, second in b.items():
            product[i + j] = product.get(i + j, 0) + first * second
    return product
