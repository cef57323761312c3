"""The QuantizeLinear (Q) and DequantizeLinear (DQ) nodes around a target, as patterns see them."""

from __future__ import annotations

from math import inf, isfinite

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, DType
from ortlet.graph.ir import MICROSOFT, Node, Value
from ortlet.interop.arrays import elements
from ortlet.optimize.matcher import Matcher
from ortlet.optimize.pattern import (
    Declined,
    clip_bounds,
    decline_unless,
    dtype_of,
    number,
    operand,
    require,
    require_link,
    result,
    shape_of,
)
from ortlet.optimize.rewrite import new_constant

OPTIMIZER = "QDQSelectorActionTransformer"
DQ = ("DequantizeLinear", f"{MICROSOFT}.DequantizeLinear")
Q = ("QuantizeLinear", f"{MICROSOFT}.QuantizeLinear")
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

    @property
    def is_finite(self) -> bool:
        """Only such scales can be taken out of a sum."""
        return isfinite(sum(elements(self.scales)))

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


def dequantized(matcher: Matcher, position: int = 0) -> Quantized:
    """Takes the DQ that makes an input of the target. It may feed other groups too."""
    node = matcher.take_input(matcher.before(matcher.target.input(position), *DQ, readers=None))
    require_link(node, matcher.target, position)
    return Quantized(node, operand(node))


def quantized(matcher: Matcher, source: Value | None) -> Quantized:
    """Takes the Q that reads `source`."""
    node = matcher.take_output(matcher.after(source, *Q))
    require(operand(node) is source, "a QuantizeLinear does not read the group's result")
    return Quantized(node, result(node))


def quantized_result(matcher: Matcher) -> Quantized:
    """Takes the Q after the target, which must saturate before any Relu or Clip ahead of it has an effect."""
    clip = matcher.after(result(matcher.target), "Relu", "Clip")
    if clip is None:
        return quantized(matcher, result(matcher.target))
    matcher.take_redundant(clip)
    require_link(matcher.target, clip)
    output = quantized(matcher, result(clip))
    scale, zero_point = output.per_tensor()
    lowest, highest = RANGES[output.dtype]
    low, high = clip_bounds(clip) if clip.op == "Clip" else (0.0, inf)
    # With a count of digits, `round` takes infinities too.
    is_redundant = round(low / scale, 0) + zero_point <= lowest and round(high / scale, 0) + zero_point >= highest
    require(is_redundant, f"its {clip.op} is narrower than the quantized range")
    return output


def _zeros(dtype: DType, like: Tensor) -> Tensor:
    decline_unless(dtype.kind in "iu")
    return Tensor.from_buffer(dtype, like.shape, bytes(like.size * dtype.itemsize))
