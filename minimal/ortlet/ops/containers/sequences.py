"""A sequence is a tuple while planning, so most of these operators leave no step.

One that a loop carries is packed in a box instead. Otherwise each length would need a plan of its own, and building a
sequence would take quadratic time.
"""

from __future__ import annotations

from itertools import accumulate
from typing import Any

from ortlet._core import Tensor
from ortlet.base.dtype import INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import normalize_axis
from ortlet.lowering.boxes import box, unbox
from ortlet.lowering.joins import concat
from ortlet.lowering.sequences import AnySequence, Elements, Prefix, is_packed, unpack_sequence
from ortlet.plan.builder import Integers, Plan
from ortlet.plan.registry import operator


def _index(position: Tensor | None, length: int, places: int) -> int:
    """One of `places`, by default the last. A negative position counts back from `length`."""
    if position is not None and (position.size != 1 or position.dtype.kind != "i"):
        raise InvalidArgument(f"a position in a sequence must be one integer, not {position}")
    index: int = places - 1 if position is None else position.values()[0]
    if not -length <= index < places:
        raise InvalidArgument(f"position {index} is outside a sequence of {length}")
    return index + length if index < 0 else index


def _settled(plan: Plan, position: Tensor | None) -> Tensor | None:
    return None if position is None else plan.materialize(position)[0]


def _check_types(*tensors: Tensor) -> None:
    for x in tensors:
        if x.dtype is not tensors[0].dtype:
            raise InvalidArgument(f"a sequence of {tensors[0].dtype} cannot hold {x}")


@operator("SequenceEmpty", since=11)
def sequence_empty(plan: Plan, *, dtype: int = 1) -> Elements:
    return ()  # it takes the type of what is put in it


@operator("SequenceConstruct", since=11)
def sequence_construct(plan: Plan, *tensors: Tensor) -> Elements:
    _check_types(*tensors)
    return tensors


@operator("SequenceLength", since=11)
def sequence_length(plan: Plan, sequence: AnySequence) -> Any:
    if is_packed(sequence):
        return plan.call(lambda boxed: [Tensor.from_values(INT64, (), [unbox(boxed).length])], sequence)[0]
    return plan.scalar(INT64, len(sequence))


@operator("SequenceAt", since=11)
def sequence_at(plan: Plan, sequence: AnySequence, position: Tensor) -> Any:
    if is_packed(sequence) or not position.is_concrete:  # what follows then depends on the element's shape alone
        return plan.call(_element, sequence, position)[0]
    return _element(sequence, position)[0]


def _element(sequence: Elements | Tensor, position: Tensor) -> list[Tensor]:
    elements, length = (sequence, len(sequence)) if isinstance(sequence, tuple) else unbox(sequence)
    return [elements[_index(position, length, length)]]


@operator("SequenceInsert", since=11)
def sequence_insert(plan: Plan, sequence: AnySequence, x: Tensor, position: Tensor | None = None) -> Any:
    if is_packed(sequence):
        return plan.call(_insert_packed, sequence, x, position, pure=False)[0]
    _check_types(*sequence[:1], x)
    index = _index(_settled(plan, position), len(sequence), len(sequence) + 1)
    return (*sequence[:index], x, *sequence[index:])


def _insert_packed(boxed: Tensor, x: Tensor, position: Tensor | None) -> list[Tensor]:
    elements, length = unbox(boxed)
    _check_types(*elements[: min(length, 1)], x)
    index = _index(position, length, length + 1)
    if index != len(elements):  # others may be looking at what would move
        elements = elements[:length]
    elements.insert(index, x)
    return [box(Prefix(elements, length + 1))]


@operator("SequenceErase", since=11)
def sequence_erase(plan: Plan, sequence: AnySequence, position: Tensor | None = None) -> Any:
    if is_packed(sequence):
        return plan.call(_erase_packed, sequence, position, pure=False)[0]
    index = _index(_settled(plan, position), len(sequence), len(sequence))
    return sequence[:index] + sequence[index + 1 :]


def _erase_packed(boxed: Tensor, position: Tensor | None) -> list[Tensor]:
    elements, length = unbox(boxed)
    index = _index(position, length, length)
    return [
        box(Prefix(elements if index == length - 1 else elements[:index] + elements[index + 1 : length], length - 1))
    ]


def _require_room(plan: Plan, length: int) -> None:
    """The views take memory of their own, however little they hold."""
    plan.require_memory(f"a sequence of {length:,} tensors", length * Tensor.__basicsize__)


@operator("SplitToSequence", since=11)
def split_to_sequence(
    plan: Plan, x: Tensor, split: Integers | None = None, *, axis: int = 0, keepdims: int = 1
) -> Elements:
    extent = x.shape[normalize_axis(axis, x.rank)]
    if split is None:
        _require_room(plan, extent)
        return tuple([x.slice(axis, i, 1) if keepdims else x.select(axis, i) for i in range(extent)])
    sizes = plan.read(split)
    if split.rank == 0 and sizes[0] > 0:
        _require_room(plan, extent // sizes[0])
        sizes = [min(sizes[0], extent - start) for start in range(0, extent, sizes[0])]
    elif split.rank == 0 or sum(sizes) != extent:
        raise InvalidArgument(f"an axis of {extent} cannot be split into parts of {sizes}")
    return tuple([x.slice(axis, start, size) for start, size in zip(accumulate(sizes, initial=0), sizes)])


@operator("ConcatFromSequence", since=11)
def concat_from_sequence(plan: Plan, sequence: AnySequence, *, axis: int, new_axis: int = 0) -> Tensor:
    pieces = unpack_sequence(plan, sequence)
    if not pieces:
        raise InvalidArgument("an empty sequence cannot be joined")
    if new_axis:
        axis = normalize_axis(axis, pieces[0].rank + 1)
        pieces = [x.reshape(*x.shape[:axis], 1, *x.shape[axis:]) for x in pieces]
    return concat(plan, *pieces, axis=axis)
