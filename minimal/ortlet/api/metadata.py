"""What a session tells about its model."""

from __future__ import annotations

from typing import Any

from ortlet._core import Tensor
from ortlet.api.value import OrtValue
from ortlet.graph.ir import Model, Node, Value
from ortlet.graph.types import Dimension, TensorType, held_type


class NodeArg:
    """The name, type and shape of an input or output. The shape is empty for a scalar, and when there is none."""

    __slots__ = ("name", "type", "_shape")

    def __init__(self, value: Value) -> None:
        self.name = value.name
        self.type = str(value.type or "")
        held = held_type(value.type)
        self._shape = held.shape or () if isinstance(held, TensorType) else ()

    @property
    def shape(self) -> list[Dimension]:
        """For each axis its size, its symbolic name, or None. A new list, which the caller may fill in."""
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


class ModelMetadata:
    """The model's description of itself. The ORT files that onnxruntime writes have no `graph_name`."""

    __slots__ = ("producer_name", "graph_name", "domain", "description", "graph_description", "version", "_properties")

    def __init__(self, model: Model) -> None:
        self.producer_name = model.producer_name
        self.graph_name = model.graph_name
        self.domain = model.domain
        self.description = model.doc_string
        self.graph_description = model.graph_doc_string
        self.version = model.model_version
        self._properties = model.metadata

    @property
    def custom_metadata_map(self) -> dict[str, str]:
        return dict(self._properties)


class NodeInfo:
    """A node, as a provider sees it. None stands for an optional input or output that is left out.

    `version` is that of the operator's definition. `constants` has the inputs that are fixed, by name.
    """

    __slots__ = ("name", "op_type", "domain", "version", "inputs", "outputs", "attributes", "constants")

    def __init__(self, node: Node) -> None:
        self.name, self.op_type, self.domain, self.version = node.name, node.op, node.domain, node.version
        self.inputs = [value and NodeArg(value) for value in node.inputs]
        self.outputs = [value and NodeArg(value) for value in node.outputs]
        self.attributes = {name: _public(attribute) for name, attribute in node.attributes.items()}
        self.constants = {value.name: OrtValue(value.constant) for value in node.inputs if value and value.constant}

    def __repr__(self) -> str:
        return f"NodeInfo(name={self.name!r}, op_type={self.op_type!r}, domain={self.domain!r})"


def _public(attribute: Any) -> Any:
    if isinstance(attribute, tuple):
        return tuple(map(_public, attribute))
    return OrtValue(attribute) if isinstance(attribute, Tensor) else attribute


class NodeGroup:
    """Nodes in an order that they can run in, with the values that enter and leave them. Constants do not enter."""

    __slots__ = ("nodes", "inputs", "outputs", "constants")

    def __init__(self, nodes: list[NodeInfo], inputs: list[Value], outputs: list[Value]) -> None:
        self.nodes = nodes
        self.inputs, self.outputs = [*map(NodeArg, inputs)], [*map(NodeArg, outputs)]
        self.constants = {name: constant for node in nodes for name, constant in node.constants.items()}
