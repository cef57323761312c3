"""Operators that only move or pick elements can work on the integers, so the DQ and Q around them are dropped."""

from __future__ import annotations

from ortlet.graph.ir import Node, Value
from ortlet.optimize.matcher import Matcher, pattern
from ortlet.optimize.pattern import decline_unless, require
from ortlet.optimize.quantization import OPTIMIZER, Quantized, dequantized, quantized
from ortlet.optimize.rewrite import Replacement, rewired

MOVING = (
    *("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose"),
    *("Gather", "GatherElements", "Slice", "Expand", "Tile"),
)
PICKING = ("MaxPool", "ReduceMax", "ReduceMin")
NAMES = {
    **dict.fromkeys(MOVING, "drop"),
    "Resize": "drop_no_int16_support",
    **dict.fromkeys(PICKING, "drop_no_int16_support_and_positive_scale"),
}


@pattern(OPTIMIZER, *NAMES, saved_as=NAMES)
def drop_pair(matcher: Matcher) -> Replacement:
    target = matcher.target
    x = _input(matcher)
    decline_unless(len(target.outputs) == 1)
    outputs = _outputs_like(matcher, x)
    if target.op in PICKING:
        decline_unless(target.version >= 12)  # the first to take 8-bit integers
    if target.op == "Resize":  # interpolating or extrapolating makes new values
        decline_unless(target.attributes.get("mode", "nearest") == "nearest")
        decline_unless(target.attributes.get("coordinate_transformation_mode") != "tf_crop_and_resize")
    return Replacement(_on_integers(target, x, outputs), shared=[x.node], in_place=True)


@pattern(OPTIMIZER, "Split", saved_as="dropSplitQDQ")
def drop_around_split(matcher: Matcher) -> Replacement:
    target = matcher.target
    x = _input(matcher)
    return Replacement(_on_integers(target, x, _outputs_like(matcher, x)), shared=[x.node])


@pattern(OPTIMIZER, "ArgMax", saved_as="dropDQ")
def drop_before_argmax(matcher: Matcher) -> Replacement:
    target = matcher.target
    x = _input(matcher)
    return Replacement(_on_integers(target, x, target.outputs), shared=[x.node], in_place=True)


def _input(matcher: Matcher) -> Quantized:
    x = dequantized(matcher)
    x.per_tensor()  # its scale is positive, so the integers are in the order of what they stand for
    return x


def _outputs_like(matcher: Matcher, x: Quantized) -> list[Value | None]:
    outputs = [quantized(matcher, source) for source in matcher.target.outputs]
    for y in outputs:
        require(y.per_tensor() == x.per_tensor() and y.dtype is x.dtype, "its Q and DQ have different parameters")
    return [y.value for y in outputs]


def _on_integers(target: Node, x: Quantized, outputs: list[Value | None]) -> Node:
    return rewired(target, [x.value, *target.inputs[1:]], outputs)
