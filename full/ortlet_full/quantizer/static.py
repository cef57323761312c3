"""Static int8: QuantizeLinear and DequantizeLinear around the layers, in the groups that conversion fuses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ortlet.graph.ir import Node, Value
from ortlet.optimize.pattern import result
from ortlet_full.quantizer.draft import Draft
from ortlet_full.quantizer.histogram import Grid
from ortlet_full.quantizer.layers import Layer
from ortlet_full.quantizer.placement import activated, has_integer_form, integer_tensors
from ortlet_full.quantizer.schemes import DynamicInt8, store_as_int8

_LARGEST_BIAS = 2**30  # leaves half of an int32 for the sum of products


class StaticInt8(DynamicInt8):
    """A layer that has no integer form is treated as it would be without samples."""

    description = "int8, static and per channel"

    def __init__(self, grids: Mapping[str, Grid]) -> None:
        self._grids = grids

    def rewrite(self, draft: Draft, layer: Layer) -> None:
        if not has_integer_form(layer, draft.graph):
            super().rewrite(draft, layer)
            return
        x = layer.operand(0)
        layer.node.set_input(0, _rounded(draft, layer.node, x, self._grids[x.name]))
        _quantize_weights(draft, layer, self._grids[x.name])
        if layer.node.op == "Conv":
            _round_in_place(draft, result(layer.node), self._grids[activated(layer.node).name])

    def rewrite_all(self, draft: Draft, layers: Sequence[Layer]) -> None:
        static = [layer for layer in layers if has_integer_form(layer, draft.graph)]
        others = [layer for layer in layers if not has_integer_form(layer, draft.graph)]
        integers = {value: self._grids[like.name] for value, like in integer_tensors(draft.graph, static).items()}
        rounded = {value: value for value in integers}
        for layer in static:
            x = layer.operand(0)
            grid = integers.get(x) or self._grids[x.name]
            if x not in rounded:  # its other readers, such as a residual sum, keep the floats
                rounded[x] = _rounded(draft, layer.node, x, grid)
            layer.node.set_input(0, rounded[x])
            _quantize_weights(draft, layer, grid)
        for value, grid in integers.items():
            _round_in_place(draft, value, grid)
        super().rewrite_all(draft, others)


def _rounded(draft: Draft, beside: Node, x: Value, grid: Grid, *output: Value) -> Value:
    scale = draft.constant(f"{x.name}_scale", np.array(grid.scale, np.float32))
    zero_point = draft.constant(f"{x.name}_zero_point", np.array(grid.zero_point, np.uint8))
    codes = draft.add(beside, "QuantizeLinear", [x, scale, zero_point], draft.value(f"{x.name}_uint8"))
    return draft.add(beside, "DequantizeLinear", [codes, scale, zero_point], *output)


def _round_in_place(draft: Draft, value: Value, grid: Grid) -> None:
    producer, exact = value.producer, draft.value(f"{value.name}_exact")
    assert producer is not None
    producer.set_output(producer.outputs.index(value), exact)
    _rounded(draft, producer, exact, grid, value)


def _quantize_weights(draft: Draft, layer: Layer, x: Grid) -> None:
    if layer.node.input(2) is None:
        store_as_int8(draft, layer, 1, *layer.as_int8(1))
        return
    # The bias is counted in the product of both scales, so a channel of tiny weights may need a coarser one.
    name, bias = layer.operand(2).name, layer.weights(2).astype(np.float64)
    codes, scales = layer.as_int8(1, np.abs(bias) / (x.scale * _LARGEST_BIAS))
    store_as_int8(draft, layer, 1, codes, scales)
    units = scales * np.float32(x.scale)
    steps = draft.constant(f"{name}_int32", np.rint(bias / units).astype(np.int32))
    inputs = [steps, draft.constant(f"{name}_scale", units)]
    layer.node.set_input(2, draft.add(layer.node, "DequantizeLinear", inputs, axis=0))
