"""A sequence that a loop carries is packed in a box, so that each length does not need a plan of its own."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument
from ortlet.lowering.boxes import box, is_box, unbox
from ortlet.plan.builder import Plan

Elements: TypeAlias = tuple[Tensor, ...]
AnySequence: TypeAlias = Any  # Elements, or a packed sequence


class Prefix(NamedTuple):
    """The start of a list, which longer sequences may share."""

    elements: list[Tensor]
    length: int


def pack_sequence(plan: Plan, sequence: Any) -> Any:
    return plan.call(lambda elements: [box(Prefix(list(elements), len(elements)))], sequence, pure=False)[0]


def unpack_sequence(plan: Plan, sequence: Any) -> Any:
    if is_packed(sequence):
        return plan.call(_unpack, sequence, pure=False)[0]
    return sequence


def _unpack(boxed: Tensor) -> list[Elements]:
    elements, length = unbox(boxed)
    return [tuple(elements[:length])]


def is_packed(sequence: Elements | Tensor) -> bool:
    if not isinstance(sequence, tuple) and not is_box(sequence):
        raise InvalidArgument(f"{sequence} is not a sequence")
    return not isinstance(sequence, tuple)
