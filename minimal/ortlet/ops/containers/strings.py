"""Operators on strings, which are Python's own."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from operator import add

from ortlet._core import StringStep, Tensor, broadcast_shapes
from ortlet.base.dtype import BOOL, INT64, STRING
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.lowering.patterns.matching import FullMatcher, splitter, token_finder
from ortlet.lowering.strings import require_strings
from ortlet.plan.builder import Plan
from ortlet.plan.prepared import Lowering, Prepared
from ortlet.plan.registry import operator


@operator("StringConcat", since=20)
def string_concat(plan: Plan, a: Tensor, b: Tensor) -> list[Tensor]:
    def callback(a: Tensor, b: Tensor) -> list[Tensor]:
        return [Tensor.from_values(STRING, a.shape, map(add, a.values(), b.values()))]

    require_strings(a, b)
    shape = plan.empty(STRING, broadcast_shapes(a.shape, b.shape)).shape  # refuses a size past the limit
    return plan.call(callback, a.broadcast_to(shape), b.broadcast_to(shape))


@operator("RegexFullMatch", since=20)
@Prepared
def regex_full_match(*, pattern: str = "") -> Lowering:
    matcher = FullMatcher(pattern)

    def lower(plan: Plan, x: Tensor) -> Tensor:
        require_strings(x)
        y = plan.empty(BOOL, x.shape)
        plan.add(StringStep("match", plan.contiguous(x), y, matcher.moves, matcher.matches))
        return y

    return lower


@operator("StringSplit", since=20)
def string_split(plan: Plan, x: Tensor, *, delimiter: str = "", maxsplit: int = -1) -> list[Tensor]:
    def split(text: str) -> list[str]:
        if delimiter:
            return text.split(delimiter, maxsplit) if text else []
        return text.rstrip().split(None, maxsplit)

    def callback(x: Tensor) -> list[Tensor]:
        rows = list(map(split, x.values()))
        return [_padded(x.shape, rows, ""), Tensor.from_values(INT64, x.shape, map(len, rows))]

    require_strings(x)
    return plan.call(callback, x)


@operator("com.microsoft.Tokenizer")
@Prepared
def tokenizer(
    *, mark: int, mincharnum: int, pad_value: str, separators: Sequence[str] = (), tokenexp: str = ""
) -> Lowering:
    """What scikit-learn's text vectorizers are converted to begin with."""
    if mincharnum < 1 or not (separators or tokenexp):
        raise InvalidGraph("it needs separators or a tokenexp, and a mincharnum of at least 1")
    split: Callable[[str], list[str]]
    if [*separators] == [""] if separators else tokenexp == ".":
        split = list
    else:
        split = _split_by_each(separators, mincharnum) if separators else token_finder(tokenexp, mincharnum)

    def callback(x: Tensor) -> list[Tensor]:
        rows = list(map(split, x.values()))
        return [_padded(x.shape, [["\x02", *row, "\x03"] for row in rows] if mark and any(rows) else rows, pad_value)]

    def lower(plan: Plan, x: Tensor) -> list[Tensor]:
        require_strings(x)
        return plan.call(callback, x)

    return lower


def _split_by_each(separators: Sequence[str], shortest: int) -> Callable[[str], list[str]]:
    splitters = list(map(splitter, separators))

    def split(text: str) -> list[str]:
        tokens = [text]
        for split_once in splitters:
            tokens = [part for token in tokens for part in split_once(token)]
        return [token for token in tokens if len(token) >= shortest]

    return split


def _padded(shape: Sequence[int], rows: list[list[str]], padding: str) -> Tensor:
    width = max(map(len, rows), default=0)
    parts: list[str] = []
    for row in rows:
        parts += row
        parts += [padding] * (width - len(row))
    return Tensor.from_values(STRING, (*shape, width), parts)


@operator("StringNormalizer", since=10)
@Prepared
def string_normalizer(
    *, case_change_action: str = "NONE", is_case_sensitive: int = 0, locale: str = "", stopwords: Sequence[str] = ()
) -> Lowering:
    if case_change_action not in ("NONE", "LOWER", "UPPER"):
        raise InvalidGraph(f"{case_change_action!r} is not a change of case")
    # Unicode's rules for case are the same in every locale but for the dotted and dotless i.
    is_turkic = re.match(r"(tr|az)(?![a-z])", locale, re.IGNORECASE)
    cases: dict[str, Callable[[str], str]] = {"NONE": str, "LOWER": str.lower, "UPPER": str.upper}
    if is_turkic:
        cases["LOWER"] = lambda text: text.replace("I", "\u0131").replace("\u0130", "i").lower()
        cases["UPPER"] = lambda text: text.replace("i", "\u0130").upper()
    change, fold = cases[case_change_action], cases["NONE" if is_case_sensitive else "LOWER"]
    dropped = set(map(fold, stopwords))

    def callback(x: Tensor) -> list[Tensor]:
        texts = x.values()
        kept = [*map(change, [text for text, folded in zip(texts, map(fold, texts)) if folded not in dropped])] or [""]
        return [Tensor.from_values(STRING, (*x.shape[:-1], len(kept)), kept)]

    def lower(plan: Plan, x: Tensor) -> list[Tensor]:
        require_strings(x)
        if x.rank == 0 or x.shape[:-1] not in ((), (1,)):
            raise InvalidArgument(f"it takes one row of strings, not {x}")
        return plan.call(callback, x)

    return lower
