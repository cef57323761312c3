"""Float operators between a dequantization and a quantization. The recorder fuses them, into a table if it can."""

from __future__ import annotations

import math

from ortlet._core import RoutineStep, Tensor
from ortlet.base.dtype import DOUBLE, FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import normalize_axis
from ortlet.lowering.joins import concat
from ortlet.lowering.products.integers import require_bytes
from ortlet.lowering.quantization import BYTES, INT8, dequantize, quantize, single, zero_point
from ortlet.plan.builder import Number, Plan
from ortlet.plan.registry import operator


def to_floats(plan: Plan, x: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    require_bytes(x)
    return dequantize(plan, x, single(scale), single(zero_point(plan, zero, x.dtype)))


def from_floats(plan: Plan, y: Tensor, scale: Tensor, zero: Tensor | None, like: Tensor) -> Tensor:
    return quantize(plan, y, single(scale), single(zero_point(plan, zero, like.dtype)))


def _operand(plan: Plan, x: Tensor, scale: Tensor, zero: Tensor | None, other: Tensor) -> Tensor:
    """In floats, which are made only once the other operand is ready too."""
    zero = zero_point(plan, zero, x.dtype)
    if (
        scale.is_concrete
        and zero.is_concrete
        and x.dtype is other.dtype
        and x.dtype in BYTES
        and x.shape == other.shape
    ):
        (p,), (q,) = plan.read(single(scale)), single(zero).values()
        return plan.map("dequantize_along_with", x, other, p=p, q=q)
    return to_floats(plan, x, scale, zero)


def _define_binary(op: str, function: str) -> None:
    @operator(f"com.microsoft.{op}")
    def binary(
        plan: Plan,
        a: Tensor,
        a_scale: Number,
        a_zero: Tensor | None,
        b: Tensor,
        b_scale: Number,
        b_zero: Tensor | None,
        y_scale: Number,
        y_zero: Tensor | None = None,
    ) -> Tensor:
        y = plan.map(function, _operand(plan, a, a_scale, a_zero, b), _operand(plan, b, b_scale, b_zero, a))
        return from_floats(plan, y, y_scale, y_zero, a)


_define_binary("QLinearAdd", "add")
_define_binary("QLinearMul", "mul")


@operator("com.microsoft.QLinearSigmoid")
def qlinear_sigmoid(
    plan: Plan, x: Tensor, x_scale: Tensor, x_zero: Tensor | None, y_scale: Tensor, y_zero: Tensor | None = None
) -> Tensor:
    """In doubles, since the last bit of float32's exponential depends on the processor. It becomes a table."""
    x_scale, x_zero, y_scale, y_zero = plan.materialize(
        x_scale, zero_point(plan, x_zero, x.dtype), y_scale, zero_point(plan, y_zero, x.dtype)
    )
    y = plan.map("sigmoid", plan.cast(to_floats(plan, x, x_scale, x_zero), DOUBLE))
    return from_floats(plan, plan.cast(y, FLOAT), y_scale, y_zero, x)


@operator("com.microsoft.QLinearLeakyRelu")
def qlinear_leaky_relu(
    plan: Plan,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    y_scale: Tensor,
    y_zero: Tensor | None = None,
    *,
    alpha: float = 0.01,
) -> Tensor:
    return from_floats(plan, plan.map("leaky_relu", to_floats(plan, x, x_scale, x_zero), p=alpha), y_scale, y_zero, x)


@operator("com.microsoft.QLinearSoftmax")
def qlinear_softmax(
    plan: Plan,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    y_scale: Tensor,
    y_zero: Tensor | None = None,
    *,
    axis: int = -1,
    opset: int,
) -> Tensor:
    require_bytes(x)
    single(zero_point(plan, x_zero, x.dtype))  # a softmax is the same whatever it is
    (x_scale,) = plan.materialize(single(x_scale))
    axis, (scale,) = normalize_axis(axis, x.rank), plan.read(x_scale)
    moved, first = (x, axis) if opset < 13 else (x.move_axis(axis, -1), x.rank - 1)
    shape = math.prod(moved.shape[:first]), math.prod(moved.shape[first:])
    y = plan.empty(FLOAT, moved.shape)
    flip = (0x80 if x.dtype is INT8 else 0) ^ (0xFF if scale < 0 else 0)
    operands = plan.contiguous(moved).reshape(*shape), plan.prepack(_falling_exponentials, (x_scale,))
    plan.add(RoutineStep("byte_softmax", operands, (y.reshape(*shape),), (flip,)))
    return from_floats(plan, y if opset < 13 else y.move_axis(-1, axis), y_scale, y_zero, x)


def _falling_exponentials(plan: Plan, scale: Tensor) -> Tensor:
    """Those too small to matter are 0, since subnormal ones would be slow."""
    (step,) = plan.read(scale)
    return plan.constant(
        FLOAT, (256,), [0 if abs(step) * gap > 50 else math.exp(-abs(step) * gap) for gap in range(256)]
    )


def _rescaled(plan: Plan, x: Tensor, scale: Tensor, zero: Tensor, y_scale: Tensor, y_zero: Tensor) -> Tensor:
    pairs = ((scale, y_scale), (zero, y_zero))
    if x.dtype is y_zero.dtype and all(a.is_concrete and b.is_concrete and a.values() == b.values() for a, b in pairs):
        return x
    return from_floats(plan, to_floats(plan, x, scale, zero), y_scale, y_zero, x)


@operator("com.microsoft.QLinearWhere")
def qlinear_where(
    plan: Plan,
    condition: Tensor,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
) -> Tensor:
    y = plan.map("where", condition, to_floats(plan, a, a_scale, a_zero), to_floats(plan, b, b_scale, b_zero))
    return from_floats(plan, y, y_scale, y_zero, a)


@operator("com.microsoft.QLinearConcat")
def qlinear_concat(plan: Plan, y_scale: Tensor, y_zero: Tensor, *inputs: Tensor, axis: int) -> Tensor:
    if not inputs or len(inputs) % 3:
        raise InvalidArgument("each tensor must come with its scale and its zero point")
    triples = zip(inputs[::3], inputs[1::3], inputs[2::3])
    return concat(plan, *[_rescaled(plan, *triple, y_scale, y_zero) for triple in triples], axis=axis)
