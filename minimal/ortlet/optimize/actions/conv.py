"""A convolution and what follows it."""

from __future__ import annotations

from ortlet.base.dtype import FLOAT
from ortlet.graph.ir import Node
from ortlet.optimize.matcher import Matcher, pattern
from ortlet.optimize.pattern import (
    clip_bounds,
    decline_unless,
    dtype_of,
    number,
    operand,
    other_operand,
    require_link,
    result,
    shape_of,
)
from ortlet.optimize.rewrite import Replacement, microsoft_node

OPTIMIZER = "ConvActivationFusion"
ACTIVATIONS = ("Relu", "Clip", "LeakyRelu", "HardSigmoid", "Sigmoid", "Tanh")


@pattern(OPTIMIZER, "Conv", saved_as="ConvAct")
def fuse_activation(matcher: Matcher) -> Replacement:
    conv = matcher.target
    activation = matcher.take_output(matcher.after(result(conv), *ACTIVATIONS))
    require_link(conv, activation)
    decline_unless(dtype_of(operand(conv, 1)) is FLOAT)  # onnxruntime has FusedConv for nothing else

    attributes = {**conv.attributes, "activation": activation.op}
    if parameters := _parameters(activation):
        attributes["activation_params"] = parameters
    return Replacement(microsoft_node("FusedConv", conv, conv.inputs, [result(activation)], attributes))


@pattern(OPTIMIZER, "Conv", also_read_as=["ConvAddRelu"])
def fuse_residual(matcher: Matcher) -> Replacement:
    """Only earlier releases of onnxruntime save this. ortlet does not, since the planner fuses residuals itself."""
    conv = matcher.target
    add = matcher.take_output(matcher.after(result(conv), "Add"))
    relu = matcher.take_output(matcher.after(result(add), "Relu"))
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
