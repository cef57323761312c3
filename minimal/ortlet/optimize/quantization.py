"""The QuantizeLinear (Q) and DequantizeLinear (DQ) nodes around a target, as actions see them."""

from __future__ import annotations

from math import inf

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, DType
from ortlet.graph.ir import MICROSOFT, Node, Selection, Value
from ortlet.optimize.pattern import (
    Declined,
    clip_bounds,
    decline_unless,
    dtype_of,
    exactly,
    expect,
    number,
    operand,
    require,
    require_link,
    result,
    shape_of,
)
from ortlet.optimize.rewrite import new_constant

OPTIMIZER = "QDQSelectorActionTransformer"
RANGES = {DType.UINT8: (0, 255), DType.INT8: (-128, 127)}


class Quantized:
    """The integers that a DQ reads or a Q writes, with their scale and zero point, which must be constants."""

    __slots__ = ("node", "value", "dtype", "scales", "zero_points")

    def __init__(self, node: Node, value: Value) -> None:
        scales, zero_point = operand(node, 1).constant, node.input(2)
        dtype = dtype_of(zero_point or value)
        if scales is None or dtype is None:
            raise Declined
        zero_points = _zeros(dtype, scales) if zero_point is None else zero_point.constant
        if zero_points is None or zero_points.dtype is not dtype or zero_points.size != scales.size:
            raise Declined
        for name in ("precision", "output_dtype"):  # from opset 23, these can change the type of the arithmetic
            decline_unless(node.attributes.get(name, 0) in (0, scales.dtype, dtype))
        self.node, self.value, self.dtype, self.scales, self.zero_points = node, value, dtype, scales, zero_points

    def operands(self) -> list[Value]:
        """The value, scale and zero point, as quantized operators take them."""
        return [self.value, operand(self.node, 1), self.node.input(2) or new_constant(self.zero_points)]

    def parameters(self) -> list[Value]:
        return self.operands()[1:]

    @property
    def block_size(self) -> int:
        return int(number(self.node, "block_size", 0))

    @property
    def is_per_tensor(self) -> bool:
        return self.scales.shape in ((), (1,)) and not self.block_size

    def runs_along(self, axis: int) -> bool:
        """Whether this is the axis that has a scale for each position, or for each block."""
        shape = shape_of(self.value)
        return shape is not None and number(self.node, "axis", 1) in (axis, axis - len(shape))

    def per_tensor(self) -> tuple[float, int]:
        """The one scale and zero point. Declines all but 8-bit integers with a positive float32 scale."""
        decline_unless(self.dtype in RANGES and self.scales.dtype is FLOAT and self.is_per_tensor)
        (scale,), (zero_point,) = self.scales.values(), self.zero_points.values()
        decline_unless(0 < scale < inf)
        return scale, zero_point


def dequantized(node: Node | None, reader: Node, position: int = 0) -> Quantized:
    """What `node`, which must be a DQ, turns into the reader's input."""
    node = _expect_in_either_domain(node, "DequantizeLinear")
    require_link(node, reader, position)
    return Quantized(node, operand(node))


def quantized(node: Node | None, source: Value | None) -> Quantized:
    """What `node`, which must be a Q, makes of `source`."""
    node = _expect_in_either_domain(node, "QuantizeLinear")
    require(operand(node) is source, "a QuantizeLinear does not read the group's result")
    return Quantized(node, result(node))


def quantized_result(selection: Selection) -> Quantized:
    """The output of the selection's only Q, which must saturate before any Relu or Clip ahead of it has an effect."""
    (node,) = exactly(1, selection.outputs)
    if selection.redundant is None:
        return quantized(node, result(selection.target))
    clip = expect(selection.redundant, "Relu", "Clip")
    require_link(selection.target, clip)
    output = quantized(node, result(clip))
    scale, zero_point = output.per_tensor()
    lowest, highest = RANGES[output.dtype]
    low, high = clip_bounds(clip) if clip.op == "Clip" else (0.0, inf)
    # With a count of digits, `round` takes infinities too.
    is_redundant = round(low / scale, 0) + zero_point <= lowest and round(high / scale, 0) + zero_point >= highest
    require(is_redundant, f"its {clip.op} is narrower than the quantized range")
    return output


def _expect_in_either_domain(node: Node | None, op: str) -> Node:
    return expect(node, op, domain=MICROSOFT if node is not None and node.domain == MICROSOFT else "")


def _zeros(dtype: DType, like: Tensor) -> Tensor:
    decline_unless(dtype.kind in "iu")
    return Tensor.from_buffer(dtype, like.shape, bytes(like.size * dtype.itemsize))
