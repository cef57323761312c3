"""Whatever turns one byte into another becomes a table, which gives what its instructions would."""

import numpy as np
import pytest
from onnx import helper
from tests.ops.harness import Loaded, make_graph_model
from tests.ops.quantized import BYTES, MICROSOFT, assert_identical, integers

pytestmark = pytest.mark.parametrize("dtype", BYTES)

SOURCE = helper.make_node("QLinearAdd", ["a", "s", "z", "b", "s", "z", "s", "z"], ["x"], **MICROSOFT)
FLOATS = helper.make_node("DequantizeLinear", ["x", "s", "z"], ["floats"])
ROUNDED = helper.make_node("QuantizeLinear", ["result", "t", "z"], ["y"])
SILU = [
    helper.make_node("QLinearSigmoid", ["x", "s", "z", "unit", "z"], ["gate"], **MICROSOFT),
    helper.make_node("QLinearMul", ["x", "s", "z", "gate", "unit", "z", "t", "z"], ["y"], **MICROSOFT),
]


def between_bytes(op, *others):
    return [FLOATS, helper.make_node(op, ["floats", *others], ["result"]), ROUNDED]


def last_instructions(dtype, nodes, outputs=("y",)):
    """Those of the last step, once its result has been held to that of one node at a time, where no table can be."""
    feeds = {"a": integers(dtype, 70, 70), "b": integers(dtype, 70, 70, seed=1)}
    numbers = {"s": np.float32(0.05), "t": np.float32(0.03), "unit": np.float32(1 / 128), "z": dtype(100)}
    numbers["row"] = np.linspace(-1, 1, 70, dtype=np.float32)
    values = feeds | numbers
    for node in [SOURCE, *nodes]:
        inputs = {name: values[name] for name in node.input}
        (values[node.output[0]],) = Loaded(make_graph_model([node], inputs, node.output)).run(inputs)

    profile = []
    results = Loaded(make_graph_model([SOURCE, *nodes], feeds, outputs, numbers)).run(feeds, profile=profile)
    for name, result in zip(outputs, results):
        assert_identical([result], values[name])
    return profile[-1][0].description.partition(": ")[2].split()


@pytest.mark.parametrize("nodes", [SILU, between_bytes("HardSwish"), between_bytes("Tanh"), between_bytes("Sub", "t")])
def test_a_function_of_one_byte_is_one_instruction(dtype, nodes):
    assert last_instructions(dtype, nodes)[-2:] == ["add_bytes", "look_up"]


def test_what_is_wanted_on_the_way_is_still_made(dtype):
    assert last_instructions(dtype, SILU, ["y", "gate"]).count("look_up") == 1
    assert last_instructions(dtype, between_bytes("Tanh"), ["y", "result"])[-3:] == ["dequantize", "tanh", "look_up"]


@pytest.mark.parametrize(
    "nodes",
    [
        between_bytes("Add", "row"),
        [helper.make_node("DequantizeLinear", ["a", "s", "z"], ["other"]), *between_bytes("Mul", "other")],
        [
            helper.make_node("Transpose", ["a"], ["turned"]),
            helper.make_node("QLinearAdd", ["a", "s", "z", "turned", "s", "z", "t", "z"], ["y"], **MICROSOFT),
        ],
    ],
)
def test_there_is_no_table_for_more_than_one_byte(dtype, nodes):
    assert "look_up" not in last_instructions(dtype, nodes)


def plus_other(op, scale="t"):
    return [helper.make_node("DequantizeLinear", ["a", scale, "z"], ["other"]), *between_bytes(op, "other")]


@pytest.mark.parametrize("outputs", [["y"], ["y", "x"], ["y", "other"], ["y", "result"]])
def test_a_sum_of_two_bytes_is_one_instruction(dtype, outputs):
    instructions = last_instructions(dtype, plus_other("Add"), outputs)
    assert instructions[-1] == "add_bytes"
    assert ("add" in instructions) == ("result" in outputs)


@pytest.mark.parametrize("nodes", [plus_other("Sub"), plus_other("Add", "row"), between_bytes("Add", "row")])
def test_nothing_else_is_taken_for_a_sum_of_two_bytes(dtype, nodes):
    assert last_instructions(dtype, nodes)[-1] == f"quantize_{dtype.__name__}"
