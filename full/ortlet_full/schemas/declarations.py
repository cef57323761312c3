"""Keeps what a model declares about its shapes apart from what is certain.

Declared shapes go stale when a model is edited, and exporters give one name to unrelated dimensions. So while the
passes run, only the shapes of the model's inputs are believed, and each unknown dimension has a symbol of its own:
equal symbols then do promise equal sizes. The declarations come back before the model is saved.
"""

from __future__ import annotations

from ortlet.errors import InvalidGraph
from ortlet.graph.ir import Graph, Value
from ortlet.graph.types import Dimension, OptionalType, SequenceType, TensorType, ValueType
from ortlet_full.schemas.inference import without_shape


class Declarations:
    def __init__(self) -> None:
        self._types: dict[Value, ValueType] = {}
        self._names: dict[str, str | None] = {}  # of the dimension that each symbol stands for
        self.optional_names: set[str] = set()  # among the model's inputs and outputs

    def put_packed(self, value: Value, declared: ValueType) -> None:
        """For the inputs and outputs of graphs."""
        if value.type is not None and without_shape(value.type) != without_shape(declared):
            raise InvalidGraph(f"{value.name!r} is declared as {declared}, but is {value.type}")
        self._types.setdefault(value, declared)

    def with_symbols(self, value_type: ValueType) -> ValueType:
        """The type with a new symbol for each dimension that has neither a size nor a symbol."""
        if not isinstance(value_type, TensorType) or value_type.shape is None:
            return value_type
        shape = tuple([self._symbol(None) if size is None else size for size in value_type.shape])
        return TensorType(value_type.dtype, shape)

    def input_type(self, declared: ValueType) -> ValueType:
        """What is certain of an input to the model, whose rank and fixed sizes a session checks."""
        if not isinstance(declared, TensorType) or declared.shape is None:
            return without_shape(declared)
        shape = tuple(size if isinstance(size, int) else self._symbol(size) for size in declared.shape)
        return TensorType(declared.dtype, shape)

    def restore(self, graph: Graph) -> None:
        for part in graph.walk():
            for value in (*part.inputs, *(output for node in part.nodes for output in node.outputs)):
                if value is not None and value.type is not None:
                    value.type = self._with_names(value.type)
        for value, declared in self._types.items():
            value.type = declared if value.type is None or value.is_input else _merge(declared, value.type)

    def mark_optionals(self, graph: Graph) -> None:
        """The last change before saving, since rewrites know only the type that an optional holds."""
        for value in {*graph.inputs, *graph.outputs}:
            if value.name in self.optional_names and value.type is not None and value.tensor is None:
                value.type = OptionalType(value.type)

    def _symbol(self, name: str | None) -> str:
        symbol = str(len(self._names))
        self._names[symbol] = name
        return symbol

    def _with_names(self, value_type: ValueType) -> ValueType:
        if isinstance(value_type, SequenceType):
            return SequenceType(self._with_names(value_type.element))
        if not isinstance(value_type, TensorType) or value_type.shape is None:
            return value_type
        shape = tuple([self._names.get(size) if isinstance(size, str) else size for size in value_type.shape])
        return TensorType(value_type.dtype, shape)


def _merge(declared: ValueType, inferred: ValueType) -> ValueType:
    """The declaration, completed and if need be corrected by what was inferred."""
    if not isinstance(declared, TensorType) or not isinstance(inferred, TensorType) or inferred.shape is None:
        return declared
    if declared.shape is None or len(declared.shape) != len(inferred.shape):
        return TensorType(inferred.dtype, inferred.shape, declared.denotation)
    return declared._replace(shape=tuple(map(_merge_dimension, declared.shape, inferred.shape)))


def _merge_dimension(declared: Dimension, inferred: Dimension) -> Dimension:
    return inferred if declared is None or isinstance(inferred, int) else declared
