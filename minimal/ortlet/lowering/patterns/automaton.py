"""Matches any pattern without backtracking: a set of places in the pattern moves over the text, a character at a time.

Each set remembers where each character took it, so the sets become a deterministic automaton as they are used.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import TypeAlias

from ortlet.errors import Unsupported
from ortlet.lowering.patterns.characters import Characters
from ortlet.lowering.patterns.syntax import Boundary, Choice, Repeat, Series, Tree

Search: TypeAlias = Callable[[int], "tuple[int, int] | None"]  # the span of the first match from some position on

MOST_PLACES = 500_000  # RE2's default budget of memory ends near here
MOST_REMEMBERED = 200_000  # moves, and places in their states
_ACCEPT = 0


def _kind_of(character: str) -> str:
    """All that boundaries need to know. The empty string is an end of the text."""
    if character in ("", "\n"):
        return character
    return "w" if character.isascii() and (character.isalnum() or character == "_") else " "


def _boundaries_between(before: str, after: str) -> dict[Boundary, bool]:
    return {
        Boundary.TEXT_START: not before,
        Boundary.TEXT_END: not after,
        Boundary.LINE_START: before in ("", "\n"),
        Boundary.LINE_END: after in ("", "\n"),
        Boundary.WORD_EDGE: (before == "w") != (after == "w"),
        Boundary.NO_WORD_EDGE: (before == "w") == (after == "w"),
    }


class _State:
    __slots__ = ("places", "before", "moves")

    def __init__(self, places: frozenset[int], before: str) -> None:
        self.places, self.before = places, before  # the kind of the last character
        self.moves: dict[str, tuple[bool, _State | None]] = {}  # whether a match ends before it, and the next state


class Automaton:
    def __init__(self, tree: Tree) -> None:
        # What must hold at each place, if anything, and the places that it leads to.
        self._places: list[tuple[Characters | Boundary | None, list[int]]] = [(None, [])]
        self._start = frozenset([self._add(tree, _ACCEPT)])
        self._states: dict[tuple[frozenset[int], str], _State] = {}
        self._remembered = 0

    def fullmatch(self, text: str) -> bool:
        state: _State | None = self._state(self._start, "")
        for character in (*text, ""):
            if state is None:
                return False
            is_match, state = state.moves.get(character) or self._move(state, character)
        return is_match

    def walk(self, text: str) -> Iterator[tuple[str, bool, Hashable | None]]:
        """Each character and then "", whether a match ends before it, and the state after it, until there is none."""
        state: _State | None = self._state(self._start, "")
        for character in (*text, ""):
            if state is None:
                return
            is_match, state = state.moves.get(character) or self._move(state, character)
            yield character, is_match, state

    def search_in(self, text: str) -> Search:
        """Of the matches that start first, it finds the longest."""
        dead_ends: set[tuple[_State, int]] = set()

        def search(position: int) -> tuple[int, int] | None:
            for start in range(position, len(text) + 1):
                if (stop := self._longest(text, start, dead_ends)) >= 0:
                    return start, stop
            return None

        return search

    def _longest(self, text: str, start: int, dead_ends: set[tuple[_State, int]]) -> int:
        """Where the match ends, or -1. No stretch of text is tried twice from one state, so searches stay linear."""
        state: _State | None = self._state(self._start, _kind_of(text[start - 1]) if start else "")
        position, stop = start, -1
        since_match: list[tuple[_State, int]] = []
        while state is not None and (here := (state, position)) not in dead_ends:
            character = text[position : position + 1]
            is_match, state = state.moves.get(character) or self._move(state, character)
            if is_match:
                stop, since_match = position, []
            elif state is not None:
                since_match.append(here)
            position += 1
        dead_ends.update(since_match)
        return stop

    def _move(self, state: _State, character: str) -> tuple[bool, _State | None]:
        holds = _boundaries_between(state.before, _kind_of(character))
        reached, pending = set(state.places), list(state.places)
        following: set[int] = set()
        while pending:
            condition, targets = self._places[pending.pop()]
            if isinstance(condition, Characters):
                following.update(targets if character and condition.has(ord(character)) else ())
            elif condition is None or holds[condition]:
                pending += [target for target in targets if target not in reached]
                reached.update(targets)
        self._remembered += 1 + len(following)
        if self._remembered > MOST_REMEMBERED:
            forgotten, self._states, self._remembered = self._states, {}, 0
            for each in [*forgotten.values()]:
                each.moves.clear()
        move = _ACCEPT in reached, self._state(frozenset(following), _kind_of(character)) if following else None
        state.moves[character] = move
        return move

    def _state(self, places: frozenset[int], before: str) -> _State:
        return self._states.get((places, before)) or self._states.setdefault((places, before), _State(places, before))

    def _add(self, tree: Tree, then: int) -> int:
        """The place at which `tree` starts, when it is followed by the place `then`."""
        match tree:
            case Series(parts):
                for part in reversed(parts):
                    then = self._add(part, then)
                return then
            case Choice(options):
                return self._place(None, [self._add(option, then) for option in options])
            case Repeat(body, least, most):
                start = then
                if most is None:
                    targets = [then]
                    start = self._place(None, targets)
                    targets.append(self._add(body, start))
                for _ in range((most or least) - least):
                    start = self._place(None, [self._add(body, start), then])
                return self._add(Series([body] * least), start)
        return self._place(tree, [then])

    def _place(self, condition: Characters | Boundary | None, targets: list[int]) -> int:
        if len(self._places) > MOST_PLACES:
            raise Unsupported(f"with its repetitions written out, the pattern has more than {MOST_PLACES:,} parts")
        self._places.append((condition, targets))
        return len(self._places) - 1
