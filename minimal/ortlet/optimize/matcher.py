"""The one way to write a rewrite: a `@pattern`, which follows edges from a target and describes a replacement.

It changes nothing, and raises Mismatch or Declined where it does not apply. The same function finds its nodes at
conversion, where its Matcher may roam the graph, and checks a saved record of them at load, where the Matcher is
confined to those. Once files have been written, its name and the order in which it takes its nodes are fixed for good.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeVar

from ortlet.base.dtype import FLOAT, INT64
from ortlet.graph.ir import Node, Selection, Value
from ortlet.optimize.pattern import Declined, Mismatch, operand, require, result, shape_of
from ortlet.optimize.rewrite import Replacement
from ortlet.plan.registry import qualified_name


class Matcher:
    """Looks around a target, and collects the nodes of a pattern. Operators of other domains prefix their names."""

    __slots__ = ("target", "nodes", "listed", "_inputs", "_outputs", "_redundant")

    def __init__(self, target: Node, listed: Set[Node] | None = None) -> None:
        self.target, self.nodes = target, {target}
        self.listed = listed  # the nodes of the record that is being replayed
        self._inputs: list[Node | None] = []
        self._outputs: list[Node] = []
        self._redundant: Node | None = None

    def before(self, value: Value | None, *ops: str, readers: int | None = 1) -> Node | None:
        """The node that makes a value, if it is one of `ops` and no more nodes than `readers` need the value."""
        if value is None or (self.listed is None and readers is not None and not _is_private(value, readers)):
            return None
        return self._admit(value.producer, ops)

    def after(self, value: Value | None, *ops: str) -> Node | None:
        """The only node that reads a value, if it is one of `ops`."""
        if value is None or (self.listed is None and not _is_private(value, 1)):
            return None
        return next(filter(None, (self._admit(reader, ops) for reader, _ in value.uses)), None)

    def take(self, node: Node | None) -> Node:
        """Makes a node part of the pattern, which cannot do without it."""
        return node if node is not None and node in self.nodes else self.take_input(node)

    # onnxruntime reads its own records by position: a node for each input, then for each output, then a needless clamp.

    def take_input(self, node: Node | None) -> Node:
        self._inputs.append(node)
        return self._include(node)

    def skip_input(self) -> None:
        self._inputs.append(None)

    def take_output(self, node: Node | None) -> Node:
        self._outputs.append(self._include(node))
        return self._outputs[-1]

    def take_redundant(self, node: Node) -> None:
        self._redundant = self._include(node)

    def unscaled(self, value: Value) -> tuple[Value, float]:
        """Takes the multiplications and divisions by a number that lead to a value. Returns their input and effect."""
        factor = 1.0
        while (node := self.before(value, "Mul", "Div")) and node not in self.nodes and (scaling := scaling_of(node)):
            self.take(node)
            value, factor = scaling[0], factor * scaling[1]
        return value, factor

    def selection(self) -> Selection:
        return Selection(self.target, tuple(self._inputs), tuple(self._outputs), self._redundant)

    def _include(self, node: Node | None) -> Node:
        if node is None:
            raise Mismatch("one of the pattern's nodes is missing")
        self.nodes.add(node)
        return node

    def _admit(self, node: Node | None, ops: tuple[str, ...]) -> Node | None:
        if node is None or qualified_name(node) not in ops or node.graph is not self.target.graph:
            return None
        return node if self.listed is None or node in self.listed else None


def _is_private(value: Value, readers: int) -> bool:
    return not value.times_returned and len(value.uses) <= 2 * readers and len(set(value.readers())) <= readers


class Match(NamedTuple):
    selection: Selection
    replacement: Replacement

    def commit(self) -> None:
        graph = self.selection.target.graph
        assert graph is not None
        self.replacement.commit(self.selection, graph)


class Pattern(NamedTuple):
    optimizer: str
    targets: Sequence[str]  # none stands for any operator
    saved_as: Mapping[str, str]  # the action that a new record names, by its target
    actions: Sequence[str]  # all that a record may name
    function: Callable[[Any], Replacement]

    def match(self, matcher: Matcher) -> Match:
        """Raises Mismatch or Declined unless the replacement is safe to commit."""
        if self.targets and qualified_name(matcher.target) not in self.targets:
            raise Mismatch(f"it has {matcher.target} in place of {' or '.join(self.targets)}")
        replacement, selection = self.function(matcher), matcher.selection()
        require(matcher.listed in (None, matcher.nodes), "it lists a node that is no part of the pattern")
        replacement.check(selection)
        return Match(selection, replacement)

    def find(self, matcher: Matcher) -> Match | None:
        try:
            return self.match(matcher)
        except (Declined, Mismatch):
            return None


PATTERNS: defaultdict[str, list[Pattern]] = defaultdict(list)
"""By module, in the order that they are written and tried."""

Function = TypeVar("Function", bound=Callable[[Any], Replacement])


def pattern(
    optimizer: str, *targets: str, saved_as: str | Mapping[str, str] = "", also_read_as: Sequence[str] = ()
) -> Callable[[Function], Function]:
    """Adds a rewrite to a pass or an optimizer. A fusion's records name it: alike for all its targets, or by target."""
    names = dict.fromkeys(targets if saved_as else (), saved_as) if isinstance(saved_as, str) else saved_as

    def register(function: Function) -> Function:
        actions = [*dict.fromkeys(names.values()), *also_read_as]
        PATTERNS[function.__module__].append(Pattern(optimizer, targets, names, actions, function))
        return function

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


def made_by(matcher: Matcher, value: Value, *ops: str) -> Node:
    return matcher.take(matcher.before(value, *ops))


def read_by(matcher: Matcher, source: Node, *ops: str) -> Node:
    return matcher.take(matcher.after(result(source), *ops))


def exponent_of(power: Node) -> float | None:
    """Unlike other operands, it may be an integer."""
    tensor = operand(power, 1).constant
    return tensor.values()[0] if tensor and tensor.dtype is INT64 and tensor.rank == 0 else number_at(power, 1)
