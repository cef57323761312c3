"""Models whose inputs and outputs are optional, against onnxruntime on the ONNX source."""

import pickle

import numpy as np
import pytest
from onnx import OptionalProto, numpy_helper
from tests.full.models import floats, model, onnxruntime_session

from ortlet import InferenceSession
from ortlet.cli import main
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet_full import convert_to_bytes

X = floats(2)
BIASED = """(float[2] x, optional(float[2]) bias) => (float[2] y) { has = OptionalHasElement(bias)
    y = If<then_branch=a() => (float[2] sum) { b = OptionalGetElement(bias) sum = Add(x, b) },
           else_branch=b() => (float[2] same) { same = Identity(x) }>(has) }"""
HANDED_ON = "(optional({0}) x) => (optional({0}) y) {{ y = Identity(x) }}"
BRANCHES = """If<then_branch=a() => (optional(float[2]) some) { negated = Neg(x) some = Optional(negated) },
                 else_branch=b() => (optional(float[2]) none) { none = Optional<type=float[2]>() }>"""
CHOSEN = f"(float[2] x, bool c) => (optional(float[2]) y, bool has) {{ y = {BRANCHES}(c) has = OptionalHasElement(y) }}"
CARRIED = f"""(float[2] x, int64 n) => (optional(float[2]) y, bool[N] had) {{ first = Optional(x)
    y, had = Loop<body=c(int64 i, bool go, optional(float[2]) old) => (bool on, optional(float[2]) new, bool has) {{
        on = Identity(go) has = OptionalHasElement(old) lacks = Not(has) new = {BRANCHES}(lacks) }}>(n, "", first) }}"""
TWO_EMPTIES = """() => (optional(float[2]) a, optional(int64[2]) b) {
    f = Optional<type=float[2]>() i = Optional<type=int64[2]>() a = Identity(f) b = Identity(i) }"""

CASES = [
    (BIASED, [{"x": X, "bias": X}, {"x": X, "bias": None}, {"x": X}, {"x": X, "bias": -X}]),
    (HANDED_ON.format("float[N]"), [{"x": None}, {"x": X}, {"x": X[:0]}]),
    (HANDED_ON.format("float16[2]"), [{"x": None}, {"x": X.astype(np.float16)}]),
    (HANDED_ON.format("seq(float[N])"), [{"x": [X, X[:1]]}, {"x": None}, {"x": []}]),
    ("(optional(float16[2]) x) => (bool y) { y = OptionalHasElement(x) }", [{}, {"x": X.astype(np.float16)}]),
    (CHOSEN, [{"x": X, "c": np.array(c)} for c in (True, False, True)]),
    (CARRIED, [{"x": X, "n": np.array(n)} for n in (1, 2, 3)]),
    (TWO_EMPTIES, [{}]),
]


def interface(session):
    return [(entry.name, entry.type) for entry in (*session.get_inputs(), *session.get_outputs())]


@pytest.mark.parametrize("level", ["disable", "all"])
@pytest.mark.parametrize(("text", "calls"), CASES, ids=range(len(CASES)))
def test_as_in_onnxruntime(text, calls, level):
    ours, theirs = InferenceSession(convert_to_bytes(model(text), level=level)), onnxruntime_session(model(text))
    assert interface(ours) == interface(theirs)
    assert [entry.shape for entry in ours.get_inputs()] == [entry.shape for entry in theirs.get_inputs()]
    for feeds in calls:
        np.testing.assert_equal(ours.run(None, feeds), theirs.run(None, feeds))


def test_an_empty_sequence_is_not_an_empty_optional():
    session = InferenceSession(convert_to_bytes(model(HANDED_ON.format("seq(float[N])"))))
    assert [session.run(None, feeds) for feeds in ({"x": []}, {"x": None}, {})] == [[[]], [None], [None]]


def test_ort_values_bindings_and_pickles():
    session = pickle.loads(pickle.dumps(InferenceSession(convert_to_bytes(model(HANDED_ON.format("float[2]"))))))
    (empty,), (full,) = (session.run_with_ort_values(None, {"x": x}) for x in (None, X))
    assert (empty.has_value(), empty.is_tensor(), empty.tolist()) == (False, False, None)
    assert (full.has_value(), full.is_tensor(), full.tolist()) == (True, True, X.tolist())
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", empty)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu() == [None]


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"x": None}, "the optional is empty"),
        ({"x": floats(3)}, r"has shape \[3\], but the model needs \[2\]"),
        ({"x": X.astype(np.float64)}, r"expected tensor\(float\), got tensor\(double\)"),
        ({"other": None}, "no input 'other'"),
    ],
)
def test_bad_feeds(feeds, message):
    session = InferenceSession(convert_to_bytes(model("(optional(float[2]) x) => (y) { y = OptionalGetElement(x) }")))
    with pytest.raises(InvalidArgument, match=message):
        session.run(None, feeds)


def test_a_loop_must_declare_that_it_carries_an_optional():
    with pytest.raises(InvalidGraph, match="declare 'old' as optional"):
        convert_to_bytes(model(CARRIED.replace("optional(float[2]) old", "old")))


def test_onnxruntime_opens_the_file_and_needs_every_input():
    session = onnxruntime_session(convert_to_bytes(model(BIASED)))
    np.testing.assert_array_equal(session.run(None, {"x": X, "bias": X})[0], 2 * X)


@pytest.mark.parametrize(("given", "expected", "status"), [(X, X, 0), (None, None, 0), (X, None, 1), (None, X, 1)])
def test_data_sets_in_the_layout_of_onnx(tmp_path, given, expected, status):
    (tmp_path / "model.onnx").write_bytes(model(HANDED_ON.format("float[2]")).SerializeToString())
    (folder := tmp_path / "test_data_set_0").mkdir()
    for name, value in {"input_0": given, "output_0": expected}.items():
        message = numpy_helper.from_optional(value, name, OptionalProto.TENSOR)
        (folder / f"{name}.pb").write_bytes(message.SerializeToString())
    assert main(["test", str(tmp_path)]) == status


def test_the_commands(tmp_path, capsys):
    (tmp_path / "m.onnx").write_bytes(model(HANDED_ON.format("float[2]")).SerializeToString())
    converted = str(tmp_path / "m.ort")
    for command, words in (
        (["convert", str(tmp_path / "m.onnx")], "largest difference"),
        (["inspect", converted], "optional(tensor(float))"),
        (["run", converted], "None"),
        (["run", converted, "-i", "x=[3, 4]"], "3 4"),
    ):
        assert not main(command)
        assert words in capsys.readouterr().out
