"""Strings on their way into a call, through its steps, and out."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto, helper
from tests.ops.harness import Loaded, check, check_model, make_graph_model, make_model, run

import ortlet
from ortlet._core import borrow_tensor
from ortlet.base.dtype import STRING
from ortlet.lowering.patterns.matching import FullMatcher
from ortlet_full import convert_to_bytes

WORDS = np.array([["a", "", "née"], ["\0", "a", "中"]], object)


def session_of(op, inputs, **attributes):
    return ortlet.InferenceSession(convert_to_bytes(make_model(op, inputs, **attributes)[0]))


@pytest.mark.parametrize(
    ("array", "is_borrowed"),
    [
        (WORDS, True),
        (WORDS[:0], True),
        (np.array("one", object), True),
        (WORDS.T, False),
        (np.array([["x", "yz"]]), False),
        (np.array(["a", b"b", 3], object), False),
        (np.array([np.str_("a")], object), False),
    ],
)
def test_every_kind_of_array_gives_its_strings(array, is_borrowed):
    assert (borrow_tensor(array, STRING) is not None) == is_borrowed
    (y,) = session_of("Identity", [WORDS]).run(None, {"x0": array})
    assert y.shape == array.shape
    assert y.ravel().tolist() == [x.decode() if type(x) is bytes else str(x) for x in array.ravel()]


def test_a_result_outlives_the_array_that_was_fed():
    texts = np.array([f"word {i}" for i in range(100)], object).reshape(10, 10)
    (y,) = session_of("Transpose", [texts]).run_with_ort_values(None, {"x0": texts})
    texts[:] = None
    gc.collect()
    assert y.numpy().T.ravel().tolist() == [f"word {i}" for i in range(100)]


@pytest.mark.parametrize("other", [WORDS[::-1], WORDS[0], WORDS[:, :1], np.array("a", object)])
@pytest.mark.parametrize("op", ["Equal", "StringConcat"])
def test_operands_broadcast(op, other):
    check(op, [WORDS, other])


def test_a_string_that_was_computed_is_compared_in_the_same_segment():
    nodes = [
        helper.make_node("Transpose", ["x"], ["turned"]),
        helper.make_node("Equal", ["turned", "wanted"], ["same"]),
        helper.make_node("Not", ["same"], ["y"]),
    ]
    loaded = check_model(make_graph_model(nodes, {"x": WORDS}, ["y"], {"wanted": WORDS[0, :2]}), {"x": WORDS})
    assert loaded.executor.plan_misses == 1


def test_lookups_serve_shapes_that_keep_changing():
    table = {"domain": "ai.onnx.ml", "keys_strings": ["a", "b"], "values_int64s": [7, 8]}
    encoder, matcher = session_of("LabelEncoder", [WORDS], **table), session_of("RegexFullMatch", [WORDS], pattern="b")
    for count in range(12):
        feeds = {"x0": np.array(["a", "?", "b"] * count, object)}
        assert encoder.run(None, feeds)[0].tolist() == [7, -1, 8] * count
        assert matcher.run(None, feeds)[0].tolist() == [False, False, True] * count


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
def test_integers_are_spelled_as_python_does(dtype):
    limits = np.iinfo(dtype)
    numbers = [limits.min, limits.min + 1, 0, 9, 10, 100, limits.max]
    assert run("Cast", [np.array(numbers, dtype)], to=TensorProto.STRING)[0].tolist() == [*map(str, numbers)]


def test_only_new_moves_and_other_scripts_are_matched_in_python(monkeypatch):
    asked, matches = [], FullMatcher.matches
    monkeypatch.setattr(FullMatcher, "matches", lambda self, text: asked.append(text) or matches(self, text))
    texts = np.array(["ab", "abb", "abbbb", "b", "ba", "aé", "aé", "a\udcff", "a\0", "a\0", "", ""], object)
    (y,) = run("RegexFullMatch", [texts], pattern="a.+")
    assert y.tolist() == [True, True, True, False, False, True, True, True, True, True, False, False]
    assert asked == ["ab", "abb", "b", "aé", "aé", "a\udcff", "a\0", ""]


def test_a_pattern_with_more_states_than_the_table_from_several_threads():
    texts = np.array(["a" * length for length in range(400)], object)
    model, feeds = make_model("RegexFullMatch", [texts], pattern="a{300,310}")
    loaded = Loaded(model)
    with ThreadPoolExecutor(3) as pool:
        for (y,) in pool.map(loaded.run, [feeds] * 6):
            assert y.nonzero()[0].tolist() == [*range(300, 311)]


def test_outputs_of_strings_are_the_callers_own():
    nodes = [helper.make_node("Identity", [name], [output]) for name, output in ("xa", "xb", "cd")]
    feeds = {"x": np.array(["p", "q"], object)}
    session = Loaded(make_graph_model(nodes, feeds, ["a", "b", "d"], {"c": np.array(["r"], object)}))
    for _ in range(2):
        results = session.run(feeds)
        for result, expected in zip(results, (["p", "q"], ["p", "q"], ["r"])):
            assert result.tolist() == expected
            result[0] = "changed"
