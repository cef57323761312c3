import signal
import threading

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from tests.format import handmade
from tests.ops.harness import Loaded, assert_same, check_model, floats, make_graph_model, on_onnxruntime

from ortlet import InferenceSession
from ortlet._core import Flag
from ortlet.errors import Fail, InvalidArgument, InvalidGraph

FLOAT, INT64, BOOL, STRING = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL, TensorProto.STRING


def node(op, inputs, outputs, **attributes):
    """Names are separated by spaces, and "-" leaves one out."""
    return helper.make_node(op, [name.strip("-") for name in inputs.split()], outputs.split(), **attributes)


def constant(name, value):
    return node("Constant", "", name, value=numpy_helper.from_array(np.asarray(value)))


def graph(nodes, inputs, outputs):
    """A value is a name, for a float tensor of any shape, or a full description."""

    def described(values):
        return [tensor(value) if isinstance(value, str) else value for value in values]

    stored = [
        numpy_helper.from_array(numpy_helper.to_array(n.attribute[0].t), n.output[0])
        for n in nodes
        if n.op_type == "Constant"
    ]
    return helper.make_graph(
        [n for n in nodes if n.op_type != "Constant"], "body", described(inputs), described(outputs), stored
    )


def tensor(name, dtype=FLOAT, shape=None):
    return helper.make_tensor_value_info(name, dtype, shape)


def sequence(name):
    return helper.make_tensor_sequence_value_info(name, FLOAT, None)


def loop(inputs, outputs, nodes, carried, results, *, tag=""):
    """The body sees the iteration as i. It goes on for ever, unless it makes `go`."""
    if not any(f"go{tag}" in each.output for each in nodes):
        nodes = [*nodes, node("Identity", f"going{tag}", f"go{tag}")]
    header = [tensor(f"i{tag}", INT64, []), tensor(f"going{tag}", BOOL, [])]
    return node("Loop", inputs, outputs, body=graph(nodes, header + carried, [tensor(f"go{tag}", BOOL, []), *results]))


def agree(nodes, feeds, outputs, constants=None, **options):
    return check_model(make_graph_model(nodes, feeds, outputs.split(), constants, **options), feeds)


def converted(nodes, feeds, outputs):
    """The results by way of the converter, which keeps the types that bodies declare, and those of onnxruntime."""
    model = make_graph_model(nodes, feeds, outputs.split())
    return InferenceSession(model.SerializeToString()).run(None, feeds), on_onnxruntime(model, feeds)


def load(nodes, feeds, outputs, constants=None, **options):
    return Loaded(make_graph_model(nodes, feeds, outputs.split(), constants, **options))


def counts(n, **feeds):
    return {"n": np.array(n)} | feeds


def misses(nodes, feeds, outputs, constants=None):
    return agree(nodes, feeds, outputs, constants).executor.plan_misses


DOUBLING = [node("Add", "a a", "b"), node("Neg", "a", "c")]


@pytest.mark.parametrize("n", [-1, 0, 1, 2, 7])
@pytest.mark.parametrize("start", [True, False])
def test_trip_count_and_condition(n, start):
    nodes = [loop("n start x", "y ys", DOUBLING, ["a"], ["b", tensor("c", shape=[2, 3])])]
    assert_same(*converted(nodes, counts(n, start=np.array(start), x=floats(2, 3)), "y ys"))


def test_a_condition_that_is_computed():
    body = [*DOUBLING, constant("limit", np.float32(100)), node("Less", "b limit", "go")]
    nodes = [loop("- start x", "y ys", body, ["a"], ["b", "c"])]
    agree(nodes, {"start": np.array(True), "x": np.array(1.5, np.float32)}, "y ys")


def test_number_and_condition_declared_as_vectors():
    body = graph(
        [node("Identity", "going", "go"), node("Identity", "i", "j")],
        [tensor("i", INT64, [1]), tensor("going", BOOL, [1])],
        [tensor("go", BOOL, [1]), tensor("j", INT64)],
    )
    assert_same(*converted([node("Loop", "n start", "js", body=body)], counts([3], start=np.array([True])), "js"))


def test_carried_values_change_places_at_once():
    body = [node("Identity", "b", "a2"), node("Sub", "a b", "b2")]
    agree([loop("n - x w", "p q", body, ["a", "b"], ["a2", "b2"])], counts(5, x=floats(3), w=floats(3, seed=1)), "p q")


def test_a_body_that_returns_its_inputs_and_outer_values():
    feeds = counts(3, x=floats(2), w=floats(2, seed=1))
    x, w = feeds["x"], feeds["w"]
    loaded = load([loop("n - x w", "p q r s", [], ["a", "b"], ["b", "a", "a", "w"])], feeds, "p q r s")
    assert_same(loaded.run(feeds), [w, x, np.stack([x, w, x]), np.stack([w, w, w])])


def test_a_carried_value_that_grows():
    agree([loop("n - x", "y", [node("Concat", "a x", "b", axis=0)], ["a"], ["b"])], counts(6, x=floats(2)), "y")


def test_strings_are_carried_and_scanned():
    body = [constant("dot", np.array(["."], object)), node("StringConcat", "a dot", "b"), node("Identity", "dot", "c")]
    nodes = [loop("n - x", "y ys", body, [tensor("a", STRING)], [tensor("b", STRING), tensor("c", STRING)])]
    feeds = counts(40, x=np.array(["é", "b"], object))
    assert misses(nodes, feeds, "y ys") <= 8


def test_outer_values_at_any_depth():
    branches = {
        "then_branch": graph([node("Add", "a2 scaled", "t")], [], ["t"]),
        "else_branch": graph([node("Mul", "b w", "e")], [], ["e"]),
    }
    inner = [node("Less", "i2 i", "below"), node("If", "below", "b2", **branches), node("Neg", "b2", "c2")]
    outer = [node("Tanh", "a", "b"), loop("n - b", "c cs", inner, ["a2"], ["b2", "c2"], tag="2")]
    nodes = [
        node("Add", "x x", "scaled"),
        loop("n - x", "y ys", outer, ["a"], ["c", "cs"]),
        node("Add", "y scaled", "z"),
    ]
    agree(nodes, counts(4, x=floats(3)), "z ys", {"w": floats(3, seed=2)})


def test_one_plan_serves_every_iteration():
    body = [
        node("Gather", "x counter", "row"),
        node("Gather", "x i", "same"),
        node("MatMul", "state weights", "product"),
        node("Sum", "product row same", "total"),
        node("Tanh", "total", "state2"),
        constant("one", 1),
        node("Add", "counter one", "counter2"),
        node("Identity", "weights", "weights2"),
        node("Neg", "state2", "out"),
    ]
    carried = ["state", tensor("counter", INT64), "weights"]
    nodes = [loop("n - h zero w", "y k v ys", body, carried, ["state2", tensor("counter2", INT64), "weights2", "out"])]
    constants = {"h": floats(1, 40), "zero": np.array(0), "w": floats(40, 40) / 9}
    loaded = agree(nodes, counts(3, x=floats(200, 40)), "y k ys", constants)
    planned = loaded.executor.plan_misses
    loaded.run(counts(200, x=floats(200, 40)))
    assert planned <= 6
    assert loaded.executor.plan_misses == planned + 1  # the end, where the scan output has another shape
    assert loaded.executor.prepacked == 1


def test_a_sequence_is_built_with_one_plan():
    body = [
        node("SequenceAt", "rows i", "row"),
        node("Neg", "row", "negated"),
        node("SequenceInsert", "a negated", "b"),
    ]
    nodes = [
        node("SplitToSequence", "x", "rows"),
        node("SequenceEmpty", "", "none"),
        loop("n - none", "all", body, [sequence("a")], [sequence("b")]),
        node("ConcatFromSequence", "all", "y", axis=0),
    ]
    assert misses(nodes, counts(3, x=floats(3, 2)), "all y") == misses(nodes, counts(90, x=floats(90, 2)), "all y")


@pytest.mark.parametrize("n", [0, 1, 4])
def test_every_operator_on_a_carried_sequence(n):
    inner = [node("SequenceInsert", "a2 last", "b2")]
    body = [
        constant("zero", 0),
        constant("back", -1),
        node("SequenceAt", "a back", "last"),
        node("Neg", "last", "negated"),
        node("SequenceInsert", "a negated", "longer"),
        node("SequenceInsert", "a x", "other"),  # must not see what `longer` added
        node("SequenceErase", "longer", "shorter"),
        node("SequenceInsert", "shorter negated zero", "front"),
        node("SequenceErase", "front i", "thinned"),
        loop("i - thinned", "b", inner, [sequence("a2")], [sequence("b2")], tag="2"),
        node("SequenceLength", "b", "length"),
        node("ConcatFromSequence", "other", "joined", axis=0),
        node("ConcatFromSequence", "longer", "joined2", axis=0),
        node("Sub", "joined joined2", "difference"),
        node("ReduceSum", "difference", "total"),
    ]
    results = [sequence("b"), tensor("length", INT64, []), tensor("total", shape=[1])]
    nodes = [
        node("SequenceConstruct", "x w", "first"),
        loop("n - first", "y lengths totals", body, [sequence("a")], results),
    ]
    assert_same(*converted(nodes, counts(n, x=floats(2), w=floats(2, seed=1)), "y lengths totals"))


def endless():
    nodes = [loop("- true zero", "y", [node("Add", "a one", "b")], ["a"], ["b"])]
    return load(nodes, {}, "y", {"true": np.array(True), "zero": np.float32(0), "one": np.float32(1)})


def test_an_endless_loop_of_constants_can_be_terminated():
    loaded, flag = endless(), Flag()
    threading.Timer(0.05, setattr, (flag, "value", True)).start()
    with pytest.raises(Fail, match="terminated"):
        loaded.run({}, terminate=flag)
    assert loaded.executor.plan_misses <= 4


def test_an_endless_loop_stops_on_ctrl_c():
    loaded, before = endless(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt, match=r"^$"):
            threading.Timer(0.05, signal.raise_signal, (signal.SIGINT,)).start()
            loaded.run({})
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_scan_output_must_keep_its_shape():
    nodes = [loop("n - x", "y ys", [node("Concat", "a a", "b", axis=0)], ["a"], ["b", "a"])]
    feeds = counts(2, x=floats(2))
    with pytest.raises(
        InvalidArgument, match=r"Loop.*'a' changes from Tensor\(float, \[2\]\) to Tensor\(float, \[4\]\)"
    ):
        load(nodes, feeds, "ys").run(feeds)


def test_a_trip_count_is_one_number():
    feeds = counts([1, 2], x=floats(2))
    with pytest.raises(InvalidArgument, match="trip count must be a single value"):
        load([loop("n - x", "y", DOUBLING, ["a"], ["b"])], feeds, "y").run(feeds)


def test_a_body_must_fit_its_loop():
    with pytest.raises(InvalidGraph, match="needs a body with 4 inputs and 3 outputs"):
        load([loop("n - x x", "y z", DOUBLING, ["a"], ["b"])], counts(1, x=floats(2)), "y")


def scan(inputs, **attributes):
    nodes = [node("Mul", "p q", "product"), node("Add", "state product", "next"), node("Neg", "next", "out")]
    body = graph(
        nodes,
        ["state", "p", "q"],
        [tensor("next", shape=[2, 3]), tensor("out", shape=[2, 3]), tensor("product", shape=[2, 3])],
    )
    return [node("Scan", inputs, "y outs products", body=body, num_scan_inputs=2, **attributes)]


@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((5, 2, 3), {}),
        ((5, 2, 3), {"scan_input_directions": [1, 0], "scan_output_directions": [0, 1]}),
        ((2, 5, 3), {"scan_input_axes": [0, 1], "scan_output_axes": [2, 1]}),
        ((2, 3, 5), {"scan_input_axes": [-3, -1], "scan_output_axes": [-1, 0], "scan_input_directions": [0, 1]}),
    ],
)
def test_scan(shape, attributes):
    agree(
        scan("h a b", **attributes),
        {"h": floats(2, 3), "a": floats(5, 2, 3), "b": floats(*shape, seed=1)},
        "y outs products",
    )


def test_scan_plans_its_body_once():
    short, long = ({"h": floats(2, 3), "a": floats(n, 2, 3)} for n in (3, 100))
    assert misses(scan("h a a"), short, "y outs") == misses(scan("h a a"), long, "y outs")


def test_scan_of_nothing():
    feeds = {"h": floats(2, 3), "a": floats(0, 2, 3)}
    model = make_graph_model(scan("h a a", scan_output_axes=[1, 0]), feeds, ["y", "outs"])
    assert_same(InferenceSession(model.SerializeToString()).run(None, feeds), [feeds["h"], floats(2, 0, 3)])


@pytest.mark.parametrize("lengths", ["-", "lengths"])
@pytest.mark.parametrize("directions", [[0, 0], [1, 0]])
def test_batched_scan_of_opset_8(lengths, directions):
    feeds = {
        "lengths": np.array([4, 1, 3]),
        "h": floats(3, 2, 3),
        "a": floats(3, 4, 2, 3),
        "b": floats(3, 4, 2, 3, seed=1),
    }
    agree(scan(f"{lengths} h a b", directions=directions), feeds, "y outs products", opset=8)


def test_scan_inputs_must_be_equally_long():
    feeds = {"h": floats(2, 3), "a": floats(4, 2, 3), "b": floats(5, 2, 3)}
    with pytest.raises(InvalidArgument, match=r"lengths are \[4, 5\]"):
        load(scan("h a b"), feeds, "y").run(feeds)


def test_scan_needs_an_axis_for_each_input():
    with pytest.raises(InvalidGraph, match="needs 2 scan_input_axes, but has \\(0,\\)"):
        load(scan("h h h", scan_input_axes=[0]), {"h": floats(2, 3)}, "y")


@pytest.mark.parametrize("condition", [True, False])
def test_if(condition):
    branches = {
        name: graph([node(op, "x", "t")], [], ["t"]) for name, op in (("then_branch", "Neg"), ("else_branch", "Abs"))
    }
    agree([node("If", "c", "y", **branches)], {"c": np.array(condition), "x": floats(4)}, "y")


def test_an_attribute_of_the_wrong_kind_is_blamed_on_its_node():
    node = handmade.node("Scan", ["x"], ["y"], handmade.attribute("num_scan_inputs", "STRING", "1"))
    with pytest.raises(InvalidGraph, match=r"the Scan node that makes 'y' needs .* num_scan_inputs"):
        InferenceSession(handmade.file(handmade.graph([node], outputs=["y"])))
