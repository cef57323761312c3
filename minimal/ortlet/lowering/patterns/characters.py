"""Sets of characters, and those that have names."""

from __future__ import annotations

import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

_END = sys.maxunicode + 1
_LAST_WITH_CASE = 0x1E943
# The other planes have no characters.
_PLANES_IN_USE = (range(0x40000), range(0xE0000, 0xF0000))
_PRIVATE_PLANES = ((0xF0000, 0xFFFFD), (0x100000, 0x10FFFD))

# Each two characters are the ends of a range.
_ASCII_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\x00\x7f",
    "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
    "\\d": "09",
    "\\s": "\t\n\f\r  ",
    "\\w": "09AZ__az",
}


class Characters(NamedTuple):
    edges: tuple[int, ...] = ()  # the code points at which the set starts and stops, by turns

    def has(self, code: int) -> bool:
        return bisect_right(self.edges, code) % 2 == 1

    def ranges(self) -> Iterator[tuple[int, int]]:
        """The first and the last code point of each."""
        return zip(self.edges[::2], [stop - 1 for stop in self.edges[1::2]])

    def inverted(self) -> Characters:
        return Characters(tuple(sorted({*self.edges} ^ {0, _END})))

    def meets(self, other: Characters) -> bool:
        return any(map(self.has, other.edges[::2])) or any(map(other.has, self.edges[::2]))

    def in_any_case(self) -> Characters:
        cases = [(code, code) for kin in _case_families() if any(map(self.has, kin)) for code in kin]
        return from_ranges([*self.ranges(), *cases])


ANY = Characters((0, _END))


def from_ranges(ranges: Iterable[tuple[int, int]]) -> Characters:
    edges: list[int] = []
    for first, last in sorted(ranges):
        if edges and first <= edges[-1]:
            edges[-1] = max(edges[-1], last + 1)
        else:
            edges += first, last + 1
    return Characters(tuple(edges))


def union(*sets: Characters) -> Characters:
    return from_ranges(pair for characters in sets for pair in characters.ranges())


def ascii_class(name: str) -> Characters | None:
    ends = [*map(ord, _ASCII_CLASSES.get(name, ""))]
    return from_ranges(zip(ends[::2], ends[1::2])) if ends else None


def unicode_class(name: str) -> Characters | None:
    """A general category, such as L or Lu, or a script, such as Greek."""
    from ortlet.lowering.patterns.scripts import script_ranges

    if name == "Any":
        return ANY
    ranges = script_ranges(name) or _categories().get(name)
    return from_ranges(ranges) if ranges else None


@cache
def _categories() -> dict[str, list[tuple[int, int]]]:
    from unicodedata import category

    found = defaultdict(list, C=[*_PRIVATE_PLANES], Co=[*_PRIVATE_PLANES])
    for codes in _PLANES_IN_USE:
        stop = codes.start
        for name, run in groupby(map(category, map(chr, codes))):
            start, stop = stop, stop + len([*run])
            for key in (name, name[0]) if name != "Cn" else ():  # which is that of the unassigned
                found[key].append((start, stop - 1))
    return found


@cache
def _case_families() -> list[list[int]]:
    """The characters that are equal by Unicode's simple case folding, which never makes two of one."""
    families: dict[str, list[int]] = {}
    for character in map(chr, range(_LAST_WITH_CASE + 1)):
        folded = character.casefold()
        if len(folded) > 1:
            folded = character.lower()
        if folded != character and len(folded) == 1:
            families.setdefault(folded, [ord(folded)]).append(ord(character))
    return [*families.values()]
