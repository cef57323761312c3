"""Folds padding, scales and biases into the Conv or Gemm beside them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ortlet.base.dtype import DOUBLE, FLOAT
from ortlet.graph.ir import Node, Value
from ortlet.optimize.pattern import shape_of
from ortlet_full.common.arrays import Array, to_array, to_tensor
from ortlet_full.passes.editor import Editor, constant_of, numbers, producer_of, rule


class _Layer(NamedTuple):
    """A Conv, ConvTranspose or Gemm with constant weights. Its output has a channel for each position on axis 1."""

    node: Node
    weights: Array
    bias: Array | None

    @property
    def channels(self) -> int:
        if self.node.op == "ConvTranspose":
            return int(self.weights.shape[1] * self.node.attributes["group"])
        return int(self.weights.shape[1 if self.node.op == "Gemm" and not self.node.attributes["transB"] else 0])

    def scaled_weights(self, scale: Array) -> Array:
        shape = self.weights.shape
        if self.node.op == "ConvTranspose":  # (input channels, output channels of a group, *kernel)
            groups = self.node.attributes["group"]
            grouped = self.weights.reshape(groups, shape[0] // groups, shape[1], -1)
            return (grouped * scale.reshape(groups, 1, -1, 1)).reshape(shape)
        if self.node.op == "Gemm" and not self.node.attributes["transB"]:
            return self.weights * scale
        return self.weights * scale.reshape(-1, *[1] * (len(shape) - 1))


@rule("ConvBNFusion", "BatchNormalization")
def fold_batch_normalization(node: Node, editor: Editor) -> bool:
    layer = _layer(node.input(0), editor)
    if layer is None or node.attributes.get("training_mode") or any(node.outputs[1:]):
        return False
    operands = [constant_of(value) for value in node.inputs[1:]]
    arrays = [to_array(tensor) for tensor in operands if tensor is not None and tensor.shape == (layer.channels,)]
    if len(arrays) != 4:
        return False
    gamma, beta, mean, variance = (array.astype(np.float64) for array in arrays)
    with np.errstate(all="ignore"):
        scale = gamma / np.sqrt(variance + node.attributes["epsilon"])
        return _fold(layer, node, editor, scale, beta - mean * scale)


@rule("ConvMulFusion", "Mul", "Div")
def fold_scale(node: Node, editor: Editor) -> bool:
    with np.errstate(all="ignore"):
        return any(
            _fold(layer, node, editor, operand if node.op == "Mul" else 1 / operand, None)
            for layer, operand in _per_channel_operands(node, editor)
        )


@rule("ConvAddFusion", "Add", "Sub")
def fold_bias(node: Node, editor: Editor) -> bool:
    with np.errstate(all="ignore"):
        return any(
            _fold(layer, node, editor, None, operand if node.op == "Add" else -operand)
            for layer, operand in _per_channel_operands(node, editor)
        )


@rule("Pad_Fusion", "Conv")
def fold_pad(node: Node, editor: Editor) -> bool:
    pad = producer_of(node.input(0), "Pad")
    if pad is None or pad.attributes["mode"] != "constant" or node.attributes["auto_pad"] not in ("NOTSET", "VALID"):
        return False
    fill = constant_of(pad.input(2))
    if pad.attributes.get("value") or (pad.input(2) is not None and (fill is None or to_array(fill).any())):
        return False
    pads = _pads_of_all_axes(pad)
    if pads is None or pads.shape[1] < 3 or pads[:, :2].any() or (pads < 0).any():
        return False
    spatial = pads[:, 2:].ravel()
    own = node.attributes.get("pads") if node.attributes["auto_pad"] == "NOTSET" else None
    if own and len(own) != len(spatial):
        return False
    node.attributes |= {"auto_pad": "NOTSET", "pads": tuple((spatial + (own or 0)).tolist())}
    editor.set_input(node, 0, pad.input(0))
    return True


def _pads_of_all_axes(pad: Node) -> Array | None:
    """A row for the beginnings and a row for the ends."""
    pads, shape = numbers(pad, 1, "pads"), shape_of(pad.input(0))
    if not pads or len(pads) % 2:
        return None
    given = np.array(pads).reshape(2, -1)
    if pad.input(3) is None:
        return given
    axes = numbers(pad, 3)
    if (
        shape is None
        or axes is None
        or len(axes) != given.shape[1]
        or not all(-len(shape) <= a < len(shape) for a in axes)
    ):
        return None
    full = np.zeros((2, len(shape)), np.int64)
    full[:, list(axes)] = given
    return full


def _layer(value: Value | None, editor: Editor) -> _Layer | None:
    node = producer_of(value, "Conv", "ConvTranspose", "Gemm")
    if value is None or node is None or not editor.is_private(value):
        return None
    if node.op == "Gemm" and node.version >= 29 and len(shape_of(node.input(0)) or ()) != 2:
        return None  # its channels are last, which is axis 1 only in a matrix
    weights, bias = constant_of(node.input(1)), constant_of(node.input(2))
    if weights is None or weights.dtype not in (FLOAT, DOUBLE) or (bias is None and node.input(2) is not None):
        return None
    groups = node.attributes.get("group", 1)
    if weights.size == 0 or (weights.rank == 2) != (node.op == "Gemm") or weights.rank < 2:
        return None
    if groups < 1 or weights.shape[0] % groups:
        return None
    layer = _Layer(node, to_array(weights), None if bias is None else to_array(bias))
    if bias is not None and bias.shape[-1:] != (layer.channels,) and not (node.op == "Gemm" and bias.size == 1):
        return None
    return layer


def _per_channel_operands(node: Node, editor: Editor) -> Iterator[tuple[_Layer, Array]]:
    """A layer on one side of an arithmetic node, and the constant on the other side as one number for each channel."""
    for position in (1, 0) if node.op in ("Add", "Mul") else (1,):
        operand = constant_of(node.input(position))
        if operand is None or (layer := _layer(node.input(1 - position), editor)) is None:
            continue
        shape = (1,) * (layer.weights.ndim - operand.rank) + operand.shape
        if len(shape) == layer.weights.ndim and operand.size == shape[1] and shape[1] in (1, layer.channels):
            yield layer, np.broadcast_to(to_array(operand).astype(np.float64).ravel(), layer.channels)


def _fold(layer: _Layer, follower: Node, editor: Editor, scale: Array | None, shift: Array | None) -> bool:
    """Makes the layer give `output * scale + shift`, which is what its follower did."""
    node, dtype = layer.node, layer.weights.dtype
    bias = None if layer.bias is None else layer.bias.astype(np.float64) * node.attributes.get("beta", 1.0)
    if bias is not None and scale is not None:
        bias = bias * scale
    if shift is not None:
        bias = shift if bias is None else bias + shift
    operands = {1: None if scale is None else layer.scaled_weights(scale), 2: bias}
    rounded = {position: array.astype(dtype) for position, array in operands.items() if array is not None}
    if not all(np.isfinite(array).all() for array in rounded.values()):
        return False  # infinite weights of both signs would cancel to NaN, where the scaled sum is merely infinite
    output = node.outputs[0]
    assert output is not None
    for position, array in rounded.items():
        name = f"{output.name}_{'weights' if position == 1 else 'bias'}"
        editor.set_input(node, position, editor.constant(name, to_tensor(array)))
    if "beta" in node.attributes:
        node.attributes["beta"] = 1.0
    return editor.bypass(follower, output)
