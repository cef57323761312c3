import subprocess
import sys

import numpy as np
import pytest
from tests import corpus
from tests.optimize.sketch import Sketch, operators

from ortlet._core import Tensor
from ortlet.base.dtype import DType
from ortlet.errors import InvalidGraph
from ortlet.format.reader import read_model
from ortlet.graph.ir import Record, Selection
from ortlet.optimize import actions
from ortlet.optimize.prune import remove_unused_initializers
from ortlet.optimize.replay import replay

QDQ, CONV = "QDQSelectorActionTransformer", "ConvActivationFusion"

# In the other cases, onnxruntime's Fixed style has fusions that it never saves.
FULLY_SAVED = [
    *("conv_bn_act", "subgraph_records", "dq_matmul_int4", "dq_matmul_int8", "matmul_nbits_bias"),
    *("qdq_conv", "qdq_drop", "qdq_elementwise", "qdq_matmul", "qdq_per_channel_arm", "qdq_variadic"),
]


def read(case, stem="runtime"):
    return read_model(corpus.CASES[case].file(stem).path.read_bytes()).graph


def conv_relu():
    sketch = Sketch()
    conv = sketch.node("Conv", sketch.input(), np.ones((1, 1, 1, 1), np.float32))
    relu = sketch.node("Relu", conv)
    sketch.output(relu)
    sketch.graph.records.append(Record(CONV, "ConvAct", Selection(conv, outputs=(relu,))))
    return sketch, conv, relu


def computation(graph):
    """The operators with their constant operands, leaving out onnxruntime's change to the channels-last layout."""
    return sorted(
        (node.op.removeprefix("Nhwc"), [data_of(value) for value in node.inputs])
        for scope in graph.walk()
        for node in scope.nodes
        if node.op != "Transpose"
    )


def data_of(value):
    return value.tensor.tobytes() if value is not None and isinstance(value.tensor, Tensor) else b""


@pytest.mark.parametrize("file", corpus.files(*FULLY_SAVED, style="runtime"), ids=str)
def test_replay_gives_what_the_fixed_style_has(file):
    graph = read_model(file.path.read_bytes()).graph
    assert replay(graph).replayed
    assert computation(graph) == computation(read(file.case.name, file.path.stem.replace("runtime", "fixed")))
    assert replay(graph) == (0, 0)


def test_quantized_groups_come_before_activations_whatever_the_order_in_the_file():
    graph = read("qdq_conv")
    assert graph.records[0].action == "ConvAct"
    assert replay(graph) == (6, 1)
    assert operators(graph)["QLinearConv"] == 3


def test_an_overlapping_record_stands_in_for_a_disabled_one():
    graph = read("qdq_conv")
    assert replay(graph, disabled={QDQ}) == (1, 6)
    assert operators(graph)["FusedConv"] == 1


def test_a_record_whose_node_was_consumed_is_skipped():
    sketch, _, _ = conv_relu()
    sketch.graph.records *= 2
    assert replay(sketch.graph) == (1, 1)


@pytest.mark.parametrize("names", [("FromTheFuture", "ConvAct"), (CONV, "FromTheFuture")])
def test_a_record_with_an_unknown_name_is_skipped(names):
    sketch, _, _ = conv_relu()
    sketch.graph.records = [Record(*names, sketch.graph.records[0].selection)]
    assert replay(sketch.graph) == (0, 1)
    assert operators(sketch.graph) == {"Conv": 1, "Relu": 1}


def test_a_record_is_skipped_if_the_build_lacks_what_it_produces(monkeypatch):
    monkeypatch.setattr(actions, "is_supported", lambda node: node.op != "QLinearConv")
    graph = read("qdq_conv")
    assert replay(graph) == (4, 3)
    assert operators(graph).keys() >= {"Conv", "FusedConv", "QLinearAdd"}


@pytest.mark.parametrize("use", ["node", "graph output", "subgraph node", "subgraph output"])
def test_a_record_whose_inner_value_is_needed_elsewhere_is_false(use):
    sketch, conv, _ = conv_relu()
    user = Sketch() if use.startswith("subgraph") else sketch
    user.output(user.node("Neg", conv) if use.endswith("node") else conv)
    if user is not sketch:
        sketch.node("If", sketch.input(DType.BOOL), then_branch=user.graph)
    with pytest.raises(InvalidGraph, match=r"'ConvAct' at the Conv node .* inner value 'Conv0' is needed elsewhere"):
        replay(sketch.graph)
    assert conv.graph is sketch.graph


@pytest.mark.parametrize("case", FULLY_SAVED)
def test_a_record_with_any_node_exchanged_is_false(case):
    for graph in read(case).walk():
        for optimizer, action, selection in graph.records:
            stranger = next((node for node in graph.nodes if node not in selection.nodes()), selection.target)
            for member in selection.nodes():
                if member is not stranger:
                    graph.records = [Record(optimizer, action, exchanged(selection, member, stranger))]
                    with pytest.raises(InvalidGraph, match="is false"):
                        replay(graph)


def exchanged(selection, old, new):
    def swap(part):
        return tuple(map(swap, part)) if isinstance(part, tuple) else new if part is old else part

    return Selection(*map(swap, selection))


def test_actions_load_only_for_records_that_need_them():
    script = """
import sys
from ortlet.format.reader import read_model
from ortlet.optimize.replay import replay
for path in sys.argv[1:]:
    replay(read_model(open(path, "rb").read()).graph)
    print([name.rpartition(".")[2] for name in sys.modules if name.startswith("ortlet.optimize.actions.")])
"""
    paths = [corpus.CASES["conv_add"].file(style).path for style in ("fixed", "runtime")]
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True).split() == ["[]", "['conv']"]


def test_outer_initializers_that_replay_orphans_are_removed():
    graph = read("subgraph_records")
    assert remove_unused_initializers(graph) == 0
    assert replay(graph) == (3, 0)
    assert remove_unused_initializers(graph) == 2  # the bounds of a Clip
    assert all(value.is_used for value in graph.initializers)


def test_initializers_stay_if_they_are_inputs_or_outputs_or_read_by_a_subgraph():
    sketch, branch = Sketch(), Sketch()
    overridable, returned, captured, _ = (sketch.constant(np.float32(1)) for _ in range(4))
    sketch.graph.add_input(overridable)
    sketch.output(returned)
    branch.output(captured)
    branch.constant(np.float32(1))
    sketch.node("If", sketch.input(DType.BOOL), then_branch=branch.graph)
    assert remove_unused_initializers(sketch.graph) == 2
    assert list(sketch.graph.initializers) == [overridable, returned, captured]
    assert not branch.graph.initializers
