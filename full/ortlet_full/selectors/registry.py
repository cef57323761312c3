"""How selectors are declared, and how they look around."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeAlias

from ortlet.graph.ir import Node, Selection, Value

Selector: TypeAlias = Callable[[Node], Iterable[Selection]]

SELECTORS: defaultdict[str, dict[str, list[tuple[str, Selector]]]] = defaultdict(dict)
"""By optimizer and then by root operator, each selector with its action's name."""


def selector(optimizer: str, action: str, *roots: str) -> Callable[[Selector], Selector]:
    """Registers a function that, given a node of one of the root operators, proposes groups, the best first.

    It need not check them: a group that is not the action's pattern, or that spans two graphs, is passed over.
    """

    def register(function: Selector) -> Selector:
        for op in roots:
            SELECTORS[optimizer].setdefault(op, []).append((action, function))
        return function

    return register


def producer(value: Value | None) -> Node | None:
    return None if value is None else value.producer


def sole_reader(value: Value | None) -> Node | None:
    return value.readers()[0] if value is not None and len(value.uses) == 1 else None


def follower(node: Node | None) -> Node | None:
    """The only node that reads this one's first output."""
    return sole_reader(node.outputs[0]) if node is not None and node.outputs else None
