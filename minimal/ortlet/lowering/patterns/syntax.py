"""Reads RE2's syntax into a tree. Captures and laziness are dropped: they change neither a full nor a longest match."""

from __future__ import annotations

import re
import sys
from enum import Enum
from typing import NamedTuple, NoReturn, TypeAlias

from ortlet.errors import InvalidGraph, Unsupported
from ortlet.lowering.patterns.characters import ANY, Characters, ascii_class, from_ranges, unicode_class, union

MOST_REPEATS = 1000  # RE2's limit, which also holds for the product of nested counts
DEEPEST_NESTING = 100

_OPERATORS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_CONTROLS = dict(zip("afnrtv", b"\a\f\n\r\t\v"))
_NUMBER = "0|[1-9][0-9]{0,8}"


class Boundary(Enum):
    """Each value is how Python's `re` spells it, for ASCII words."""

    TEXT_START = r"\A"
    TEXT_END = r"\Z"
    LINE_START = r"(?<![^\n])"
    LINE_END = r"(?![^\n])"
    WORD_EDGE = r"\b"
    NO_WORD_EDGE = r"(?!\b)"


class Series(NamedTuple):
    parts: list[Tree]


class Choice(NamedTuple):
    options: list[Tree]


class Repeat(NamedTuple):
    body: Tree
    least: int
    most: int | None


Tree: TypeAlias = Characters | Boundary | Series | Choice | Repeat

_ESCAPED_BOUNDARIES = {
    "A": Boundary.TEXT_START,
    "z": Boundary.TEXT_END,
    "b": Boundary.WORD_EDGE,
    "B": Boundary.NO_WORD_EDGE,
}


def parse(pattern: str) -> Tree:
    parser = _Parser(pattern)
    tree = parser.choice(0)
    if parser.take(r"\)"):
        parser.fail("a ) closes nothing")
    if _copies(tree) > MOST_REPEATS:
        parser.fail(f"it repeats something more than {MOST_REPEATS} times")
    return tree


def _copies(tree: Tree) -> int:
    match tree:
        case Series(children) | Choice(children):
            return max(map(_copies, children), default=1)
        case Repeat(body, least, most):
            return _copies(body) * (most or least or 1)
    return 1


class _Parser:
    def __init__(self, pattern: str) -> None:
        self.pattern, self.position = pattern, 0
        self.flags: frozenset[str] = frozenset()

    def take(self, token: str) -> re.Match[str] | None:
        match = re.compile(token, re.DOTALL).match(self.pattern, self.position)
        self.position = match.end() if match else self.position
        return match

    def fail(self, reason: str) -> NoReturn:
        raise InvalidGraph(f"{self.pattern!r} is not a pattern of RE2's: {reason}")

    def choice(self, depth: int) -> Tree:
        if depth > DEEPEST_NESTING:
            raise Unsupported(f"the groups of a pattern may be at most {DEEPEST_NESTING} deep")
        options = [self.series(depth)]
        while self.take(r"\|"):
            options.append(self.series(depth))
        return Choice(options) if len(options) > 1 else options[0]

    def series(self, depth: int) -> Tree:
        parts: list[Tree] = []
        while not self.take(r"(?=[|)])|\Z"):
            if counts := self.counts():
                if not parts or self.counts():
                    self.fail("a repetition has nothing to repeat")
                parts[-1] = Repeat(parts[-1], *counts)
            else:
                parts += self.group(depth) if self.take(r"\(") else self.atoms()
        return parts[0] if len(parts) == 1 else Series(parts)

    def counts(self) -> tuple[int, int | None] | None:
        match = self.take(rf"(?:([*+?])|\{{({_NUMBER})(,({_NUMBER})?)?\}})\??")
        if match is None or match[1]:
            return match and _OPERATORS[match[1]]
        least = int(match[2])
        most = int(match[4]) if match[4] else None if match[3] else least
        if most is not None and most < least:
            self.fail(f"{match[0]} counts backwards")
        return least, most

    def group(self, depth: int) -> list[Tree]:
        """Nothing, if it only sets flags for the rest of the group around it."""
        outer_flags = self.flags
        if match := self.take(r"\?([imsU]*)(?:-([imsU]+))?([:)])"):
            self.flags = self.flags.union(match[1]).difference(match[2] or "")
            if match[3] == ")":
                return []
        elif self.take(r"\?") and not self.take(r"P?<\w+>"):
            self.fail("it has a kind of group that RE2 lacks")
        tree = self.choice(depth + 1)
        if not self.take(r"\)"):
            self.fail("a ( is not closed")
        self.flags = outer_flags
        return [tree]

    def atoms(self) -> list[Tree]:
        if quoted := self.take(r"\\Q(.*?)(?:\\E|\Z)"):
            return [self.between(code, code) for code in map(ord, quoted[1])]
        if escaped := self.take(r"\\([AzbB])"):
            return [_ESCAPED_BOUNDARIES[escaped[1]]]
        if self.take(r"\^"):
            return [Boundary.LINE_START if "m" in self.flags else Boundary.TEXT_START]
        if self.take(r"\$"):
            return [Boundary.LINE_END if "m" in self.flags else Boundary.TEXT_END]
        if self.take(r"\."):
            return [ANY if "s" in self.flags else from_ranges([(ord("\n"), ord("\n"))]).inverted()]
        if self.take(r"\\C"):
            raise Unsupported(r"ortlet's patterns match whole characters, so they lack \C")
        if bracket := self.take(r"\[(\^?)"):
            members = [self.member()]  # a ] here is a character
            while not self.take(r"\]"):
                members.append(self.member())
            return [union(*members).inverted() if bracket[1] else union(*members)]
        return [self.escaped_class() or self.between(code := self.character(), code)]

    def member(self) -> Characters:
        """Of a class in brackets."""
        if posix := self.take(r"\[:(\^?)(.*?):\]"):
            return self.named(posix[0], ascii_class(posix[2]) if posix[2].isalpha() else None, bool(posix[1]))
        if escaped := self.escaped_class():
            return escaped
        first = self.character()
        last = self.character() if self.take(r"-(?=[^\]])") else first
        if last < first:
            self.fail(f"the range from {chr(first)!r} to {chr(last)!r} runs backwards")
        return self.between(first, last)

    def escaped_class(self) -> Characters | None:
        if perl := self.take(r"\\([dswDSW])"):
            return self.named(perl[0], ascii_class(perl[0].lower()), perl[1].isupper())
        if match := self.take(r"\\([pP])(?:\{(\^?)([^}]*)\}|(.))"):
            return self.named(match[0], unicode_class(match[4] or match[3]), (match[1] == "P") != bool(match[2]))
        return None

    def named(self, name: str, characters: Characters | None, is_inverted: bool) -> Characters:
        if characters is None:
            self.fail(f"there is no class {name}")
        return self.cased(characters).inverted() if is_inverted else self.cased(characters)

    def between(self, first: int, last: int) -> Characters:
        return self.cased(from_ranges([(first, last)]))

    def cased(self, characters: Characters) -> Characters:
        return characters.in_any_case() if "i" in self.flags else characters

    def character(self) -> int:
        if plain := self.take(r"[^\\]|\\(?![0-9A-Za-z])[\x00-\x7f]"):
            return ord(plain[0][-1])
        if control := self.take(r"\\([afnrtv])"):
            return _CONTROLS[control[1]]
        if octal := self.take(r"\\(0[0-7]{0,2}|[1-7][0-7]{1,2})"):
            return int(octal[1], 8)
        digits = self.take(r"\\x(?:([0-9A-Fa-f]{2})|\{([0-9A-Fa-f]+)\})")
        if not digits or (code := int(digits[1] or digits[2], 16)) > sys.maxunicode:
            escape = digits or self.take(r"\\.?")
            self.fail(f"there is no escape {escape[0]}" if escape else "a [ is not closed")
        return code
