"""The rewiring that every action relies on, with a pattern deeper than onnxruntime's."""

import numpy as np
import pytest
from tests.optimize.sketch import Sketch, operators

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.graph.ir import Node, Selection, Value
from ortlet.optimize.pattern import Mismatch
from ortlet.optimize.rewrite import Replacement, new_constant


@pytest.fixture
def chain():
    """The sketch, and a selection of its nodes: Abs, Neg, Exp and the target, Log."""
    sketch = Sketch()
    nodes = [sketch.node("Abs", sketch.input())]
    for op in ("Neg", "Exp", "Log"):
        nodes.append(sketch.node(op, nodes[-1]))
    sketch.output(nodes[-1])
    return sketch, Selection(nodes[-1], tuple(nodes[:-1]))


def abs_times_minus_one(selection, shared):
    inner, minus_one = Value("inner"), new_constant(Tensor.from_values(FLOAT, (), [-1]))
    return Replacement(
        Node("Abs", selection.inputs[0].inputs, [inner], version=13),
        Node("Mul", [inner, minus_one], selection.target.outputs, version=14),
        shared=shared,
    )


@pytest.mark.parametrize(("read_elsewhere", "left"), [(None, []), (0, ["Abs"]), (1, ["Abs", "Neg"])])
def test_shared_nodes_stay_exactly_while_they_are_needed(chain, read_elsewhere, left):
    sketch, selection = chain
    if read_elsewhere is not None:
        sketch.output(selection.inputs[read_elsewhere])
    replacement = abs_times_minus_one(selection, shared=selection.inputs[:2])
    replacement.check(selection)
    replacement.commit(selection, sketch.graph)
    assert [node.op for node in sketch.graph.sorted_nodes()] == ["Abs", "Mul", *left]
    assert [np.asarray(value.tensor) for value in sketch.graph.initializers] == [-1]


def test_a_node_that_stays_cannot_read_one_that_goes(chain):
    sketch, selection = chain
    with pytest.raises(Mismatch, match="'Abs0' is needed elsewhere"):
        abs_times_minus_one(selection, shared=selection.inputs[1:2]).check(selection)
    assert operators(sketch.graph).total() == 4


def test_a_replacement_cannot_read_a_value_that_it_removes(chain):
    _, selection = chain
    with pytest.raises(Mismatch, match="'Abs0' is needed elsewhere"):
        Replacement(Node("Neg", selection.inputs[0].outputs, selection.target.outputs, version=13)).check(selection)
