"""Writes a whole model."""

from __future__ import annotations

from collections.abc import Iterable

from flatbuffers.builder import BuilderSizeError

from ortlet.base.bit_packing import packed_size
from ortlet.base.dtype import STRING
from ortlet.errors import Unsupported
from ortlet.format import checksum, schema
from ortlet.graph.ir import BLOCKED, MICROSOFT, Graph, Model, Value
from ortlet.optimize.actions import produced_ops
from ortlet_full.ort_writer.builder import Builder, Offset, require_fits
from ortlet_full.ort_writer.graph import GraphWriter
from ortlet_full.ort_writer.resolver import OperatorId, write_resolver
from ortlet_full.ort_writer.values import ValueWriter

_ONNXRUNTIME_DOMAINS = (MICROSOFT, BLOCKED)  # it may add operators of these at load, and then needs them imported
_SMALL_BYTES = 256  # shapes, axes and scales lie with the graph, under its checksum
_BYTES_PER_ENTRY = 512  # ample for a node or an initializer's description, so the buffer seldom has to grow


def _operator_ids(graph: Graph) -> set[OperatorId]:
    """The operators that a graph needs at any depth, before and after its saved optimizations are replayed."""
    operators: set[OperatorId] = set()
    for part in graph.walk():
        operators.update((node.domain, node.op, node.version) for node in part.nodes)
        operators.update(operator for record in part.records for operator in produced_ops(record))
    return operators


def write_model(model: Model, keeping_names: Iterable[Value] = ()) -> memoryview:
    """The same model always gives the same bytes."""
    graphs = list(model.graph.walk())
    weights = [value.tensor for graph in graphs for value in graph.initializers if value.tensor is not None]
    # Vectors are read on every call, so they lie apart from what is packed, whose pages are then given back.
    weights.sort(key=lambda tensor: tensor.size not in tensor.shape)
    size = sum(packed_size(tensor.size, tensor.dtype.bits) for tensor in weights)
    require_fits(size)
    builder = Builder(size + _BYTES_PER_ENTRY * (8 + len(weights) + sum(len(graph.nodes) for graph in graphs)))
    values = ValueWriter(builder)
    operators = _operator_ids(model.graph)
    try:
        # A FlatBuffer is built from its end. With the weights there, the graph is read in one piece.
        for tensor in reversed(weights):
            if tensor.dtype is not STRING and tensor.size * tensor.itemsize > _SMALL_BYTES:
                values.data(tensor)
        weight_bytes = builder.size
        graph = GraphWriter(builder, values, model.graph, keeping_names).graph(model.graph)
        opsets = dict.fromkeys([*_ONNXRUNTIME_DOMAINS, *(domain for domain, _, _ in operators)], 1) | model.opsets
        children = {
            schema.Session.VERSION: builder.string(str(schema.WRITTEN_VERSION)),
            schema.Session.MODEL: _model(builder, model, graph, opsets),
            schema.Session.PROVENANCE: builder.raw(memoryview(model.provenance), len(model.provenance), 1),
            schema.Session.RESOLVER: write_resolver(builder, operators),
        }
        file = builder.finish(builder.table(children), schema.IDENTIFIER, checksum.HEADER_END)
    except BuilderSizeError:
        raise Unsupported("the model takes more than the 2 GiB that ORT format holds") from None
    checksum.seal(file, len(file) - weight_bytes)
    return file


def _model(builder: Builder, model: Model, graph: Offset, opsets: dict[str, int]) -> Offset:
    slots, entry = schema.Model, schema.MetadataEntry
    imports = [
        builder.table({schema.Opset.DOMAIN: builder.string(domain)}, (schema.Opset.VERSION, "q", version))
        for domain, version in sorted(opsets.items())
    ]
    metadata = [
        builder.table({entry.KEY: builder.string(key), entry.VALUE: builder.string(value)})
        for key, value in model.metadata.items()
    ]
    children = {
        slots.OPSETS: builder.tables(imports),
        slots.PRODUCER_NAME: builder.optional_string(model.producer_name),
        slots.PRODUCER_VERSION: builder.optional_string(model.producer_version),
        slots.DOMAIN: builder.optional_string(model.domain),
        slots.DOC_STRING: builder.optional_string(model.doc_string),
        slots.GRAPH: graph,
        slots.GRAPH_DOC_STRING: builder.optional_string(model.graph_doc_string),
        slots.GRAPH_NAME: builder.optional_string(model.graph_name),
        slots.METADATA: builder.tables(metadata),
    }
    return builder.table(
        children, (slots.IR_VERSION, "q", model.ir_version), (slots.MODEL_VERSION, "q", model.model_version)
    )
