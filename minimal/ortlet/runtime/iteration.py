"""What a loop keeps during one call: how far it has come, and its scan outputs so far.

None of that is in a plan, so one plan of the body serves every iteration.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, TypeAlias

from ortlet._core import Tensor, take_memory
from ortlet.base.dtype import INT64
from ortlet.base.limits import ALWAYS_ROOM, require_within_limit
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.graph.ir import Node, Value
from ortlet.graph.types import TensorType

Feed: TypeAlias = tuple[Tensor, ...]  # what is new to the body in one iteration
BYTES_AT_ONCE = 1 << 14  # of a scan output, between two looks at the limits


class Stack:
    """A scan output, which grows in amortized constant time."""

    __slots__ = ("declared", "first", "count", "elements", "memory_limit", "room", "capacity")

    def __init__(self, declared: Value, memory_limit: int | None) -> None:
        self.declared, self.count, self.capacity, self.memory_limit = declared, 0, 0, memory_limit
        self.room = ALWAYS_ROOM if memory_limit is None else memory_limit

    def push(self, node: Node, x: Tensor) -> None:
        if not self.count:
            self.first = x
            self.elements: Any = [] if x.dtype.kind == "O" else bytearray()
        elif x.shape != self.first.shape or x.dtype is not self.first.dtype:
            raise InvalidArgument(f"{node}: scan output {self.declared.name!r} changes from {self.first} to {x}")
        self.count += 1
        if self.count > self.capacity:
            self._make_room(x.size * x.itemsize)
        self.elements += x.values() if type(self.elements) is list else x.tobytes()

    def _make_room(self, size: int) -> None:
        """For this element and, if they are small, for some more."""
        if size * self.count > self.room:
            what = f"scan output {self.declared.name!r}, after {self.count:,} iterations,"
            self.room = require_within_limit(what, size * self.count, self.memory_limit)
        self.capacity = min(self.count + BYTES_AT_ONCE // size, self.room // size) if size else sys.maxsize
        take_memory((self.capacity - self.count + 2) * size)  # each passes through a copy

    def tensor(self, node: Node) -> Tensor:
        if self.count:
            make = Tensor.from_values if type(self.elements) is list else Tensor.from_buffer
            return make(self.first.dtype, (self.count, *self.first.shape), self.elements)
        constant = self.declared.tensor
        declared = self.declared.type if constant is None else TensorType(constant.dtype, constant.shape)
        if not isinstance(declared, TensorType):
            raise InvalidGraph(f"{node} made no iteration, and does not declare the type of {self.declared.name!r}")
        shape = [max(size, 0) if isinstance(size, int) else 0 for size in declared.shape or ()]
        return Tensor.from_values(declared.dtype, (0, *shape), ())


class Progress:
    __slots__ = ("node", "feeds", "stacks")

    def __init__(self, node: Node, feeds: Iterator[Feed], scanned: Sequence[Value], memory_limit: int | None) -> None:
        self.node, self.feeds, self.stacks = node, feeds, [Stack(value, memory_limit) for value in scanned]

    def advance(self, condition: Tensor | None, scanned: Sequence[Tensor] = ()) -> Feed | None:
        """None once the loop is over."""
        if scanned:
            for stack, x in zip(self.stacks, scanned):
                stack.push(self.node, x)
        return next(self.feeds, None) if condition is None or _single(self.node, "condition", condition) else None

    def finish(self) -> list[Tensor]:
        """Lets go of the data too, since the call holds on to this object until it ends."""
        stacks, self.stacks, self.feeds = self.stacks, [], iter(())
        return [stack.tensor(self.node) for stack in stacks]


def count(node: Node, limit: Tensor | None, *, shape: Sequence[int] | None) -> Iterator[Feed]:
    """The numbers of the iterations, unless the body has no use for them, and so no shape."""
    trips = sys.maxsize if limit is None else min(max(_single(node, "trip count", limit), 0), sys.maxsize)
    if shape is None:
        return repeat((), trips)
    return ((Tensor.from_values(INT64, shape, (number,)),) for number in range(trips))


def slices(node: Node, *inputs: Tensor) -> Iterator[Feed]:
    lengths = [x.shape[0] for x in inputs]
    if len(set(lengths)) != 1:
        raise InvalidArgument(f"{node}: the scan inputs must be equally long, but their lengths are {lengths}")
    return zip(*[map(x.select, repeat(0), range(lengths[0])) for x in inputs])


def _single(node: Node, role: str, x: Tensor) -> int:
    if type(x) is not Tensor or x.size != 1 or x.dtype.kind not in "bi":
        raise InvalidArgument(f"{node}: the {role} must be a single value, not {x}")
    value: int = x.values()[0]
    return value
