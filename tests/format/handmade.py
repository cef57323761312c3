"""Builds ORT files field by field, so that tests can say things that no honest writer would.

A table is a dict from slot to a string, bytes, a NumPy scalar or array, a table, or a list of strings or tables.
"""

import flatbuffers
import numpy as np

from ortlet.base.dtype import DType
from ortlet.format import schema


def file(graph, version="6", ir_version=8):
    opsets = [{schema.Opset.DOMAIN: "", schema.Opset.VERSION: np.int64(13)}]
    model = {schema.Model.IR_VERSION: np.int64(ir_version), schema.Model.OPSETS: opsets, schema.Model.GRAPH: graph}
    builder = flatbuffers.Builder()
    session = {schema.Session.VERSION: version, schema.Session.MODEL: model}
    builder.Finish(_write(builder, session, {}), schema.IDENTIFIER)
    return bytes(builder.Output())


def graph(nodes=(), inputs=("x",), outputs=(), initializers=(), sparse=(), records=(), types=None, index_limit=None):
    """Nodes are numbered in order unless they have an index. Inputs are float tensors unless `types` is given."""
    slot = schema.Graph
    types = dict.fromkeys(inputs, tensor_type()) if types is None else types
    optimizers = [{schema.Optimizer.NAME: "ConvActivationFusion", schema.Optimizer.RECORDS: list(records)}]
    return {
        slot.NODES: [{schema.Node.INDEX: np.uint32(index), **node} for index, node in enumerate(nodes)],
        slot.NODE_INDEX_LIMIT: np.uint32(len(nodes) if index_limit is None else index_limit),
        slot.INPUTS: list(inputs),
        slot.OUTPUTS: list(outputs),
        slot.INITIALIZERS: list(initializers),
        slot.SPARSE_INITIALIZERS: list(sparse),
        slot.VALUE_INFOS: [{schema.ValueInfo.NAME: name, schema.ValueInfo.TYPE: type} for name, type in types.items()],
        slot.OPTIMIZATIONS: {schema.Optimizations.OPTIMIZERS: optimizers},
    }


def node(op, inputs, outputs, *attributes, version=13):
    slot = schema.Node
    return {
        slot.OP: op,
        slot.VERSION: np.int32(version),
        slot.INPUTS: list(inputs),
        slot.OUTPUTS: list(outputs),
        slot.ATTRIBUTES: list(attributes),
    }


def attribute(name, kind, value=None):
    """`kind` is the name of one, such as "INTS"."""
    table = {schema.Attribute.NAME: name, schema.Attribute.KIND: np.int32(getattr(schema.AttributeKind, kind))}
    return table if value is None else {**table, getattr(schema.Attribute, kind): value}


def tensor(name, dtype, shape, data):
    slot = schema.Tensor
    return {
        slot.NAME: name,
        slot.DTYPE: np.int32(dtype),
        slot.DIMS: np.array(shape, np.int64),
        slot.STRINGS if dtype == DType.STRING else slot.DATA: data,
    }


def sparse(values, indices, shape):
    indices = np.array(indices, np.int64)
    return {
        schema.SparseTensor.VALUES: values,
        schema.SparseTensor.INDICES: tensor("", DType.INT64, indices.shape, indices.tobytes()),
        schema.SparseTensor.DIMS: np.array(shape, np.int64),
    }


def tensor_type(dtype=DType.FLOAT, shape=None):
    details = {schema.TensorType.DTYPE: np.int32(dtype)}
    if shape is not None:
        kind = np.int8(schema.ExtentKind.SIZE)
        extents = [{schema.Extent.KIND: kind, schema.Extent.SIZE: np.int64(size)} for size in shape]
        details[schema.TensorType.SHAPE] = {schema.Shape.DIMENSIONS: [{schema.Dimension.EXTENT: e} for e in extents]}
    return {schema.TypeInfo.KIND: np.uint8(schema.TypeKind.TENSOR), schema.TypeInfo.DETAILS: details}


def sequence_type(element):
    kind = np.uint8(schema.TypeKind.SEQUENCE)
    return {schema.TypeInfo.KIND: kind, schema.TypeInfo.DETAILS: {schema.SequenceType.ELEMENT: element}}


def record(indices, inputs=0, outputs=1):
    slot = schema.Selection
    nodes = {slot.NODES: np.array(indices, np.uint32), slot.INPUTS: np.uint32(inputs), slot.OUTPUTS: np.uint32(outputs)}
    return {schema.Record.ACTION: "ConvAct", schema.Record.SELECTION: nodes}


def _write(builder, item, tables):
    """A table that appears twice is written once."""
    if id(item) in tables:
        return tables[id(item)]
    if isinstance(item, str):
        return builder.CreateString(item, errors="surrogateescape")
    if isinstance(item, bytes):
        return builder.CreateByteVector(item)
    if isinstance(item, np.ndarray):
        return builder.CreateNumpyVector(item)
    if isinstance(item, list):
        offsets = [_write(builder, element, tables) for element in item]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    offsets = {slot: _write(builder, field, tables) for slot, field in item.items() if not isinstance(field, np.number)}
    builder.StartObject(max(item) + 1)
    for slot, field in item.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            getattr(builder, f"Prepend{field.dtype.name.capitalize()}Slot")(slot, field.item(), None)
    return tables.setdefault(id(item), builder.EndObject())
