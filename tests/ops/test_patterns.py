"""Tokenizer and RegexFullMatch against RE2, by way of onnxruntime."""

import re
import unicodedata
from random import Random

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, RuntimeException
from tests.ops.harness import check, make_model, on_onnxruntime, run

from ortlet.errors import InvalidGraph, Unsupported
from ortlet.lowering.patterns import automaton, matching, scripts, syntax

TOKENIZER = {"domain": "com.microsoft", "pad_value": "#", "mincharnum": 1, "mark": 0}
LETTERS = "aaabbbcAk17_ \n\v.-]éÉ\u017f\u212a\u03c3ςΣ中\U0001f600"
WORDS = r"""
    \d \D \w \W \s \S \b \A \z \n \. \x61 \x{e9} \141 \Qa.\E \pL \p{Lu} \PL \p{^Ll} \p{Greek} \p{Han} \pN
    [ab] [^a] [a-k] [^\W\d] []a] [a-] [\d-a] [[:upper:]] [[:^alpha:]1] [^\p{Ll}\s] [É-Σ] (?i) (?m) (?s) (?-i)
"""
ATOMS = [*"aaabbbck1 éς.^$", *WORDS.split()]
REPEATS = [*[""] * 8, *"*++??", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}", "{2,}", "{0}", "{,2}"]


def strings(texts):
    return np.array(texts, object)


def random_pattern(random, depth=2):
    def part():
        if depth and random.random() < 0.3:
            opening = random.choice(["(", "(", "(?:", "(?i:", "(?ms:"])
            return f"{opening}{random_pattern(random, depth - 1)}){random.choice(REPEATS)}"
        atom = random.choice(ATOMS)
        return atom if atom.startswith("(?") else atom + random.choice(REPEATS)

    lengths = [random.choice([0, 1, 1, 1, 2, 2, 2, 3, 3]) for _ in range(random.choice([1, 1, 2, 3]))]
    return "|".join("".join(part() for _ in range(length)) for length in lengths)


@pytest.mark.parametrize("seed", range(8))
def test_random_patterns(seed):
    random = Random(seed)
    for _ in range(30):
        pattern = random_pattern(random) or "a"
        alphabet = random.choice([LETTERS, LETTERS, "ab1 "])
        texts = strings(["".join(random.choices(alphabet, k=random.randrange(length))) for length in (3, 5, 20) * 15])
        print(repr(pattern))
        check("RegexFullMatch", [texts], pattern=pattern)
        check("Tokenizer", [texts], **TOKENIZER | {"tokenexp": f"(?:{pattern})", "mincharnum": random.randint(1, 3)})
        check("Tokenizer", [texts], **TOKENIZER, separators=[f"(?:{pattern})[^c]", "c"])


def test_random_syntax_is_refused_where_re2_refuses_it():
    random, texts = Random(0), strings(["", "a", "aa", "{1}", "]", "-", "\\", ":", "a{", "\x01", "a{,1}"])
    for _ in range(400):
        pieces = [*r"aa\\()[]{}{},1^-*+?|:$", "(?", "(?i", "(?P<", ">", "[:", ":]", r"\x", r"\p", r"\Q", r"\E", "{1}"]
        pattern = "".join(random.choices(pieces, k=random.randint(1, 5)))
        try:
            on_onnxruntime(*make_model("RegexFullMatch", [texts], pattern=pattern))
        except (Fail, RuntimeException):
            with pytest.raises(InvalidGraph, match="is not a pattern of RE2's"):
                run("RegexFullMatch", [texts], pattern=pattern)
        else:
            check("RegexFullMatch", [texts], pattern=pattern)


@pytest.mark.parametrize(
    ("pattern", "text", "tokens"),
    [
        ("[a-z]+([a-z][0-9])?", "win7 xp", ["win7", "xp"]),
        ("a|ab|abc", "abcab", ["abc", "ab"]),
        ("a+?", "aaa", ["aaa"]),
        (r"\p{L}+", "naïve 中文7", ["naïve", "中文"]),
        (r"\w+$", "one\ntwo\n", []),
        (r"\S+", "a\vb c", ["a\vb", "c"]),
        ("(?i)straße", "STRAẞE STRASSE", ["STRAẞE"]),
        (r"\B.", "ab  c", ["b", " "]),
    ],
)
def test_tokens(pattern, text, tokens):
    assert run("Tokenizer", [strings([text])], tokenexp=pattern, **TOKENIZER)[0].tolist() == [tokens]
    check("Tokenizer", [strings([text])], tokenexp=pattern, **TOKENIZER)


def test_unicode_classes_and_cases():
    """On the characters that have not changed in twenty years, since RE2's Unicode may be another than Python's."""
    old = unicodedata.ucd_3_2_0.category
    text = "".join(c for c in map(chr, range(1, 0x10500)) if old(c) == unicodedata.category(c) not in ("Cn", "Cs"))
    names = ["L", "Lu", "Mn", "N", "P", "Sc", "Z", "C", "Any", "Common", "Latin", "Cyrillic", "Arabic", "Han", "Yi"]
    for pattern in [*(rf"\p{{{name}}}+" for name in names), r"(?i)\p{Lu}+", r"(?i)\P{Ll}+", r"(?i)[\x{80}-\x{17f}]+"]:
        check("Tokenizer", [strings([text])], tokenexp=pattern, **TOKENIZER)


def test_re2_agrees_on_the_ends_of_every_script():
    for name in re.findall(r"(\w+):", scripts._SCRIPTS):
        ends = strings([chr(code or 1) for pair in scripts.script_ranges(name) for code in pair])
        assert on_onnxruntime(*make_model("RegexFullMatch", [ends], pattern=rf"\p{{{name}}}"))[0].all(), name


@pytest.mark.parametrize("pattern", ["(a+)+b", "(a|aa)*b", "(a*)*b", "(a?){30}a{30}b", r"(\w+\s?)+!"])
def test_patterns_that_would_make_backtracking_endless(pattern):
    texts = strings(["a" * 20_000])
    assert run("RegexFullMatch", [texts], pattern=pattern)[0].tolist() == [False]
    assert run("Tokenizer", [texts], tokenexp=pattern, **TOKENIZER)[0].shape == (1, 0)


def test_an_automaton_that_forgets_its_states(monkeypatch):
    monkeypatch.setattr(automaton, "MOST_REMEMBERED", 50)
    texts = strings(["".join(Random(seed).choices("ab", k=200)) for seed in range(5)])
    check("Tokenizer", [texts], tokenexp="[ab]{0,9}a[ab]{6}", **TOKENIZER)


@pytest.mark.parametrize("pattern", [r"[a-zA-Z0-9_]+", r"\b\w\w+\b", r"\S+", r"\w+(?:'\w+)?", r"\s+|[,.]", r"\pL{2,}"])
def test_the_usual_patterns_run_on_re(pattern):
    assert isinstance(matching._compile(syntax.parse(pattern)), re.Pattern)


@pytest.mark.parametrize(
    ("pattern", "error", "message"),
    [
        ("a(?=b)", InvalidGraph, "a kind of group that RE2 lacks"),
        (r"(a)\1", InvalidGraph, r"no escape \\1"),
        (r"\p{Elvish}", InvalidGraph, r"no class \\p\{Elvish\}"),
        ("(a{100}){11}", InvalidGraph, "more than 1000 times"),
        ("[a", InvalidGraph, r"a \[ is not closed"),
        (r"\C", Unsupported, "whole characters"),
        ("(" * 500 + ")" * 500, Unsupported, "at most 100 deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid(pattern, error, message):
    with pytest.raises(error, match=message):
        run("RegexFullMatch", [strings(["a"])], pattern=pattern)
