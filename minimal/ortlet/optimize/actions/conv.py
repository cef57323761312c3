"""A convolution and what follows it."""

from __future__ import annotations

from ortlet.base.dtype import FLOAT
from ortlet.graph.ir import Node, Selection
from ortlet.optimize.actions import action
from ortlet.optimize.pattern import (
    clip_bounds,
    decline_unless,
    dtype_of,
    exactly,
    expect,
    number,
    operand,
    other_operand,
    require_link,
    result,
    shape_of,
)
from ortlet.optimize.rewrite import Replacement, microsoft_node

OPTIMIZER = "ConvActivationFusion"


@action(OPTIMIZER, "ConvAct")
def fuse_activation(selection: Selection) -> Replacement:
    conv = expect(selection.target, "Conv")
    exactly(0, selection.inputs)
    (follower,) = exactly(1, selection.outputs)
    activation = expect(follower, "Relu", "Clip", "LeakyRelu", "HardSigmoid", "Sigmoid", "Tanh")
    require_link(conv, activation)
    decline_unless(dtype_of(operand(conv, 1)) is FLOAT)  # onnxruntime has FusedConv for nothing else

    attributes = {**conv.attributes, "activation": activation.op}
    if parameters := _parameters(activation):
        attributes["activation_params"] = parameters
    return Replacement(microsoft_node("FusedConv", conv, conv.inputs, [result(activation)], attributes))


@action(OPTIMIZER, "ConvAddRelu")
def fuse_residual(selection: Selection) -> Replacement:
    """Only earlier releases of onnxruntime save this. It has no selector, since the planner fuses residuals itself."""
    conv = expect(selection.target, "Conv")
    exactly(0, selection.inputs)
    first, second = exactly(2, selection.outputs)
    add, relu = expect(first, "Add"), expect(second, "Relu")
    residual = other_operand(conv, add)
    require_link(add, relu)
    decline_unless(dtype_of(operand(conv, 1)) is FLOAT)
    decline_unless(shape_of(residual) is not None and shape_of(residual) == shape_of(result(conv)))

    inputs = [operand(conv), operand(conv, 1), conv.input(2), residual]
    attributes = {**conv.attributes, "activation": "Relu"}
    return Replacement(microsoft_node("FusedConv", conv, inputs, [result(relu)], attributes))


def _parameters(activation: Node) -> tuple[float, ...]:
    match activation.op:
        case "Clip":
            return clip_bounds(activation)
        case "LeakyRelu":
            return (number(activation, "alpha", 0.01),)
        case "HardSigmoid":
            return number(activation, "alpha", 0.2), number(activation, "beta", 0.5)
    return ()
