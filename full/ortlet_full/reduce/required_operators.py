"""What models ask of a reduced build."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ortlet.base.dtype import DType
from ortlet.graph.ir import Graph, Node
from ortlet.graph.types import MapType, OptionalType, SequenceType, TensorType, ValueType
from ortlet.optimize.actions import OPTIMIZERS, accepts, produced_ops
from ortlet.optimize.pattern import dtype_of
from ortlet.toolkit import is_special, joins_of_inputs
from ortlet_full.reduce.config import DEFAULT_DOMAIN, Operator, Requirements

_TYPE_NAMES: dict[DType | None, str] = {
    **{dtype: f"{dtype}_t" for dtype in DType if dtype.kind in "iu" and dtype.bits >= 8},
    **{dtype: str(dtype) for dtype in (DType.FLOAT, DType.DOUBLE, DType.BOOL)},
    DType.FLOAT16: "MLFloat16",
    DType.BFLOAT16: "BFloat16",
    DType.STRING: "std::string",
}
_IN, _OUT = "inputs", "outputs"
# Which input of a convolution they are.
_FLOAT_WEIGHTS, _BYTE_WEIGHTS = {"Conv": 1, "FusedConv": 1}, {"ConvInteger": 1, "QLinearConv": 3}
# The arguments whose types choose an operator's kernel, where that is not the first input alone.
_TYPED_ARGUMENTS = {
    "Cast": ((_IN, 0), (_OUT, 0)),
    "Where": ((_IN, 1),),
    **dict.fromkeys(("Gather", "GatherElements", "Pow", "Slice"), ((_IN, 0), (_IN, 1))),
    **dict.fromkeys(("ConstantOfShape", "DynamicQuantizeLinear", "Multinomial", "QuantizeLinear"), ((_OUT, 0),)),
    **dict.fromkeys(("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"), ((_OUT, 0),)),
}
_UNTYPED = {"If", "Loop", "OneHot", "Scan"}


def _is_decoder(graph: Graph) -> bool:
    """A classifier of texts has these inputs and logits too, but no cache."""
    names = {value.name for value in (*graph.inputs, *graph.outputs)}
    return names >= {"input_ids", "logits"} and any(name.startswith("present") for name in names)


def _has_changing_shapes(graph: Graph) -> bool:
    """A free batch alone does not count: it takes few values, and the plan of each is cached."""
    inputs = [_free_axes(value.type) for value in graph.inputs]
    if any(axis > 0 for axes in inputs for axis in axes):
        return True
    return not any(inputs) and any(_free_axes(value.type) for value in graph.outputs)  # then the data decides


def _free_axes(declared: ValueType | None) -> list[int]:
    """A vector's one axis, and those of an unknown shape, are no batch."""
    shape = declared.shape if isinstance(declared, TensorType) else ()
    free = [axis for axis, size in enumerate(shape or ()) if not isinstance(size, int) or size < 0]
    return [1] if shape is None or (free and len(shape) == 1) else free


def _weights_shape(convolution: Node, positions: Mapping[str, int] = _FLOAT_WEIGHTS) -> Any:
    weights = convolution.input(positions[convolution.op]) if convolution.op in positions else None
    return getattr(weights and (weights.type if weights.tensor is None else weights.tensor), "shape", None)


def _may_be_special(convolution: Node) -> bool:
    """A transposed convolution is computed as a plain one of another shape, and thin groups of bytes as floats."""
    groups, dilations = convolution.attributes.get("group", 1), convolution.attributes.get("dilations")
    positions = _FLOAT_WEIGHTS | (_BYTE_WEIGHTS if groups > 1 else {})
    match _weights_shape(convolution, positions):
        case [int(outputs), int(channels), *sides] if all(isinstance(side, int) for side in sides):
            kernel = [side for side in sides if isinstance(side, int)]
            return is_special((outputs, channels, *kernel), groups, dilations or [1] * len(kernel))
    return convolution.op in (*positions, "ConvTranspose")


class RequiredOperators(Requirements):
    """The union of what some graphs need, before and after replay."""

    def add(self, graph: Graph) -> None:
        if _is_decoder(graph):
            self.features.add("generate")
        if joins_of_inputs(graph):
            self.features.add("caches")
        if graph.has_constant_nodes():
            self.features.add("computed-constants")
        if _has_changing_shapes(graph):
            self.features.add("changing-shapes")
        for part in graph.walk():
            for node in part.nodes:
                self._add_node(node)
            for record in filter(accepts, part.records):
                assert record.selection is not None
                target = record.selection.target  # an action may keep it, but on other types
                for domain, name, version in [*produced_ops(record), (target.domain, target.op, target.version)]:
                    self.add_operator(Operator(domain or DEFAULT_DOMAIN, version, name), None)
            if self.optimizers is not None:
                self.optimizers |= OPTIMIZERS.keys() & {record.optimizer for record in part.records}

    def _add_node(self, node: Node) -> None:
        operator = Operator(node.domain or DEFAULT_DOMAIN, node.version, node.op)
        for side, position in _TYPED_ARGUMENTS.get(node.op, ((_IN, 0),)):
            name = _TYPE_NAMES.get(dtype_of(node.input(position) if side == _IN else node.outputs[position]))
            if node.op == "Slice" and node.version == 1 and position == 1:  # its bounds are attributes
                continue
            if name is None or node.domain or node.op in _UNTYPED:
                self.add_operator(operator, None)
            else:
                self.add_operator(operator, {(side, position, name)})
        if "Conv" in node.op:
            self._add_width(node)
            if _may_be_special(node):
                self.features.add("special-convolutions")
        for value in filter(None, (*node.inputs, *node.outputs)):
            self._add_type(value.type if value.tensor is None else TensorType(value.tensor.dtype, None))

    def _add_width(self, convolution: Node) -> None:
        match _weights_shape(convolution):
            case [_, int(channels), *_, int(width)] if self.widths is not None and width > 0:
                self.widths |= {str(width)} if channels == 1 else set()
            case _:
                self.widths = None

    def _add_type(self, declared: ValueType | None) -> None:
        if declared is None or self.types is None:
            self.types = None
        elif isinstance(declared, TensorType):
            self.types.add(str(declared.dtype))
        elif isinstance(declared, SequenceType | OptionalType):
            self._add_type(declared.element)
        elif isinstance(declared, MapType):
            self.types.add(str(declared.key))
            self._add_type(declared.value)
