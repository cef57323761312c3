"""What the operators do with patterns.

Python's `re` takes the first match that it finds by backtracking, where RE2 takes the longest and never backtracks. The
two agree if the next character always decides which way the pattern goes, as it does in nearly all that split text.
Those patterns run on `re`, and the others on an automaton, which is some ten times slower.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import TypeAlias

from ortlet._core import ACCEPTED, END_OF_TEXT, FIRST_STATE, REJECTED, UNDECIDED
from ortlet.lowering.patterns.automaton import Automaton, Search
from ortlet.lowering.patterns.characters import Characters, union
from ortlet.lowering.patterns.syntax import Boundary, Choice, Repeat, Series, Tree, parse

Splitter: TypeAlias = Callable[[str], list[str]]
Matcher: TypeAlias = "re.Pattern[str] | Automaton"


class FullMatcher:
    """Matches whole texts, and notes in a table the moves that ASCII ones make, which StringStep then follows alone."""

    def __init__(self, pattern: str) -> None:
        tree = parse(pattern)
        self._automaton = Automaton(tree)
        self._matcher = _compile(tree) if _is_decided(tree, Characters()) else self._automaton
        self._numbers: dict[Hashable, int] = {}
        self._unused = iter(range(FIRST_STATE + 1, 256))  # which threads can draw from at once
        self._is_full = False
        self.moves = bytearray(256 * 256)
        self.moves[256 * REJECTED : 256 * (REJECTED + 1)] = [REJECTED] * 256

    def matches(self, text: str) -> bool:
        if text.isascii() and not self._is_full:
            self._note_moves(text)
        return bool(self._matcher.fullmatch(text))

    def _note_moves(self, text: str) -> None:
        number = FIRST_STATE
        for character, is_match, state in self._automaton.walk(text):
            if not character:
                following = ACCEPTED if is_match else REJECTED
            elif state is None:
                following = REJECTED
            elif not (following := self._numbers.get(state) or next(self._unused, UNDECIDED)):
                self._is_full = True
                return
            else:
                self._numbers[state] = following
            self.moves[256 * number + (ord(character) if character else END_OF_TEXT)] = following
            number = following


def token_finder(pattern: str, shortest: int) -> Splitter:
    """The matches. After one that is too short, the search goes on from its second character, as in onnxruntime."""
    matcher = _compile(parse(pattern))

    def find(text: str) -> list[str]:
        if isinstance(matcher, re.Pattern) and shortest <= 2:  # where a short match has no second character
            return [token for token in matcher.findall(text) if len(token) >= shortest]
        search, position, tokens = _search_in(matcher, text), 0, []
        while position < len(text) and (span := search(position)):
            start, position = span
            if position - start >= shortest:
                tokens.append(text[start:position])
            else:
                position = start + 1
        return tokens

    return find


def splitter(separator: str) -> Splitter:
    """What lies between the matches. An empty match takes the next character with it, as in onnxruntime."""
    tree = parse(separator)
    matcher = _compile(tree)

    def split(text: str) -> list[str]:
        search, position, pieces = _search_in(matcher, text), 0, []
        while position < len(text) and (span := search(position)):
            pieces.append(text[position : span[0]])
            position = max(span[1], span[0] + 1)
        return [*pieces, text[position:]]

    return matcher.split if isinstance(matcher, re.Pattern) and not _may_be_empty(tree) else split


def _search_in(matcher: Matcher, text: str) -> Search:
    if isinstance(matcher, Automaton):
        return matcher.search_in(text)
    return lambda position: match.span() if (match := matcher.search(text, position)) else None


def _compile(tree: Tree) -> Matcher:
    return re.compile(_spell(tree), re.ASCII) if _is_decided(tree, Characters()) else Automaton(tree)


def _is_decided(tree: Tree, following: Characters) -> bool:
    """Whether no character can go two ways, if those `following` may come after it, and stopping is tried last."""
    match tree:
        case Series(parts):
            for part in reversed(parts):
                if not _is_decided(part, following):
                    return False
                following = union(_first(part), following) if _may_be_empty(part) else _first(part)
        case Choice(options):
            taken = Characters()
            for option in options:
                if _may_be_empty(option) or taken.meets(_first(option)) or not _is_decided(option, following):
                    return False
                taken = union(taken, _first(option))
        case Repeat(body, least, most):
            if _may_be_empty(body) or (least != most and following.meets(_first(body))):
                return False
            return _is_decided(body, following if most == 1 else union(following, _first(body)))
    return True


def _first(tree: Tree) -> Characters:
    """Those that a match may start with."""
    match tree:
        case Series(parts):
            count = next((i + 1 for i, part in enumerate(parts) if not _may_be_empty(part)), len(parts))
            return union(*map(_first, parts[:count]))
        case Choice(options):
            return union(*map(_first, options))
        case Repeat(body):
            return _first(body)
        case Boundary():
            return Characters()
    return tree


def _may_be_empty(tree: Tree) -> bool:
    match tree:
        case Series(parts):
            return all(map(_may_be_empty, parts))
        case Choice(options):
            return any(map(_may_be_empty, options))
        case Repeat(body, least):
            return least == 0 or _may_be_empty(body)
    return isinstance(tree, Boundary)


def _spell(tree: Tree) -> str:
    """In Python's syntax."""
    match tree:
        case Series(parts):
            return "".join(map(_spell, parts))
        case Choice(options):
            return f"(?:{'|'.join(map(_spell, options))})"
        case Repeat(body, least, most):
            return f"(?:{_spell(body)}){{{least},{'' if most is None else most}}}"
        case Boundary():
            return tree.value
    if not tree.edges or not tree.inverted().edges:
        return "(?s:.)" if tree.edges else "(?!)"
    sign, listed = ("^", tree.inverted()) if tree.has(0x10FFFF) else ("", tree)  # `re` is slow to compile wide ranges
    ranges = (rf"\U{first:08x}" + rf"-\U{last:08x}" * (last > first) for first, last in listed.ranges())
    return f"[{sign}{''.join(ranges)}]"
