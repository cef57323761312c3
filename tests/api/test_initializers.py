"""`add_initializer` on a converted file gives the answer of a source with that value, or says how to convert."""

import numpy as np
import onnx
import pytest
from tests import corpus
from tests.full.models import assert_same, floats, generated_feeds, model, onnxruntime_session, ops
from tests.full.selectors.groups import GROUPS
from tests.full.selectors.patterns import PATTERNS
from tests.optimize import first_release

import ortlet
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.format import provenance
from ortlet.format.reader import read_model
from ortlet_full import convert_to_bytes
from ortlet_full.ort_writer import write_model

f32 = np.float32
X = {"x": f32([1, 1])}
BRANCHES = "If<then_branch=t() => (p) {{ p = Mul(x, {}) }}, else_branch=e() => (q) {{ q = Add(x, {}) }}>"


def session(data, entries=(), **initializers):
    options = ortlet.SessionOptions()
    for key in entries:
        options.add_session_config_entry(key, "1")
    for name, array in initializers.items():
        options.add_initializer(name, ortlet.OrtValue.ortvalue_from_numpy(np.asarray(array)))
    return ortlet.InferenceSession(data, options)


def with_value(proto, name, array):
    changed = onnx.ModelProto.FromString(proto.SerializeToString())
    next(entry for entry in changed.graph.initializer if entry.name == name).CopyFrom(
        onnx.numpy_helper.from_array(array, name)
    )
    return changed


def small(body, **others):
    return model(f"(float[2] x) => (y) {{ {body} }}", a=f32([1, 2]), b=f32([1, 2]), **others)


MODELS = {
    "merged and folded": first_release.WEIGHTS,
    "merged nodes": small("p = Mul(x, a) q = Mul(x, b) y = Sub(p, q)"),
    "merged with a folded one": small("n = Neg(w) p = Mul(x, a) y = Add(p, n)", w=f32([-1, -2])),
    "neutral": small("p = Mul(x, one) y = Add(p, a)", one=f32(1)),
    "returned": small("y = Identity(a)"),
    "in branches": small(f"s = ReduceSum<keepdims=0>(x) c = Cast<to=9>(s) y = {BRANCHES.format('b', 'a')}(c)"),
    "a shape": small("t = Tile(x, twice) s = Shape(t) y = Cast<to=1>(s)", twice=[2]),
    "batch normalization": model(
        "(float[1,1,2,2] x) => (y) { c = Conv(x, w) y = BatchNormalization(c, s, b, m, v) }",
        w=floats(1, 1, 1, 1),
        s=f32([3]),
        b=f32([0.5]),
        m=f32([0]),
        v=f32([1]),
    ),
    **{name: PATTERNS[name][0] for name in ("gelu", "hard swish", "skip", "integer product")},
    **{name: GROUPS[name][0] for name in ("conv Clip above", "qconv redundant Clip", "Flatten", "int8 Gemm")},
}


@pytest.mark.parametrize("style", ["fixed", "runtime"])
@pytest.mark.parametrize("case", MODELS)
def test_the_answer_is_right_or_the_error_says_how_to_get_it(case, style):
    proto = MODELS[case]
    data, feeds = convert_to_bytes(proto, style), generated_feeds(proto)
    for entry in proto.graph.initializer:
        name, old = entry.name, onnx.numpy_helper.to_array(entry)
        assert_same(session(data, **{name: old}).run(None, feeds), session(data).run(None, feeds))
        new = np.asarray(old * 2 + 1 if old.dtype.kind == "f" else old ^ 1, old.dtype)
        expected = session(convert_to_bytes(with_value(proto, name, new), level="disable")).run(None, feeds)
        replaceable = convert_to_bytes(proto, style, replaceable_initializers=[name])
        assert_same(session(replaceable, **{name: new}).run(None, feeds), expected)
        assert_same(onnxruntime_session(replaceable).run(None, feeds), onnxruntime_session(data).run(None, feeds), 0.06)
        try:
            actual = session(data, **{name: new})
        except InvalidArgument as error:
            assert f"`ortlet convert --replaceable={name}`" in str(error)
        else:
            assert_same(actual.run(None, feeds), expected)


def test_equal_constants_are_stored_once_and_replaced_apart():
    data = convert_to_bytes(small("p = Mul(x, a) i = Identity(b) y = Add(p, i)"))
    assert len(read_model(data).graph.initializers) == 1
    assert session(data, a=f32([10, 20])).run(None, X)[0].tolist() == [11, 22]
    assert session(data, b=f32([10, 30])).run(None, X)[0].tolist() == [11, 32]
    assert session(data).get_modelmeta().custom_metadata_map == {}
    assert onnxruntime_session(data).get_modelmeta().custom_metadata_map == {}


@pytest.mark.parametrize("condition", [True, False])
def test_every_subgraph_that_has_the_name_gets_the_value(condition):
    branch = "g() => (p) <float[2] k = {{{}}}> {{ p = Mul(x, k) }}"
    text = f"y = If<then_branch={branch.format('1, 2')}, else_branch={branch.format('3, 4')}>(c)"
    data = convert_to_bytes(model(f"(float[2] x, bool c) => (y) {{ {text} }}"))
    assert session(data, k=f32([5, 6])).run(None, X | {"c": np.array(condition)})[0].tolist() == [5, 6]


def test_a_record_that_the_new_value_outdates_is_skipped():
    data = convert_to_bytes(PATTERNS["gelu"][0], "runtime")
    assert [session(data, half=f32(n)).stats().replayed for n in (0.5, 0.7)] == [1, 0]


def test_the_rest_of_a_model_is_still_optimized():
    data = convert_to_bytes(small("m = Neg(a) n = Neg(b) p = Mul(x, m) y = Add(p, n)"), replaceable_initializers="a")
    assert ops(read_model(data).graph) == "Add Mul Neg"
    assert [entry.name for entry in session(data).get_overridable_initializers()] == []
    with pytest.raises(InvalidArgument, match="'c' is to stay replaceable, but the model has no initializer"):
        convert_to_bytes(small("y = Add(a, b)"), replaceable_initializers=["c"])


@pytest.mark.parametrize("name", ["a", "b", "w"])
def test_a_file_that_does_not_say_is_refused(name):
    with pytest.raises(InvalidArgument, match=f"does not say what conversion made.*--replaceable={name}"):
        session(first_release.read("weights"), **{name: f32([10, 20])})


def test_a_file_that_does_not_say_takes_an_equal_value_or_the_callers_word():
    assert session(first_release.read("weights"), w=f32([3, 4])).run(None, X)[0].tolist() == [3, 12]
    unoptimized = session(first_release.read("weights.disable"), ["session.model_is_unoptimized"], w=f32([1, 1]))
    assert unoptimized.run(None, X)[0].tolist() == [1, 3]


def test_a_file_of_onnxruntimes_does_not_say():
    data = corpus.CASES["conv_bn_act"].file("fixed").path.read_bytes()
    weights = next(iter(read_model(data).graph.initializers))
    with pytest.raises(InvalidArgument, match="does not say what conversion made"):
        session(data, **{weights.name: np.asarray(weights.tensor) + 1})


@pytest.mark.parametrize(
    "said", [provenance.encode([(1, 7, 0)]), provenance.encode([(1, 0, 0)]), provenance.encode([]) + b"?"]
)
def test_a_damaged_list_is_refused(said):
    damaged = read_model(convert_to_bytes(small("y = Add(x, a)")))
    damaged.provenance = said
    with pytest.raises(InvalidGraph, match="the file is damaged"):
        session(bytes(write_model(damaged)), a=f32([0, 0]))
