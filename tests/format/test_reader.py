import gc
import random
import re

import numpy as np
import onnx
import pytest
from tests import corpus
from tests.format import handmade as h

from ortlet.base.dtype import DType
from ortlet.errors import InvalidGraph, InvalidProtobuf, OrtletError
from ortlet.format import schema
from ortlet.format.reader import is_ort, read_model
from ortlet.graph.types import MapType, SequenceType, TensorType
from ortlet.optimize.replay import replay

FLOAT = DType.FLOAT
ONE = h.tensor("w", FLOAT, [1], np.float32(1).tobytes())
RELU = h.node("Relu", ["x"], ["y"])
CONV_RELU = [h.node("Conv", ["x", "x"], ["c"]), h.node("Relu", ["c"], ["y"])]


def read(case, stem="runtime"):
    return read_model(corpus.CASES[case].file(stem).path.read_bytes())


def read_graph(*args, **kwargs):
    return read_model(h.file(h.graph(*args, **kwargs))).graph


def only_initializer(**kwargs):
    (value,) = read_graph(**kwargs).initializers
    return value.tensor


def nested_ifs(depth):
    graph = h.graph(inputs=[], outputs=["x"])
    for level in reversed(range(depth)):
        branch = h.attribute("then_branch", "GRAPH", graph)
        graph = h.graph([h.node("If", ["x"], [f"y{level}"], branch)], [] if level else ["x"], [f"y{level}"])
    return graph


def nested_sequences(depth):
    return h.sequence_type(nested_sequences(depth - 1)) if depth else h.tensor_type()


@pytest.mark.parametrize("file", corpus.files(), ids=str)
def test_real_files_have_the_interface_of_their_source(file):
    model, source = read_model(file.path.read_bytes()), onnx.load(file.case.onnx_path).graph
    assert model.format_version == file.format_version
    assert {value.name for value in model.graph.inputs} == {value.name for value in source.input}
    assert [value.name for value in model.graph.outputs] == [value.name for value in source.output]
    for graph in model.graph.walk():
        assert len(graph.sorted_nodes()) == len(graph.nodes)


@pytest.mark.parametrize("case", ["transformer", "lstm_gru", "dq_matmul_int4", "strings"])
def test_initializers_equal_their_source(case):
    source = {tensor.name: tensor for tensor in onnx.load(corpus.CASES[case].onnx_path).graph.initializer}
    kept = [value for value in read(case).graph.initializers if value.name in source]
    assert kept
    for value in kept:
        expected = onnx.numpy_helper.to_array(source[value.name])
        assert value.tensor.shape == expected.shape
        if value.tensor.dtype is DType.STRING:
            assert value.tensor.values() == expected.ravel().tolist()
        elif value.tensor.dtype.bits == 4:
            assert list(value.tensor.tobytes()) == (expected.astype(int).ravel() % 16).tolist()
        else:
            assert value.tensor.tobytes() == expected.tobytes()


def test_weights_are_views_of_the_file():
    data = corpus.CASES["conv_bn_act"].file("fixed").path.read_bytes()
    weights = [value.tensor for value in read_model(data).graph.initializers]
    assert weights
    assert all(np.shares_memory(np.asarray(tensor), np.frombuffer(data, np.uint8)) for tensor in weights)


def test_metadata_survives():
    model, source = read("metadata"), onnx.load(corpus.CASES["metadata"].onnx_path)
    assert model.metadata == {entry.key: entry.value for entry in source.metadata_props} != {}
    for field in ("producer_name", "producer_version", "domain", "model_version", "doc_string", "ir_version"):
        assert getattr(model, field) == getattr(source, field)
    assert model.graph_doc_string == source.graph.doc_string
    declared = source.graph.input[0].type
    dimensions = declared.tensor_type.shape.dim
    assert model.graph.inputs[0].type == TensorType(
        FLOAT,
        tuple(dimension.dim_param or dimension.dim_value or None for dimension in dimensions),
        declared.denotation,
        tuple(dimension.denotation for dimension in dimensions),
    )


def test_a_sequence_of_maps_keeps_its_type():
    declared = read("tree_ensemble").graph.outputs[1].type
    assert isinstance(declared, SequenceType)
    assert isinstance(declared.element, MapType)
    assert str(declared) == "seq(map(int64,tensor(float)))"


def test_a_negative_extent_is_unknown():
    (x,) = read_graph(types={"x": h.tensor_type(FLOAT, [-1, 0, 3])}).inputs
    assert x.type.shape == (None, 0, 3)


def test_attributes_of_every_kind():
    attributes = [
        h.attribute("absent", "FLOAT"),
        h.attribute("int", "INT", np.int64(-(2**40))),
        h.attribute("floats", "FLOATS", np.float32([0.5, 2])),
        h.attribute("empty", "INTS"),
        h.attribute("bytes", "STRING", "caf\udce9"),
        h.attribute("strings", "STRINGS", ["", "é"]),
        h.attribute("tensors", "TENSORS", [ONE]),
    ]
    (node,) = read_graph([h.node("Custom", ["x", ""], ["", "y"], *attributes)]).nodes
    assert node.inputs[1] is node.outputs[0] is None
    assert [tensor.values() for tensor in node.attributes.pop("tensors")] == [[1.0]]
    assert type(node.attributes["absent"]) is float
    assert list(node.attributes.values()) == [0.0, -(2**40), (0.5, 2.0), (), "caf\udce9", ("", "é")]


def test_a_node_without_a_version_has_its_opset():
    (node,) = read_graph([h.node("Relu", ["x"], ["y"], version=0)]).nodes
    assert node.version == 13


@pytest.mark.parametrize(("ir_version", "overridable"), [(3, False), (4, True)])
def test_initializers_can_be_overridden_from_ir_version_4(ir_version, overridable):
    graph = read_model(h.file(h.graph(inputs=["x", "w"], initializers=[ONE]), ir_version=ir_version)).graph
    (w,) = graph.initializers
    assert (w in graph.inputs) == (w.constant is None) == overridable


def test_a_subgraph_reads_outer_values_unless_it_has_its_own():
    body = h.graph([h.node("Add", ["x", "w"], ["sum"])], inputs=["x"], outputs=["sum"])
    graph = read_graph([h.node("Loop", [], ["y"], h.attribute("body", "GRAPH", body))], initializers=[ONE])
    (loop,) = graph.nodes
    assert loop.captures() == list(graph.initializers)


def test_nesting_up_to_the_limit():
    graph = read_model(h.file(nested_ifs(schema.MAX_NESTING))).graph
    assert len(list(graph.walk())) == schema.MAX_NESTING + 1


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers_become_dense(indices):
    numbers = h.tensor("s", FLOAT, [2], np.float32([7, 8]).tobytes())
    assert np.asarray(only_initializer(sparse=[h.sparse(numbers, indices, [2, 3])])).tolist() == [[0, 7, 0], [0, 0, 8]]
    words = h.tensor("s", DType.STRING, [2], ["a", "b"])
    assert only_initializer(sparse=[h.sparse(words, indices, [2, 3])]).values() == ["", "a", "", "", "", "b"]


def test_an_odd_number_of_nibbles():
    assert only_initializer(initializers=[h.tensor("w", DType.INT4, [3], b"\x21\x0f")]).tobytes() == b"\x01\x02\x0f"


def test_records_hold_absent_variadic_and_trailing_nodes():
    def shapes(case, action):
        selections = [record.selection for record in read(case).graph.records if record.action == action]
        return [([node is not None for node in s.inputs], len(s.outputs), s.redundant is not None) for s in selections]

    assert shapes("qdq_conv", "Conv")[:2] == [([True] * 3, 1, True), ([True, True, False], 1, False)]
    assert shapes("qdq_variadic", "*DQ") == [([True] * 3, 1, False)]
    assert shapes("qdq_variadic", "dropSplitQDQ") == [([True], 3, False)]


def test_a_record_of_a_node_that_the_converter_removed_is_skipped():
    graph = read_graph(CONV_RELU, records=[h.record([0, 2])], index_limit=3)
    assert replay(graph) == (0, 1)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (h.graph([h.node("Relu", ["lost"], ["y"])]), "the Relu node that makes 'y': input 'lost' is not defined"),
        (h.graph(outputs=["lost"]), "graph output 'lost' is not defined"),
        (h.graph([RELU, RELU]), "node 1 (Relu): the value 'y' is defined twice"),
        (h.graph([h.node("Relu", ["x"], ["x"])]), "'x' is defined twice"),
        (h.graph(inputs=["x", "x"]), "'x' is defined twice"),
        (h.graph(initializers=[ONE, ONE]), "'w' is defined twice"),
        (h.graph(inputs=[""]), "a value has no name"),
        (h.graph([RELU], index_limit=0), "its index 0 is taken, or outside"),
        (h.graph([RELU, {**h.node("Neg", ["x"], ["z"]), schema.Node.INDEX: np.uint32(0)}]), "its index 0 is taken"),
        (h.graph([h.node("\x1b[2J", ["x"], ["y"])]), r"impossible operator '\x1b[2J'"),
        (h.graph([h.node("Relu", [], ["y"], *[h.attribute("a", "INT")] * 2)]), "attribute 'a' is given twice"),
        (h.graph([h.node("If", [], ["y"], h.attribute("a", "GRAPH"))]), "attribute 'a': its graph is missing"),
        (h.graph([h.node("If", [], ["y"], h.attribute("a", "GRAPHS"))]), "its kind, 10, is not one"),
        (h.graph(types={}), "input 'x' has no type"),
        (h.graph(types={"x": h.tensor_type(255)}), "value 'x': 255 is not an element type"),
        (h.graph(types={"x": nested_sequences(33)}), "types are nested more than 32 deep"),
        (nested_ifs(33), "subgraphs are nested more than 32 deep"),
        (
            h.graph(inputs=["w"], initializers=[ONE], types={"w": h.tensor_type(DType.INT32)}),
            "declared tensor(int32), but its initializer holds float",
        ),
        (
            h.graph(initializers=[h.tensor("w", FLOAT, [2, 3], bytes(8))]),
            "'w': a float tensor of shape [2, 3] takes 24",
        ),
        (h.graph(initializers=[h.tensor("w", DType.UINT4, [5], bytes(2))]), "takes 3 bytes, but its data has 2"),
        (h.graph(initializers=[h.tensor("w", DType.STRING, [2], ["a"])]), "cannot hold its 1 strings"),
        (h.graph(initializers=[h.tensor("w", FLOAT, [-1], b"")]), "initializer 'w'"),
        (h.graph(initializers=[h.tensor("w", FLOAT, [2**40] * 3, b"")]), "initializer 'w'"),
        (h.graph(initializers=[{**ONE, schema.Tensor.EXTERNAL_OFFSET: np.int64(0)}]), "lies in another file"),
        (h.graph(sparse=[h.sparse(ONE, [6], [2, 3])]), "initializer 'w': index 6 is outside shape [2, 3]"),
        (h.graph(sparse=[h.sparse(ONE, [[0, 3]], [2, 3])]), "index 3 is outside shape [2, 3]"),
        (h.graph(sparse=[h.sparse(ONE, [0, 1], [2, 3])]), "cannot place 1 values"),
        (h.graph(sparse=[h.sparse(ONE, [0], [2**20, 2**20])]), "past the limit, which leaves 2,147,483,648 bytes"),
        (h.graph(CONV_RELU, records=[h.record([0, 77])]), "node index 77 is outside the graph"),
        (h.graph(CONV_RELU, records=[h.record([2, 1])]), "node index 2 is outside the graph"),
        (h.graph(CONV_RELU, records=[h.record([schema.ABSENT_NODE, 1])]), "node index 4294967295 is outside"),
        (h.graph(CONV_RELU, records=[h.record([0, 1], inputs=5)]), "lists 2 nodes for 5 inputs"),
    ],
    ids=lambda argument: argument if isinstance(argument, str) else "",
)
def test_a_bad_graph_is_refused_with_what_and_where(graph, message):
    with pytest.raises(InvalidGraph, match=re.escape(message)):
        read_model(h.file(graph))
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("version", "message"),
    [("7", "format 7, .* reads 4 to 6: upgrade"), ("3", "format 3, .*: convert the model again"), ("x", "reads 'x'")],
)
def test_other_formats_are_refused(version, message):
    with pytest.raises(InvalidGraph, match=message):
        read_model(h.file(h.graph(), version))


def test_other_files_are_not_taken_for_models():
    for data in (b"", b"ORTM", corpus.CASES["gemm"].onnx_path.read_bytes()):
        assert not is_ort(data)
        with pytest.raises(InvalidProtobuf, match="not an ORT model"):
            read_model(data)


@pytest.mark.parametrize(
    "case", ["qdq_conv", "qdq_drop", "qdq_variadic", "dq_matmul_int4", "subgraph_records", "sparse_initializer"]
)
def test_damage_raises_only_our_errors(case):
    original, generator = corpus.CASES[case].file("runtime").path.read_bytes(), random.Random(case)
    refused = 0
    for _ in range(300):
        data = bytearray(original)
        for _ in range(3):
            data[generator.randrange(len(data))] = generator.choice([0, 1, 2, 255, generator.randrange(256)])
        try:
            replay(read_model(data[: generator.randrange(len(data) * 10)]).graph)
        except OrtletError:
            refused += 1
    assert 0 < refused < 300
