"""Raises the operators of opsets 1 to 6 to opset 7, following the history of their schemas.

onnx's own converter ignores `axis` and PRelu's channels, and needs every size to be a number.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from onnx import TensorProto

from ortlet._core import MAX_RANK, Tensor
from ortlet.base.dtype import INT64
from ortlet.errors import InvalidGraph, Unsupported
from ortlet.graph.ir import Node, Value
from ortlet.optimize.pattern import shape_of
from ortlet_full.common.arrays import to_array
from ortlet_full.onnx_io.source import OLDEST_OPSET
from ortlet_full.schemas.signatures import Signature, find_signature

Emit: TypeAlias = Callable[..., Value]  # adds a node ahead of this one, given its operator, inputs and attributes

# Hints to the runtimes of the time, and permissions that opset 7 gives anyway.
_RETIRED = ("consumed_inputs", "is_test", "output_sequence", "broadcast")
_BINARY = ("Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less")


def raise_to_opset_7(node: Node, old: Signature, emit: Emit) -> None:
    """Edits a node that is in no graph yet, and has only the attributes that its source states."""
    attributes = node.attributes
    match node.op:
        case op if op in _BINARY:
            _align_at_axis(node, emit)
        case "PRelu":
            _align_slope(node, emit)
        case "BatchNormalization":
            if attributes.get("is_test"):
                del node.outputs[1:]
            if len(shape_of(node.input(1)) or (None,)) == 1:  # one number for each channel, whatever it was trained by
                attributes["spatial"] = 1
        case "Cast":
            attributes["to"] = _element_type(node) if old.version < 6 else _required(node, "to")
        case "Concat":
            attributes.setdefault("axis", 1)
        case "Gemm" if len(shape_of(node.input(0)) or ()) > 2:  # Caffe2's exporter left the flattening to it
            node.inputs[0] = emit("Flatten", node.inputs[0])
        case "LpPool" | "GlobalLpPool" if "p" in attributes:
            (attributes["p"],) = _whole_numbers(node, "p", [attributes["p"]])
        case "Pad":
            attributes["pads"] = _required(node, "paddings")
        case "Reshape":
            node.inputs[1:] = [emit("Identity", _integers(_required(node, "shape")))]
        case "Selu":
            node.attributes = old.defaults | attributes
        case "Split" if node.input(1) is not None:
            attributes["split"] = _constant_input(node, 1, "split")
            del node.inputs[1:]
        case "Tile":
            node.inputs[1:] = [emit("Identity", _repeats(node))]
        case "Upsample":
            attributes["scales"] = (1.0, 1.0, _required(node, "height_scale"), _required(node, "width_scale"))
            if attributes.get("mode") == "bilinear":
                attributes["mode"] = "linear"
    for name in _RETIRED:
        node.attributes.pop(name, None)


def _align_at_axis(node: Node, emit: Emit) -> None:
    """The second operand lines up with the first from `axis` on. As in Caffe2, -1 means at the end."""
    axis = node.attributes.pop("axis", -1)
    if axis != -1 and node.attributes.get("broadcast"):
        _align(node, axis, emit)


def _align_slope(node: Node, emit: Emit) -> None:
    """A vector has a slope for each channel, unless it does not fit them."""
    x, slope = shape_of(node.input(0)), shape_of(node.input(1))
    if slope is None:
        raise Unsupported(f"{node} is from before opset 7, so the rank of its slope must be known")
    channels = x[1] if x and len(x) > 1 else None
    misfits = isinstance(channels, int) and slope and isinstance(slope[0], int) and slope[0] != channels
    if len(slope) == 1 and slope != (1,) and not misfits and (x is None or len(x) > 2):
        _align(node, 1, emit)


def _align(node: Node, axis: int, emit: Emit) -> None:
    a, b = node.input(0), node.input(1)
    if a is None or b is None:
        raise InvalidGraph(f"{node} needs two inputs")
    a_shape, b_shape = shape_of(a), shape_of(b)
    if b_shape is not None and set(b_shape) <= {1}:
        return
    if a_shape is not None and b_shape is not None:
        end = len(a_shape) - (axis + len(a_shape) if axis < 0 else axis)
        if not len(b_shape) <= end <= len(a_shape):
            raise InvalidGraph(f"{node} cannot line up shape {list(b_shape)} with {list(a_shape)} at axis {axis}")
        if axes := tuple(range(len(b_shape), end)):
            node.inputs[1] = emit("Unsqueeze", b, axes=axes)
        return
    if not 0 <= axis < MAX_RANK:
        raise Unsupported(f"{node} has axis {axis}, so the ranks of its inputs must be known")
    # With the order of the axes reversed, what must line up at the start does so at the end, whatever the ranks are.
    leading = emit("Unsqueeze", b, axes=tuple(range(axis))) if axis else b
    reversed_result = emit(node.op, emit("Transpose", a), emit("Transpose", leading))
    transpose = find_signature("", "Transpose", OLDEST_OPSET)
    assert transpose is not None
    node.op, node.version, node.inputs = "Transpose", transpose.version, [reversed_result]


def _required(node: Node, name: str) -> Any:
    """Takes an attribute off the node."""
    if name not in node.attributes:
        raise InvalidGraph(f"{node} lacks the attribute {name!r}")
    return node.attributes.pop(name)


def _element_type(node: Node) -> int:
    name = _required(node, "to")
    if name.upper() not in TensorProto.DataType.keys():  # noqa: SIM118 (it is no dict)
        raise InvalidGraph(f"{node} casts to {name!r}, which is not an element type")
    return int(TensorProto.DataType.Value(name.upper()))


def _repeats(node: Node) -> Tensor:
    match shape_of(node.input(0)), _constant_input(node, 1, "tiles"), _constant_input(node, 2, "axis"):
        case tuple(shape), (tiles,), (axis,) if -len(shape) <= axis < len(shape):
            return _integers(tuple(tiles if each == axis % len(shape) else 1 for each in range(len(shape))))
    raise Unsupported(f"{node} is from before opset 6, so it needs one count, and one axis of an input of known rank")


def _constant_input(node: Node, position: int, role: str) -> tuple[int, ...]:
    """These inputs had the type of the data."""
    value = node.input(position)
    if value is None or value.constant is None:
        raise Unsupported(f"{node} is from before opset 7, so its {role} must be a constant")
    return _whole_numbers(node, role, to_array(value.constant).ravel().tolist())


def _whole_numbers(node: Node, role: str, numbers: list[Any]) -> tuple[int, ...]:
    if not all(isinstance(number, int | float) and abs(number) < 2**63 and number % 1 == 0 for number in numbers):
        raise Unsupported(f"{node} has {numbers} as its {role}, where opset 7 takes only whole numbers")
    return tuple(map(int, numbers))


def _integers(numbers: tuple[int, ...]) -> Tensor:
    return Tensor.from_values(INT64, (len(numbers),), numbers)
