"""Writes a graph: its values, nodes, edges and saved optimizations."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ortlet.errors import InvalidGraph
from ortlet.format import schema
from ortlet.graph.ir import Graph, Node, Record, Value
from ortlet.optimize.actions import produced_ops
from ortlet_full.common.protos import attribute_kind
from ortlet_full.ort_writer.builder import Builder, Offset
from ortlet_full.ort_writer.resolver import format_id
from ortlet_full.ort_writer.values import ValueWriter
from ortlet_full.schemas.signatures import Signature, signature_of

_PROVIDER = "CPUExecutionProvider"


class _Names:
    """Gives each thing a name of its own: the one that it asks for, if it is the first to ask."""

    def __init__(self) -> None:
        self._given: dict[Value | Node, str] = {}
        self._taken = {""}
        self._suffixes: Counter[str] = Counter()

    def __call__(self, thing: Value | Node | None) -> str:
        if thing is None:
            return ""
        if thing not in self._given:
            name = thing.name
            while name in self._taken:
                self._suffixes[thing.name] += 1
                name = f"{thing.name}_{self._suffixes[thing.name]}"
            self._taken.add(name)
            self._given[thing] = name
        return self._given[thing]

    def keep_interface(self, graph: Graph) -> None:
        """Lets a subgraph's inputs and outputs keep their names, even if they hide outer ones that it does not read."""
        visible = {"", *map(self, graph.captures())}
        for value in (*graph.inputs, *graph.outputs):
            if value not in self._given and value.name not in visible:
                self._given[value] = value.name
                self._taken.add(value.name)
            visible.add(self(value))


class GraphWriter:
    def __init__(self, builder: Builder, values: ValueWriter, main: Graph, keeping_names: Iterable[Value]) -> None:
        self._builder, self._values = builder, values
        self._name, self._node_name = _Names(), _Names()
        self._attributes: dict[tuple[str, int, str], Offset] = {}
        for value in (*main.inputs, *main.outputs, *keeping_names):  # callers know these by name
            self._name(value)

    def graph(self, graph: Graph) -> Offset:
        builder, slots = self._builder, schema.Graph
        indices = {node: index for index, node in enumerate(graph.sorted_nodes())}
        captures = {node: node.captures() for node in indices}
        named = [*graph.inputs, *graph.initializers, *graph.outputs]
        named += [value for node in indices for value in (*node.inputs, *captures[node], *node.outputs) if value]
        value_infos = [self._value_info(value) for value in dict.fromkeys(named)]
        for node in indices:
            for subgraph in node.subgraphs() if node.domain else ():  # a search knows its subgraphs' inputs by name
                self._name.keep_interface(subgraph)
        if any(None in node.inputs or None in node.outputs for node in indices):
            value_infos.append(builder.table({schema.ValueInfo.NAME: builder.string("")}))
        initializers = [
            self._values.tensor(value.tensor, self._name(value))
            for value in graph.initializers
            if value.tensor is not None
        ]
        children = {
            slots.INITIALIZERS: builder.tables(initializers),
            slots.VALUE_INFOS: builder.tables(value_infos),
            slots.NODES: builder.tables([self._node(node, index, captures[node]) for node, index in indices.items()]),
            slots.EDGES: self._edges(indices, captures),
            slots.INPUTS: self._names(graph.inputs),
            slots.OUTPUTS: self._names(graph.outputs),
            slots.OPTIMIZATIONS: self._optimizations(graph.records, indices),
        }
        return builder.table(children, (slots.NODE_INDEX_LIMIT, "I", len(indices)))

    def _names(self, values: Iterable[Value | None]) -> Offset:
        return self._builder.strings(map(self._name, values))

    def _value_info(self, value: Value) -> Offset:
        if value.type is None:
            origin = f", an output of {value.producer}," if value.producer else ""
            raise InvalidGraph(
                f"the type of {value.name!r}{origin} cannot be inferred; declare it in the model's value_info"
            )
        name = self._builder.string(self._name(value))
        return self._builder.table({schema.ValueInfo.NAME: name, schema.ValueInfo.TYPE: self._values.type(value.type)})

    def _node(self, node: Node, index: int, captures: list[Value]) -> Offset:
        builder, slots, signature = self._builder, schema.Node, signature_of(node)
        kinds = signature.attribute_kinds if signature else {}
        attributes = [
            self._attribute(name, value, kinds.get(name) or attribute_kind(value))
            for name, value in sorted(((signature.defaults if signature else {}) | node.attributes).items())
        ]
        children = {
            slots.NAME: builder.string(node.name and self._node_name(node)),
            slots.DOMAIN: builder.string(node.domain),
            slots.OP: builder.string(node.op),
            slots.PROVIDER: builder.string(_PROVIDER),
            slots.INPUTS: self._names(node.inputs),
            slots.OUTPUTS: self._names(node.outputs),
            slots.ATTRIBUTES: builder.tables(attributes),
            slots.INPUT_COUNTS: builder.integers("i", _input_counts(signature, len(node.inputs))),
            slots.IMPLICIT_INPUTS: self._names(captures),
        }
        return builder.table(children, (slots.VERSION, "i", node.version), (slots.INDEX, "I", index))

    def _attribute(self, name: str, value: Any, kind: int) -> Offset:
        if kind in (schema.AttributeKind.TENSOR, schema.AttributeKind.GRAPH):
            return self._new_attribute(name, value, kind)
        key = (name, kind, repr(value))  # unlike ==, repr tells -0.0 from 0.0
        if key not in self._attributes:
            self._attributes[key] = self._new_attribute(name, value, kind)
        return self._attributes[key]

    def _new_attribute(self, name: str, value: Any, kind: int) -> Offset:
        builder, slots, kinds = self._builder, schema.Attribute, schema.AttributeKind
        children = {slots.NAME: builder.string(name)}
        scalars = [(slots.KIND, "i", kind)]
        match kind:
            case kinds.FLOAT:
                scalars.append((slots.FLOAT, "f", value))
            case kinds.INT:
                scalars.append((slots.INT, "q", value))
            case kinds.STRING:
                children[slots.STRING] = builder.string(value)
            case kinds.TENSOR:
                children[slots.TENSOR] = self._values.tensor(value, "")
            case kinds.GRAPH:
                children[slots.GRAPH] = self.graph(value)
            case kinds.FLOATS:
                children[slots.FLOATS] = builder.floats(value)
            case kinds.INTS:
                children[slots.INTS] = builder.integers("q", value)
            case kinds.STRINGS:
                children[slots.STRINGS] = builder.strings(value)
        return builder.table(children, *scalars)

    def _edges(self, indices: Mapping[Node, int], captures: Mapping[Node, list[Value]]) -> Offset:
        builder, slots = self._builder, schema.NodeEdges
        sources = {
            value: (index, position)
            for node, index in indices.items()
            for position, value in enumerate(node.outputs)
            if value
        }
        incoming: list[list[int]] = [[] for _ in indices]
        outgoing: list[list[int]] = [[] for _ in indices]
        for node, reader in indices.items():
            for input_position, value in enumerate((*node.inputs, *captures[node])):
                if value is not None and value in sources:
                    producer, output_position = sources[value]
                    incoming[reader] += (producer, output_position, input_position)
                    outgoing[producer] += (reader, output_position, input_position)
        tables = []
        for index in indices.values():
            children = {
                slots.INCOMING: builder.integers("i", incoming[index], per_element=3),
                slots.OUTGOING: builder.integers("i", outgoing[index], per_element=3),
            }
            tables.append(builder.table(children, (slots.INDEX, "I", index)))
        return builder.tables(tables)

    def _optimizations(self, records: list[Record], indices: Mapping[Node, int]) -> Offset | None:
        if not records:
            return None
        builder, slots = self._builder, schema.Optimizer
        groups = defaultdict(list)
        for record in records:
            groups[record.optimizer].append(self._record(record, indices))
        optimizers = [
            builder.table({slots.NAME: builder.string(name), slots.RECORDS: builder.tables(groups[name])})
            for name in sorted(groups)
        ]
        return builder.table({schema.Optimizations.OPTIMIZERS: builder.tables(optimizers)})

    def _record(self, record: Record, indices: Mapping[Node, int]) -> Offset:
        assert record.selection is not None
        builder, slots = self._builder, schema.Selection
        target, inputs, outputs, redundant = record.selection
        nodes = [*inputs, target, *outputs, *([redundant] if redundant else [])]
        # The nodes on a variadic parameter, as Concat's inputs and Split's outputs are, count as one entry.
        variadic_inputs = len(inputs) if target.is_op("Concat") else 0
        variadic_outputs = len(outputs) if target.is_op("Split") else 0
        selection = builder.table(
            {slots.NODES: builder.integers("I", [indices[node] if node else schema.ABSENT_NODE for node in nodes])},
            (slots.INPUTS, "I", 1 if variadic_inputs else len(inputs)),
            (slots.OUTPUTS, "I", 1 if variadic_outputs else len(outputs)),
            (slots.VARIADIC_INPUTS, "I", variadic_inputs),
            (slots.VARIADIC_OUTPUTS, "I", variadic_outputs),
            (slots.HAS_VARIADIC_INPUT, "B", variadic_inputs > 0),
            (slots.HAS_VARIADIC_OUTPUT, "B", variadic_outputs > 0),
        )
        children = {
            schema.Record.ACTION: builder.string(record.action),
            schema.Record.SELECTION: selection,
            schema.Record.PRODUCED_OPS: builder.strings(map(format_id, produced_ops(record))),
        }
        return builder.table(children)


def _input_counts(signature: Signature | None, given: int) -> list[int]:
    """How many of a node's inputs belong to each formal one."""
    if signature is None or not signature.inputs:
        return [1] * given
    fixed = len(signature.inputs) - signature.inputs[-1].is_variadic
    counts = [int(position < given) for position in range(fixed)]
    return [*counts, max(given - fixed, 0)] if signature.inputs[-1].is_variadic else counts
