"""A float operator between DQ and Q nodes becomes the operator that works on the integers themselves.

Each action declines the mixes of types that onnxruntime has no kernel for, since our files must run there too.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import isclose

from ortlet.base.dtype import FLOAT, INT32, DType
from ortlet.graph.ir import Node, Selection
from ortlet.optimize.actions import action
from ortlet.optimize.pattern import decline_unless, exactly, expect, number, operand, require, result, shape_of
from ortlet.optimize.quantization import OPTIMIZER, RANGES, Quantized, dequantized, quantized_result
from ortlet.optimize.rewrite import Replacement, microsoft_node

BIAS_SCALE_TOLERANCE = 1e-6  # relative; quantizers round the product of two scales to float32


@action(OPTIMIZER, "1DQ", "1DQ_CPU", "1DQ_CPU_Softmax")
def unary(selection: Selection) -> Replacement:
    target = expect(selection.target, "AveragePool", "GlobalAveragePool", "Sigmoid", "LeakyRelu", "Softmax")
    (x,), y = _uniform_group(selection, range(1))
    attributes = dict(target.attributes)
    if target.op == "Softmax":
        attributes = {"axis": -1 if target.version >= 13 else 1, **attributes, "opset": target.version}
    dilations = attributes.pop("dilations", ())  # QLinearAveragePool has none
    decline_unless(isinstance(dilations, tuple) and set(dilations) <= {1})
    # onnxruntime's would count the part of a window that hangs past the padding.
    decline_unless(not (attributes.get("ceil_mode") and attributes.get("count_include_pad")))
    node = microsoft_node(f"QLinear{target.op}", target, x.operands() + y.parameters(), [y.value], attributes)
    return _replacement(selection, node)


@action(OPTIMIZER, "2DQ")
def binary(selection: Selection) -> Replacement:
    target = expect(selection.target, "Add", "Mul")
    (a, b), y = _uniform_group(selection, range(2))
    inputs = a.operands() + b.operands() + y.parameters()
    return _replacement(selection, microsoft_node(f"QLinear{target.op}", target, inputs, [y.value], {}))


@action(OPTIMIZER, "*DQ")
def concat(selection: Selection) -> Replacement:
    target = expect(selection.target, "Concat")
    parts, y = _uniform_group(selection, range(len(target.inputs)))
    inputs = y.parameters() + [value for part in parts for value in part.operands()]
    return _replacement(selection, microsoft_node("QLinearConcat", target, inputs, [y.value], dict(target.attributes)))


@action(OPTIMIZER, "Where")
def where(selection: Selection) -> Replacement:
    target = expect(selection.target, "Where")
    (a, b), y = _uniform_group(selection, range(1, 3))
    inputs = [operand(target), *a.operands(), *b.operands(), *y.parameters()]
    return _replacement(selection, microsoft_node("QLinearWhere", target, inputs, [y.value], {}))


@action(OPTIMIZER, "Conv")
def conv(selection: Selection) -> Replacement:
    target = expect(selection.target, "Conv")
    x, w, bias = _product_group(selection, channel_axis=0)
    y = _result_like(selection, x)
    decline_unless(len(set(w.zero_points.values())) == 1)
    inputs = x.operands() + w.operands() + y.parameters()
    if bias is not None:
        _check_bias(bias, x, w)
        inputs.append(bias.value)
    node = Node("QLinearConv", inputs, [y.value], dict(target.attributes), version=10, name=target.name)
    return _replacement(selection, node)


@action(OPTIMIZER, "MatMul")
def matmul(selection: Selection) -> Replacement:
    target = expect(selection.target, "MatMul")
    exactly(2, selection.inputs)
    a, b, _ = _product_group(selection, channel_axis=1)
    decline_unless(b.is_per_tensor or len(shape_of(b.value) or ()) == 2)
    if not selection.outputs:
        inputs = [value for pair in zip(a.operands(), b.operands()) for value in pair]
        return _replacement(selection, microsoft_node("MatMulIntegerToFloat", target, inputs, [result(target)], {}))
    y = _result_like(selection, a)
    version = 21 if y.node.version >= 21 else 10  # opset 21 revised both this and QuantizeLinear
    inputs = a.operands() + b.operands() + y.parameters()
    return _replacement(selection, Node("QLinearMatMul", inputs, [y.value], version=version, name=target.name))


@action(OPTIMIZER, "Gemm")
def gemm(selection: Selection) -> Replacement:
    target = expect(selection.target, "Gemm")
    a, b, bias = _product_group(selection, channel_axis=0 if number(target, "transB", 0) else 1)
    if bias is not None:
        _check_bias(bias, a, b, number(target, "alpha", 1.0), number(target, "beta", 1.0))
    inputs = [*a.operands(), *b.operands(), None if bias is None else bias.value]
    output = result(target)
    if selection.outputs:
        y = _result_like(selection, a)
        inputs += y.parameters()
        output = y.value
    attributes = {name: value for name, value in target.attributes.items() if name != "beta"}
    return _replacement(selection, microsoft_node("QGemm", target, inputs, [output], attributes))


def _replacement(selection: Selection, node: Node) -> Replacement:
    return Replacement(node, shared=filter(None, selection.inputs))  # one DQ may feed several groups


def _uniform_group(selection: Selection, positions: Sequence[int]) -> tuple[list[Quantized], Quantized]:
    """The inputs at these positions and the result, all of one type and each with a single scale."""
    nodes = exactly(len(positions), selection.inputs)
    inputs = [dequantized(node, selection.target, position) for node, position in zip(nodes, positions)]
    output = quantized_result(selection)
    for member in (*inputs, output):
        member.per_tensor()
        decline_unless(member.dtype is output.dtype)
    return inputs, output


def _product_group(selection: Selection, channel_axis: int) -> tuple[Quantized, Quantized, Quantized | None]:
    """The activations, the weights, which may have a scale for each output channel, and any bias."""
    target = selection.target
    first, second, third = exactly(3, (*selection.inputs, None) if len(selection.inputs) == 2 else selection.inputs)
    require(third is not None or target.input(2) is None, "its bias is not quantized")
    x, w = dequantized(first, target, 0), dequantized(second, target, 1)
    bias = None if third is None else dequantized(third, target, 2)
    x.per_tensor()
    decline_unless(w.dtype in RANGES and w.scales.dtype is FLOAT and (x.dtype is DType.UINT8 or w.dtype is x.dtype))
    decline_unless(w.is_per_tensor or (w.scales.rank == 1 and not w.block_size and w.runs_along(channel_axis)))
    return x, w, bias


def _result_like(selection: Selection, x: Quantized) -> Quantized:
    y = quantized_result(selection)
    y.per_tensor()
    decline_unless(y.dtype is x.dtype)
    return y


def _check_bias(bias: Quantized, x: Quantized, w: Quantized, alpha: float = 1.0, beta: float = 1.0) -> None:
    """The integer operators add the bias to their sums as it is, so it must already be in the units of those."""
    decline_unless(bias.dtype is INT32 and bias.scales.dtype is FLOAT and not any(bias.zero_points.values()))
    decline_unless(bias.is_per_tensor or (shape_of(bias.value) == bias.scales.shape and not bias.block_size))
    unit = alpha * x.per_tensor()[0]
    actual, expected = bias.scales.values(), w.scales.values()
    if len(actual) == 1:
        actual *= len(expected)
    elif len(expected) == 1:
        expected *= len(actual)
    decline_unless(len(actual) == len(expected))
    decline_unless(all(isclose(beta * a, unit * e, rel_tol=BIAS_SCALE_TOLERANCE) for a, e in zip(actual, expected)))
