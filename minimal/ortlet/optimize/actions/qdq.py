"""A float operator between DQ and Q nodes becomes the operator that works on the integers themselves.

Each pattern declines the mixes of types that onnxruntime has no kernel for, since our files must run there too.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import isclose

from ortlet.base.dtype import FLOAT, INT32, DType
from ortlet.graph.ir import Node, Value
from ortlet.optimize.matcher import Matcher, pattern
from ortlet.optimize.pattern import decline_unless, number, operand, require, result, shape_of
from ortlet.optimize.quantization import DQ, OPTIMIZER, RANGES, Quantized, dequantized, quantized_result
from ortlet.optimize.rewrite import Replacement, microsoft_node

BIAS_SCALE_TOLERANCE = 1e-6  # relative; quantizers round the product of two scales to float32
UNARY = {
    **dict.fromkeys(("AveragePool", "GlobalAveragePool", "Sigmoid"), "1DQ"),
    "LeakyRelu": "1DQ_CPU",
    "Softmax": "1DQ_CPU_Softmax",
}


@pattern(OPTIMIZER, *UNARY, saved_as=UNARY)
def unary(matcher: Matcher) -> Replacement:
    target = matcher.target
    (x,), y = _uniform_group(matcher, range(1))
    attributes = dict(target.attributes)
    if target.op == "Softmax":
        attributes = {"axis": -1 if target.version >= 13 else 1, **attributes, "opset": target.version}
    dilations = attributes.pop("dilations", ())  # QLinearAveragePool has none
    decline_unless(isinstance(dilations, tuple) and set(dilations) <= {1})
    # onnxruntime's would count the part of a window that hangs past the padding.
    decline_unless(not (attributes.get("ceil_mode") and attributes.get("count_include_pad")))
    node = microsoft_node(f"QLinear{target.op}", target, x.operands() + y.parameters(), [y.value], attributes)
    return _replacement(matcher, node)


@pattern(OPTIMIZER, "Add", "Mul", saved_as="2DQ")
def binary(matcher: Matcher) -> Replacement:
    target = matcher.target
    (a, b), y = _uniform_group(matcher, range(2))
    inputs = a.operands() + b.operands() + y.parameters()
    return _replacement(matcher, microsoft_node(f"QLinear{target.op}", target, inputs, [y.value], {}))


@pattern(OPTIMIZER, "Concat", saved_as="*DQ")
def concat(matcher: Matcher) -> Replacement:
    target = matcher.target
    parts, y = _uniform_group(matcher, range(len(target.inputs)))
    inputs = y.parameters() + [value for part in parts for value in part.operands()]
    return _replacement(matcher, microsoft_node("QLinearConcat", target, inputs, [y.value], dict(target.attributes)))


@pattern(OPTIMIZER, "Where", saved_as="Where")
def where(matcher: Matcher) -> Replacement:
    target = matcher.target
    (a, b), y = _uniform_group(matcher, range(1, 3))
    inputs = [operand(target), *a.operands(), *b.operands(), *y.parameters()]
    return _replacement(matcher, microsoft_node("QLinearWhere", target, inputs, [y.value], {}))


@pattern(OPTIMIZER, "Conv", saved_as="Conv")
def conv(matcher: Matcher) -> Replacement:
    target = matcher.target
    x, w = _factors(matcher, channel_axis=0)
    y = _result_like(matcher, x)
    decline_unless(len(set(w.zero_points.values())) == 1)
    inputs = x.operands() + w.operands() + y.parameters()
    if (bias := _bias(matcher, x, w)) is not None:
        inputs.append(bias)
    node = Node("QLinearConv", inputs, [y.value], dict(target.attributes), version=10, name=target.name)
    return _replacement(matcher, node)


@pattern(OPTIMIZER, "MatMul", saved_as="MatMul")
def matmul(matcher: Matcher) -> Replacement:
    a, b = _matmul_operands(matcher)
    y = _result_like(matcher, a)
    version = 21 if y.node.version >= 21 else 10  # opset 21 revised both this and QuantizeLinear
    inputs = a.operands() + b.operands() + y.parameters()
    return _replacement(matcher, Node("QLinearMatMul", inputs, [y.value], version=version, name=matcher.target.name))


@pattern(OPTIMIZER, "MatMul", saved_as="MatMul")
def matmul_to_floats(matcher: Matcher) -> Replacement:
    target, (a, b) = matcher.target, _matmul_operands(matcher)
    _require_positive_scales(b)
    inputs = [value for pair in zip(a.operands(), b.operands()) for value in pair]
    return _replacement(matcher, microsoft_node("MatMulIntegerToFloat", target, inputs, [result(target)], {}))


@pattern(OPTIMIZER, "Gemm", saved_as="Gemm")
def gemm(matcher: Matcher) -> Replacement:
    a, b, bias = _gemm_operands(matcher)
    y = _result_like(matcher, a)
    return _as_qgemm(matcher, [*a.operands(), *b.operands(), bias, *y.parameters()], y.value)


@pattern(OPTIMIZER, "Gemm", saved_as="Gemm")
def gemm_to_floats(matcher: Matcher) -> Replacement:
    a, b, bias = _gemm_operands(matcher)
    _require_positive_scales(b)
    return _as_qgemm(matcher, [*a.operands(), *b.operands(), bias], result(matcher.target))


def _matmul_operands(matcher: Matcher) -> tuple[Quantized, Quantized]:
    a, b = _factors(matcher, channel_axis=1)
    decline_unless(b.is_per_tensor or len(shape_of(b.value) or ()) == 2)
    return a, b


def _gemm_operands(matcher: Matcher) -> tuple[Quantized, Quantized, Value | None]:
    target = matcher.target
    a, b = _factors(matcher, channel_axis=0 if number(target, "transB", 0) else 1)
    return a, b, _bias(matcher, a, b, number(target, "alpha", 1.0), number(target, "beta", 1.0))


def _require_positive_scales(weights: Quantized) -> None:
    """Any other would make -0 of an integer sum, where the sum of floats is +0."""
    decline_unless(min(weights.scales.values(), default=0) > 0)


def _as_qgemm(matcher: Matcher, inputs: list[Value | None], output: Value) -> Replacement:
    attributes = {name: value for name, value in matcher.target.attributes.items() if name != "beta"}
    return _replacement(matcher, microsoft_node("QGemm", matcher.target, inputs, [output], attributes))


def _replacement(matcher: Matcher, node: Node) -> Replacement:
    return Replacement(node, shared=filter(None, matcher.selection().inputs))  # one DQ may feed several groups


def _uniform_group(matcher: Matcher, positions: Sequence[int]) -> tuple[list[Quantized], Quantized]:
    """The inputs at these positions and the result, all of one type and each with a single scale."""
    inputs = [dequantized(matcher, position) for position in positions]
    output = quantized_result(matcher)
    for member in (*inputs, output):
        member.per_tensor()
        decline_unless(member.dtype is output.dtype)
    return inputs, output


def _factors(matcher: Matcher, channel_axis: int) -> tuple[Quantized, Quantized]:
    """The activations, and the weights, which may have a scale for each output channel."""
    x, w = dequantized(matcher, 0), dequantized(matcher, 1)
    x.per_tensor()
    decline_unless(w.dtype in RANGES and w.scales.dtype is FLOAT and (x.dtype is DType.UINT8 or w.dtype is x.dtype))
    decline_unless(w.is_per_tensor or (w.scales.rank == 1 and not w.block_size and w.runs_along(channel_axis)))
    decline_unless(w.is_finite)
    return x, w


def _result_like(matcher: Matcher, x: Quantized) -> Quantized:
    y = quantized_result(matcher)
    y.per_tensor()
    decline_unless(y.dtype is x.dtype)
    return y


def _bias(matcher: Matcher, x: Quantized, w: Quantized, alpha: float = 1.0, beta: float = 1.0) -> Value | None:
    """The integer operators add the bias to their sums as it is, so it must already be in the units of those."""
    if matcher.target.input(2) is None:
        matcher.skip_input()
        return None
    require(matcher.before(matcher.target.input(2), *DQ, readers=None), "its bias is not quantized")
    bias = dequantized(matcher, 2)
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
    return bias.value
