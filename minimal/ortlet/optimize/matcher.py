"""Patterns of many nodes, which are found by following edges from a target.

One function both finds such a pattern and checks a record of it. A selector lets it roam the graph, and saves the nodes
that it takes; the action confines it to those. So the order of a selection's nodes means nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import TypeAlias

from ortlet.base.dtype import FLOAT, INT64
from ortlet.graph.ir import Node, Selection, Value
from ortlet.optimize.actions import action
from ortlet.optimize.pattern import Mismatch, expect, operand, require, result, shape_of
from ortlet.optimize.rewrite import Replacement


class Trail:
    __slots__ = ("target", "nodes", "_among")

    def __init__(self, target: Node, among: Container[Node] | None = None) -> None:
        self.target, self.nodes, self._among = target, {target: None}, among

    def before(self, value: Value | None, *ops: str, readers: int | None = 1) -> Node | None:
        """The node that makes a value, if it is one of `ops` and no more nodes than `readers` need the value."""
        if value is None or (self._among is None and readers is not None and not _is_private(value, readers)):
            return None
        return self._admit(value.producer, ops)

    def after(self, value: Value, *ops: str) -> Node | None:
        """The only node that reads a value, if it is one of `ops`."""
        if self._among is None and not _is_private(value, 1):
            return None
        return next(filter(None, (self._admit(reader, ops) for reader, _ in value.uses)), None)

    def take(self, node: Node | None) -> Node:
        """Makes a node part of the pattern, which cannot do without it."""
        if node is None:
            raise Mismatch("one of the pattern's nodes is missing")
        self.nodes[node] = None
        return node

    def unscaled(self, value: Value) -> tuple[Value, float]:
        """Takes the multiplications and divisions by a number that lead to a value. Returns their input and effect."""
        factor = 1.0
        while (node := self.before(value, "Mul", "Div")) and node not in self.nodes and (scaling := scaling_of(node)):
            self.take(node)
            value, factor = scaling[0], factor * scaling[1]
        return value, factor

    def _admit(self, node: Node | None, ops: tuple[str, ...]) -> Node | None:
        if node is None or not node.is_op(*ops) or node.graph is not self.target.graph:
            return None
        return node if self._among is None or node in self._among else None


def _is_private(value: Value, readers: int) -> bool:
    return not value.times_returned and len(value.uses) <= 2 * readers and len(set(value.readers())) <= readers


Tracer: TypeAlias = Callable[[Trail], Replacement]

TRACERS: list[tuple[str, str, tuple[str, ...], Tracer]] = []
"""For the selectors: each with its optimizer, its action's name and its target's operators."""


def traced(optimizer: str, name: str, *targets: str) -> Callable[[Tracer], Tracer]:
    """Registers an action that follows a trail. Its selection lists all but the target as inputs."""

    def register(tracer: Tracer) -> Tracer:
        @action(optimizer, name)
        def retrace(selection: Selection) -> Replacement:
            listed = set(selection.nodes())
            trail = Trail(expect(selection.target, *targets), listed)
            replacement = tracer(trail)
            require(trail.nodes.keys() == listed, "it lists a node that is no part of the pattern")
            return replacement

        TRACERS.append((optimizer, name, targets, tracer))
        return tracer

    return register


def number_at(node: Node, position: int) -> float | None:
    """An operand of a binary node, if it is one constant float32 that leaves the other's shape as it is."""
    tensor = operand(node, position).constant
    if tensor is None or tensor.size != 1 or tensor.dtype is not FLOAT:
        return None
    return float(tensor.values()[0]) if tensor.rank <= len(shape_of(operand(node, 1 - position)) or ()) else None


def with_number(node: Node) -> tuple[Value, float] | None:
    """The operands of a binary node, if the second is a number, or the first is and their order does not matter."""
    for position in (1, 0) if node.op in ("Add", "Mul") else (1,):
        if (number := number_at(node, position)) is not None:
            return operand(node, 1 - position), number
    return None


def scaling_of(node: Node) -> tuple[Value, float] | None:
    """What a Mul or a Div scales, and by how much, unless that is nothing."""
    value, number = with_number(node) or (None, 0.0)
    return None if value is None or number == 0 else (value, number if node.op == "Mul" else 1 / number)


def made_by(trail: Trail, value: Value, *ops: str) -> Node:
    return trail.take(trail.before(value, *ops))


def read_by(trail: Trail, source: Node, *ops: str) -> Node:
    return trail.take(trail.after(result(source), *ops))


def exponent_of(power: Node) -> float | None:
    """Unlike other operands, it may be an integer."""
    tensor = operand(power, 1).constant
    return tensor.values()[0] if tensor and tensor.dtype is INT64 and tensor.rank == 0 else number_at(power, 1)
