import numpy as np
import pytest
from tests.full.models import converted, floats, model, onnxruntime_session, ops

from ortlet import InferenceSession
from ortlet.errors import InvalidArgument, InvalidGraph, Unsupported
from ortlet.format.reader import read_model
from ortlet_full import convert_to_bytes

FUNCTIONS = """
    <domain: "local", opset_import: ["": 18]>
    Leak <slope: float = 0.5> (x, low) => (y) { t = LeakyRelu<alpha: float = @slope>(x) y = Clip(t, low) }
    <domain: "local", opset_import: ["": 18, "local": 1]>
    Twice <slope> (x) => (y) { t = local.Leak<slope: float = @slope>(x) y = local.Leak(t) }
    <domain: "local", opset_import: ["": 18, "local": 1]>
    Forever (x) => (y) { y = local.Forever(x) }
"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x, ghost)", "'ghost' is read"),
        ("y = Neg(x) y = Abs(x)", "'y' is defined twice"),
        ("a = Neg(y) y = Abs(a)", "cycle"),
        ("i = Cast<to=7>(x) y = Add(x, i)", "Add node that makes 'y' is invalid"),
        ("y = Neg<speed=2>(x)", "Neg node.*speed"),
        ("y = Cast<to=7>(x)", r"'y' is declared as tensor\(float\), but is tensor\(int64\)"),
        ("y = local.Forever(x)", "call itself"),
    ],
)
def test_an_invalid_graph(body, message):
    with pytest.raises(InvalidGraph, match=message):
        convert_to_bytes(model(f"(float[2] x) => (float[2] y) {{ {body} }} {FUNCTIONS}"))


def test_shapes_that_only_onnxs_rules_refuse():
    source = model("(float[1, 16] x) => (y) { y = STFT(x, four, , eight) }", four=4, eight=8)
    with pytest.warns(UserWarning, match="STFT node.*checked when it runs"):
        session = InferenceSession(convert_to_bytes(source))
    x = floats(1, 16)
    spectra = np.fft.rfft([x[:, start : start + 8] for start in (0, 4, 8)]).transpose(1, 0, 2)
    np.testing.assert_allclose(session.run(None, {"x": x})[0] @ [1, 1j], spectra, atol=1e-5)


def test_shapes_that_the_operator_refuses_too():
    with pytest.warns(UserWarning, match="Add node"):
        session = InferenceSession(convert_to_bytes(model("(float[2] a, float[3] b) => (y) { y = Add(a, b) }")))
    with pytest.raises(InvalidArgument, match="Add node"):
        session.run(None, {"a": floats(2), "b": floats(3)})


def test_a_node_for_which_onnx_can_make_no_body():
    source = model("(uint8[2, 3] x) => (uint8[] y) { y = Pack<bits=4, group_size=2>(x) }")
    source.opset_import[0].version = 29
    with pytest.raises(InvalidGraph, match=r"Pack node .* is invalid"):
        convert_to_bytes(source)


def test_all_missing_operators_are_listed():
    text = """(float[2] x, bool c) => (float[2] y) { a = local.First(x) b = Relu(a)
        y = If<then_branch=t() => (t) { t = Second(b) }, else_branch=e() => (e) { e = Neg(b) }>(c) }"""
    with pytest.raises(Unsupported, match=r"Second.*local\.First"):
        convert_to_bytes(model(text))


def test_nodes_may_come_in_any_order():
    text = """(float[2] x, bool c) => (y) {
        y = If<then_branch=t() => (t) { t = Abs(b) }, else_branch=e() => (e) { e = Neg(x) }>(c)
        b = Exp(a) a = Neg(x) }"""
    assert ops(converted(model(text), {"c": np.array(True)})) == "Abs Exp If Neg Neg"


def test_local_functions_are_inlined_with_their_attributes_and_defaults():
    proto = model(f"(float[2] x) => (y) {{ t = Neg(x) y = local.Twice<slope=0.25>(t) }} {FUNCTIONS}")
    (y,) = InferenceSession(convert_to_bytes(proto)).run(None, {"x": np.float32([8, -3])})
    assert y.tolist() == [-1, 3]


@pytest.mark.parametrize("node", ["Softsign(x)", "LogSoftmax<axis=0>(x)", "LayerNormalization(x, w)"])
@pytest.mark.usefixtures("every_kernel")
def test_an_operator_is_inlined_unless_there_is_a_kernel(monkeypatch, node):
    proto, op = model(f"(float[2,3] x) => (y) {{ y = {node} }}", w=floats(3)), node.replace("<", "(").split("(")[0]
    assert ops(converted(proto)) == op
    monkeypatch.setattr("ortlet_full.onnx_io.importer.is_supported", lambda node: node.op != op)
    assert op not in ops(converted(proto)).split()


def test_an_opset_from_the_future_is_refused():
    with pytest.raises(Unsupported, match="opset 999"):
        convert_to_bytes(model("(float[2] x) => (y) { y = Neg(x) }", opset=999))


def test_old_models_list_their_constants_as_inputs():
    proto = model("(float[2] x, float[2] w) => (y) { y = Add(x, w) }", opset=8, ir_version=3, w=floats(2))
    assert [value.name for value in read_model(convert_to_bytes(proto)).graph.inputs] == ["x"]


def test_optionals_that_conversion_can_resolve():
    text = """(float[2] x) => (y, has, has_not) { some = Optional(x) none = Optional<type=float[2]>()
        has = OptionalHasElement(some) has_not = OptionalHasElement(none)
        got = OptionalGetElement(some) y = Neg(got) }"""
    assert ops(converted(model(text))) == "Neg"


@pytest.mark.usefixtures("every_kernel")
def test_a_loop_state_may_change_its_shape():
    text = """(float[1] x) => (y, sizes) {
        y, sizes = Loop<body=b(int64 i, bool go, float[N] s) => (bool on, float[M] t, size) {
            on = Identity(go) t = Concat<axis=0>(s, x) size = Shape(s) }>(three, yes, x) }"""
    assert "Shape" in ops(converted(model(text, three=3, yes=True)))


def test_declared_shapes_are_kept_and_completed():
    proto = model("(float[batch,?,3] x) => (float[rows,?,?] y) { y = Neg(x) }")
    session = onnxruntime_session(convert_to_bytes(proto))
    assert (session.get_inputs()[0].shape, session.get_outputs()[0].shape) == (["batch", None, 3], ["rows", None, 3])


def test_pinned_shapes():
    proto = model("(float[N,3] x) => (float[N,3] y, s) { y = Neg(x) s = Shape(x) }")
    graph = read_model(convert_to_bytes(proto, input_shapes={"x": [5, 3]})).graph
    assert (ops(graph), graph.inputs[0].type.shape, graph.outputs[0].type.shape) == ("Neg", (5, 3), (5, 3))
    for shapes in ({"x": [5, 4]}, {"x": [5]}, {"x": [-1, 3]}, {"z": [5, 3]}):
        with pytest.raises(InvalidArgument, match=r"cannot be pinned|inputs are \['x'\]"):
            convert_to_bytes(proto, input_shapes=shapes)


def test_two_initializers_of_one_name_must_be_equal():
    proto = model("(float[3] x) => (y) { y = Add(x, b) }", b=np.float32([1, 2, 3]))
    proto.graph.initializer.append(proto.graph.initializer[0])
    assert InferenceSession(convert_to_bytes(proto)).run(None, {"x": np.ones(3, np.float32)})[0].tolist() == [2, 3, 4]
    proto.graph.initializer[1].raw_data = bytes(12)
    with pytest.raises(InvalidGraph, match="two different initializers named 'b'"):
        convert_to_bytes(proto)
