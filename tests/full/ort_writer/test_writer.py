"""What onnxruntime's full build would forgive, but its minimal build or a reader of mapped files would not."""

import ml_dtypes
import numpy as np
import pytest
from tests import corpus
from tests.full.models import floats, model

from ortlet._core import FlatBuffer
from ortlet.base.dtype import INT32, DType
from ortlet.format import schema
from ortlet.format.reader import read_model
from ortlet_full import convert_to_bytes
from ortlet_full.common.arrays import to_array

pytestmark = pytest.mark.usefixtures("every_kernel")


def main_graph(data):
    return FlatBuffer(data).root().table(schema.Session.MODEL).table(schema.Model.GRAPH)


def resolver(data):
    def arguments(constraint):
        slots = schema.ResolverArgument
        tables = constraint.tables(schema.ResolverConstraint.ARGUMENTS)
        return [(a.scalar(slots.IS_OUTPUT, DType.INT8), a.scalar(slots.POSITION, DType.UINT32)) for a in tables]

    return {
        entry.string(schema.ResolverOperator.ID): [
            (constraint.string(schema.ResolverConstraint.NAME), arguments(constraint))
            for constraint in entry.tables(schema.ResolverOperator.CONSTRAINTS)
        ]
        for entry in FlatBuffer(data).root().table(schema.Session.RESOLVER).tables(schema.Resolver.OPERATORS)
    }


def test_weights_are_aligned():
    data = convert_to_bytes(corpus.CASES["inverted_residual"].onnx_path)
    start = np.frombuffer(data, np.uint8).ctypes.data
    weights = [tensor.bytes(schema.Tensor.DATA) for tensor in main_graph(data).tables(schema.Graph.INITIALIZERS)]
    assert {(np.frombuffer(raw, np.uint8).ctypes.data - start) % 64 for raw in weights} == {0}


def test_vectors_lie_together_before_the_weights_that_are_packed():
    text = "(float[1,80] x) => (y) { h = Gemm(x, w1, b1) r = Sin(h) y = Gemm(r, w2, b2) }"
    constants = {"w1": floats(80, 90), "b1": floats(90), "w2": floats(90, 100), "b2": floats(100)}
    data = convert_to_bytes(model(text, **constants))
    assert sorted(constants, key=lambda name: data.index(constants[name].tobytes())) == ["b1", "b2", "w1", "w2"]


def test_counts_versions_and_default_attributes():
    text = "(float[1,1,3,3] x) => (y) { c = Conv(x, w) y = Concat<axis=0>(c, c, c) }"
    data = convert_to_bytes(model(text, opset=13, w=floats(1, 1, 1, 1)))
    nodes = main_graph(data).tables(schema.Graph.NODES)
    assert [node.scalars(schema.Node.INPUT_COUNTS, INT32) for node in nodes] == [(1, 1, 0), (3,)]
    conv, _ = read_model(data).graph.nodes
    assert (conv.version, conv.attributes) == (11, {"auto_pad": "NOTSET", "group": 1})


def test_edges_are_listed_at_both_ends():
    text = """(float[2] x, bool c) => (y) { a, b = Split<num_outputs=2>(x)
        y = If<then_branch=t() => (t) { t = Neg(b) }, else_branch=e() => (e) { e = Abs(b) }>(c) }"""
    data = convert_to_bytes(model(text))
    start = np.frombuffer(data, np.uint8).ctypes.data

    def edges(table, slot):
        head = table.bytes(slot)  # it has the vector's length, though each element takes 12 bytes
        offset = np.frombuffer(head, np.uint8).ctypes.data - start if head else 0
        return np.frombuffer(data, np.int32, 3 * len(head), offset).tolist()

    slots, tables = schema.NodeEdges, main_graph(data).tables(schema.Graph.EDGES)
    assert [(edges(t, slots.INCOMING), edges(t, slots.OUTGOING)) for t in tables] == [([], [1, 1, 1]), ([0, 1, 1], [])]


@pytest.mark.parametrize("name", ["conv_bn_act", "control_flow", "transformer", "lstm_gru", "tree_ensemble"])
def test_the_resolver_is_sorted_and_agrees_with_onnxruntimes(name):
    case = corpus.CASES[name]
    ours, theirs = (
        resolver(convert_to_bytes(case.onnx_path, "runtime")),
        resolver(case.file("runtime").path.read_bytes()),
    )
    common = ours.keys() & theirs.keys()
    assert list(ours) == sorted(ours) and common
    assert {id: ours[id] for id in common} == {id: theirs[id] for id in common}


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint2, ml_dtypes.float6_e2m3fn, ml_dtypes.bfloat16, bool])
@pytest.mark.parametrize("shape", [(), (0, 2), (7,)])
def test_constants_of_unusual_types_come_back(dtype, shape):
    array = np.asarray(np.arange(np.prod(shape, dtype=int)).reshape(shape) - 2).astype(dtype)
    (output,) = read_model(convert_to_bytes(model("() => (w) {}", opset=29, w=array))).graph.outputs
    back = to_array(output.tensor)
    assert (back.dtype, back.shape, back.tolist()) == (array.dtype, array.shape, array.tolist())


def test_metadata_survives():
    case = corpus.CASES["metadata"]
    ours, theirs = read_model(convert_to_bytes(case.onnx_path)), read_model(case.file("fixed").path.read_bytes())
    for field in (
        "producer_name",
        "producer_version",
        "domain",
        "model_version",
        "doc_string",
        "graph_doc_string",
        "metadata",
    ):
        assert getattr(ours, field) == getattr(theirs, field)
    assert [value.type for value in ours.graph.inputs] == [value.type for value in theirs.graph.inputs]
