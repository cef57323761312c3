import numpy as np
import pytest
from onnx.helper import make_node
from tests.ops.harness import (
    Constant,
    Loaded,
    assert_same,
    check,
    check_model,
    floats,
    make_graph_model,
    run,
)

from ortlet.errors import InvalidArgument, InvalidGraph


def strings(values):
    return np.array(values, object)


def on_sequence(op, *inputs, stored=False, **attributes):
    """A model whose node takes a sequence of three tensors, and its feeds."""
    feeds = {name: floats(2, 3, seed=i) for i, name in enumerate("abc")}
    others = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs)}
    nodes = [make_node("SequenceConstruct", [*feeds], ["s"]), make_node(op, ["s", *others], ["y"], **attributes)]
    feeds |= {} if stored else others
    return make_graph_model(nodes, feeds, ["y"], others if stored else {}), feeds


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("position", [-3, -1, 0, 2])
def test_positions(position, stored):
    check_model(*on_sequence("SequenceAt", position, stored=stored))
    check_model(*on_sequence("SequenceErase", np.int32(position), stored=stored))
    check_model(*on_sequence("SequenceInsert", floats(4), position + 1, stored=stored))


def test_the_default_position_is_the_end():
    check_model(*on_sequence("SequenceErase"))
    check_model(*on_sequence("SequenceInsert", floats(0)))
    check_model(*on_sequence("SequenceLength"))


@pytest.mark.parametrize(("axis", "new_axis"), [(0, 0), (-1, 0), (0, 1), (2, 1), (-1, 1), (-3, 1)])
def test_concat_from_sequence(axis, new_axis):
    check_model(*on_sequence("ConcatFromSequence", axis=axis, new_axis=new_axis))


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("SequenceAt", [3], "position 3 is outside a sequence of 3"),
        ("SequenceErase", [-4], "position -4 is outside"),
        ("SequenceInsert", [floats(1), 4], "position 4 is outside"),
        ("SequenceInsert", [np.zeros(1)], "a sequence of float cannot hold"),
        ("SequenceAt", [[0, 1]], "must be one integer"),
    ],
)
def test_invalid_use_of_a_sequence(op, inputs, message):
    model, feeds = on_sequence(op, *inputs)
    with pytest.raises(InvalidArgument, match=message):
        Loaded(model).run(feeds)


def test_an_empty_sequence_cannot_be_joined():
    nodes = [make_node("SequenceEmpty", [], ["s"]), make_node("ConcatFromSequence", ["s"], ["y"], axis=0)]
    assert Loaded(make_graph_model(nodes, {}, ["s"])).run({}) == [[]]
    with pytest.raises(InvalidArgument, match="empty sequence"):
        Loaded(make_graph_model(nodes, {}, ["y"])).run({})


@pytest.mark.parametrize("split", [[], [np.array(2)], [np.array(9)], [np.array([1, 0, 4])], [Constant(np.array([5]))]])
@pytest.mark.parametrize("axis", [1, -1])
def test_split_to_sequence(split, axis):
    check("SplitToSequence", [floats(2, 5), *split], axis=axis)


def test_split_to_sequence_drops_the_axis_or_has_nothing_to_split():
    check("SplitToSequence", [floats(3, 2)], keepdims=0)
    assert run("SplitToSequence", [floats(0, 2)]) == [[]]


@pytest.mark.parametrize("split", [0, [2, 2], [6, -1]])
def test_invalid_split(split):
    with pytest.raises(InvalidArgument, match=r"do not fit axis 0|cannot be split"):
        run("SplitToSequence", [floats(5), np.array(split)])


def test_optionals():
    x = floats(2)
    assert_same(run("Optional", [x]) + run("OptionalGetElement", [x]), [x, x])
    assert [run("OptionalHasElement", inputs)[0] for inputs in ([x], [None], [])] == [True, False, False]
    with pytest.raises(InvalidArgument, match="empty"):
        run("OptionalGetElement", [None])


@pytest.mark.parametrize("b", [["é", ""], [["x"], ["y"], ["z"]], "!", [[""] * 2] * 3])
def test_string_concat(b):
    check("StringConcat", [strings(["a", "猫"]), strings(b)])


@pytest.mark.parametrize("attributes", [{}, {"maxsplit": 1}, {"delimiter": ","}, {"delimiter": ", ", "maxsplit": 1}])
def test_string_split(attributes):
    check("StringSplit", [strings([["a, b,,c ", "  one two  three "], ["", ","]])], outputs=2, **attributes)


TOKENIZER = {"domain": "com.microsoft", "pad_value": "#", "mincharnum": 1, "mark": 0}


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize(
    "rule",
    [
        {"tokenexp": "."},
        {"separators": [""]},
        {"tokenexp": r"[a-z|]+", "mincharnum": 2},
        {"tokenexp": "7"},
        {"separators": [" +", r"(,)", r"\|"], "mincharnum": 2},
    ],
)
def test_tokenizer(mark, rule):
    check("Tokenizer", [strings([["a bc,,de  f|gh", "café"], ["", " "]])], **TOKENIZER | {"mark": mark} | rule)


def test_equal_strings():
    a, b = strings([["a"], ["é"]]), strings(["é", "", "a"])
    assert_same(run("Equal", [a, b]), [a == b])


def test_no_strings():
    check("StringSplit", [strings([])], outputs=2)
    check("StringConcat", [strings([]), strings("a")])
    check("RegexFullMatch", [strings([])], pattern="a")


@pytest.mark.parametrize("action", ["NONE", "LOWER", "UPPER"])
@pytest.mark.parametrize("sensitive", [0, 1])
@pytest.mark.parametrize("x", [["The", "the", "Café", "Cat"], [["the"]], [["the", "End"]]])
def test_string_normalizer(action, sensitive, x):
    attributes = {"case_change_action": action, "is_case_sensitive": sensitive, "locale": "C.UTF-8"}
    check("StringNormalizer", [strings(x)], stopwords=["the"], **attributes)


def test_string_normalizer_minds_the_turkish_i():
    (y,) = run("StringNormalizer", [strings(["izmir"])], case_change_action="UPPER", locale="tr_TR.UTF-8")
    assert y.tolist() == ["İZMİR"]


@pytest.mark.parametrize(
    "pattern",
    [
        r"\w+",
        r"[[:alpha:]_]+\d*",
        r"\Qa.b\E",
        r"caf\x{e9}",
        r"(?<x>a).b\z",
        r"(?i)A.B",
        r"\\Qa",
        r"[^[:digit:]]*",
        r".*$",
        r"42{,3}",
    ],
)
def test_regex_full_match(pattern):
    check("RegexFullMatch", [strings(["abc_1", "a.b", "axb", "café", "", "\\Qa", "a.b\n", "42"])], pattern=pattern)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "error"),
    [
        ("RegexFullMatch", [strings(["a"])], {"pattern": "("}, InvalidGraph),
        ("StringConcat", [strings(["a"]), floats(1)], {}, InvalidArgument),
        ("StringConcat", [strings(["a"] * 2), strings(["a"] * 3)], {}, InvalidArgument),
        ("StringSplit", [floats(1)], {}, InvalidArgument),
        ("StringNormalizer", [strings([["a"], ["b"]])], {}, InvalidArgument),
        ("StringNormalizer", [strings(["a"])], {"case_change_action": "TITLE"}, InvalidGraph),
    ],
)
def test_invalid_strings(op, inputs, attributes, error):
    with pytest.raises(error, match=op):
        run(op, inputs, **attributes)


NGRAMS = {
    "ngram_counts": [0, 3, 9],
    "ngram_indexes": [2, 0, 1, 5, 4, 3, 6],
    "weights": [0.5, 1.5, 2.0, 3.0, 0.25, 4.0, 7.0],
    "mode": "TF",
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 0,
}
POOL = [0, 1, 2, 0, 1, 2, 2, 3, 1, 0, 1, 2]


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest", "skips"), [(1, 1, 3), (1, 3, 0), (2, 3, 2), (1, 2, 50)])
@pytest.mark.parametrize("shape", [(30,), (3, 20), (2, 1)])
def test_tf_idf_vectorizer(mode, shortest, longest, skips, shape):
    x = np.random.default_rng(0).integers(0, 4, shape)
    attributes = NGRAMS | {
        "mode": mode,
        "min_gram_length": shortest,
        "max_gram_length": longest,
        "max_skip_count": skips,
    }
    check("TfIdfVectorizer", [x], pool_int64s=POOL, **attributes)
    check("TfIdfVectorizer", [x.astype(str).astype(object)], pool_strings=list(map(str, POOL)), **attributes)


def test_tf_idf_vectorizer_of_nothing():
    check("TfIdfVectorizer", [np.zeros((2, 0), np.int64)], pool_int64s=POOL, **NGRAMS)


@pytest.mark.parametrize("change", [{"ngram_counts": [0, 4, 9]}, {"ngram_indexes": [0]}, {"max_gram_length": 4}])
def test_invalid_ngrams(change):
    with pytest.raises(InvalidGraph, match=r"n-grams|whole number of 2-grams"):
        run("TfIdfVectorizer", [np.zeros(2, np.int64)], pool_int64s=POOL, **NGRAMS | change)
