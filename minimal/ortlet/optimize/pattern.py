"""What a pattern uses to test a group of nodes. The group may come from a file, so nothing is taken on trust."""

from __future__ import annotations

from ortlet._core import MAX_RANK
from ortlet.base.dtype import DOUBLE, FLOAT, FLOAT_MAX, INT64, DType
from ortlet.graph.ir import Node, Value
from ortlet.graph.types import Dimension, TensorType


class Mismatch(Exception):
    """The nodes are not the pattern's. A saved record that claims they are is false."""


class Declined(Exception):
    """The nodes may well be the pattern, but the rewrite does not cover them, or would change their answer."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Mismatch(reason)


def decline_unless(condition: object) -> None:
    if not condition:
        raise Declined


def operand(node: Node, position: int = 0) -> Value:
    value = node.input(position)
    if value is None:
        raise Mismatch(f"{node} has no input {position}")
    return value


def result(node: Node) -> Value:
    value = node.outputs[0] if node.outputs else None
    if value is None:
        raise Mismatch(f"{node} has no output")
    return value


def require_link(source: Node, reader: Node, position: int = 0) -> None:
    if reader.input(position) is not result(source):
        raise Mismatch(f"input {position} of {reader} does not come from {source}")


def other_operand(source: Node, reader: Node) -> Value:
    """What a binary node combines with the result of `source`, on whichever side."""
    position = 0 if reader.input(0) is result(source) else 1
    require_link(source, reader, position)
    return operand(reader, 1 - position)


def dtype_of(value: Value | None) -> DType | None:
    if value is None:
        return None
    if value.tensor is not None:
        return value.tensor.dtype
    return value.type.dtype if isinstance(value.type, TensorType) else None


def shape_of(value: Value | None) -> tuple[Dimension, ...] | None:
    if value is None:
        return None
    if value.constant is not None:
        return value.constant.shape
    return value.type.shape if isinstance(value.type, TensorType) else None


def fixed_shape(value: Value) -> tuple[Dimension, ...]:
    """Declines unless every size is a number."""
    shape = shape_of(value)
    if shape is None or not all(isinstance(size, int) for size in shape):
        raise Declined
    return shape


def integers(node: Node, name: str, position: int | None = None) -> tuple[int, ...] | None:
    """A list that is an attribute or, in later versions, a constant input."""
    value = None if position is None else node.input(position)
    if value is not None:
        tensor = value.constant
        return tuple(tensor.values()) if tensor and tensor.dtype is INT64 and tensor.size <= MAX_RANK else None
    listed = node.attributes.get(name)
    return listed if isinstance(listed, tuple) and all(isinstance(n, int) for n in listed) else None


def number(node: Node, name: str, default: float) -> float:
    """A numeric attribute."""
    value = node.attributes.get(name, default)
    if not isinstance(value, (int, float)):
        raise Mismatch(f"attribute {name!r} of {node} is not a number")
    return value


def scalar(value: Value) -> float:
    """The one element of a floating-point constant."""
    tensor = value.constant
    if tensor is None or tensor.size != 1:
        raise Mismatch(f"{value.name!r} is not a constant scalar")
    decline_unless(tensor.dtype in (FLOAT, DOUBLE))
    return float(tensor.values()[0])


def clip_bounds(clip: Node) -> tuple[float, float]:
    if clip.version < 11:
        return number(clip, "min", -FLOAT_MAX), number(clip, "max", FLOAT_MAX)
    low, high = clip.input(1), clip.input(2)
    return -FLOAT_MAX if low is None else scalar(low), FLOAT_MAX if high is None else scalar(high)
