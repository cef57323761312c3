"""Operators that only move or pick elements can work on the integers, so the DQ and Q around them are dropped."""

from __future__ import annotations

from ortlet.graph.ir import Node, Selection, Value
from ortlet.optimize.actions import action
from ortlet.optimize.pattern import decline_unless, exactly, expect, require
from ortlet.optimize.quantization import OPTIMIZER, Quantized, dequantized, quantized
from ortlet.optimize.rewrite import Replacement, rewired

MOVING = (
    *("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose"),
    *("Gather", "GatherElements", "Slice", "Expand", "Tile"),
)
PICKING = ("MaxPool", "ReduceMax", "ReduceMin")


@action(OPTIMIZER, "drop", "drop_no_int16_support", "drop_no_int16_support_and_positive_scale")
def drop_pair(selection: Selection) -> Replacement:
    target = expect(selection.target, *MOVING, *PICKING, "Resize")
    x = _input(selection)
    decline_unless(len(target.outputs) == 1)
    outputs = _outputs_like(selection, x)
    if target.op in PICKING:
        decline_unless(target.version >= 12)  # the first to take 8-bit integers
    if target.op == "Resize":  # interpolating or extrapolating makes new values
        decline_unless(target.attributes.get("mode", "nearest") == "nearest")
        decline_unless(target.attributes.get("coordinate_transformation_mode") != "tf_crop_and_resize")
    return Replacement(_on_integers(target, x, outputs), shared=[x.node], in_place=True)


@action(OPTIMIZER, "dropSplitQDQ")
def drop_around_split(selection: Selection) -> Replacement:
    target = expect(selection.target, "Split")
    x = _input(selection)
    return Replacement(_on_integers(target, x, _outputs_like(selection, x)), shared=[x.node])


@action(OPTIMIZER, "dropDQ")
def drop_before_argmax(selection: Selection) -> Replacement:
    target = expect(selection.target, "ArgMax")
    exactly(0, selection.outputs)
    x = _input(selection)
    return Replacement(_on_integers(target, x, target.outputs), shared=[x.node], in_place=True)


def _input(selection: Selection) -> Quantized:
    (node,) = exactly(1, selection.inputs)
    x = dequantized(node, selection.target)
    x.per_tensor()  # its scale is positive, so the integers are in the order of what they stand for
    return x


def _outputs_like(selection: Selection, x: Quantized) -> list[Value | None]:
    sources = selection.target.outputs
    outputs = list(map(quantized, exactly(len(sources), selection.outputs), sources))
    for y in outputs:
        require(y.per_tensor() == x.per_tensor() and y.dtype is x.dtype, "its Q and DQ have different parameters")
    return [y.value for y in outputs]


def _on_integers(target: Node, x: Quantized, outputs: list[Value | None]) -> Node:
    return rewired(target, [x.value, *target.inputs[1:]], outputs)
