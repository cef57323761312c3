"""Picking elements by position."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import GatherStep, Recordable, Tensor
from ortlet.base.dtype import INT32, INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import inverse, normalize_axis
from ortlet.lowering.joins import concat
from ortlet.plan.builder import Plan

MOST_COLUMNS_COPIED, MANY_ROWS = 6, 128  # so few of so many rows are quicker to copy one by one than to pick
MOST_INDICES_EXAMINED = 512  # for even spacing, which takes about 20 ns each on every plan


def pick(plan: Plan, table: Tensor, indices: Tensor, follows: Sequence[int], *, wraps: bool = True) -> Tensor:
    """y[p] = table[p[follows], indices[p]], where the last axis of `indices` holds coordinates."""
    y = plan.empty(table.dtype, indices.shape[:-1] + table.shape[len(follows) + indices.shape[-1] :])
    plan.add(GatherStep(table, indices, y, follows, wraps))
    return y


def take(plan: Plan, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Puts the indices' axes in the place of one of x. The others keep their order in memory."""
    shape = x.shape[:axis] + indices.shape + x.shape[axis + 1 :]
    are_few = indices.is_concrete and 0 < indices.size <= MOST_INDICES_EXAMINED and indices.dtype in (INT64, INT32)
    if are_few and (spacing := _even_spacing(indices)):
        first, step = spacing
        checked_position(first + (indices.size - 1) * step, x.shape[axis])
        return x.slice(axis, checked_position(first, x.shape[axis]), indices.size, step).reshape(*shape)
    if are_few and indices.size <= MOST_COLUMNS_COPIED and x.strides[axis] == 1 and x.size > MANY_ROWS * x.shape[axis]:
        columns = [x.slice(axis, checked_position(index, x.shape[axis]), 1) for index in indices.values()]
        return concat(plan, *columns, axis=axis).reshape(*shape)

    order = x.order
    depth = order.index(axis)
    x = x.permute(*order)
    picks = plan.reshape(indices, (indices.size, 1)).broadcast_to((*x.shape[:depth], indices.size, 1))
    return pick(plan, x, picks, range(depth)).permute(*inverse(order)).reshape(*shape)


def checked_position(index: int, extent: int) -> int:
    if not -extent <= index < extent:
        raise InvalidArgument(f"index {index} is outside an axis of size {extent}")
    return index % extent


@Recordable
def _even_spacing(tensor: Tensor) -> tuple[int, int] | None:
    """The first index and the step."""
    indices = tensor.values()
    first, last, count = indices[0], indices[-1], len(indices)
    step = indices[1] - first if count > 1 else 0
    spaced = list(range(first, first + count * step, step)) if step else [first] * count
    return (first, step) if indices == spaced and (first < 0) == (last < 0) else None


def element_picks(x: Tensor, indices: Tensor, axis: int) -> tuple[Tensor, Tensor, list[int]]:
    """The table, indices and followed axes that pair each index with one element along an axis.

    Exporters pick whole rows by expanding their indices. Such axes become part of a slice.
    """
    axis, rank = normalize_axis(axis, x.rank), x.rank
    if indices.rank != rank or any(indices.shape[other] > x.shape[other] for other in range(rank) if other != axis):
        raise InvalidArgument(f"indices of shape {list(indices.shape)} do not fit in shape {list(x.shape)}")
    while indices.rank > axis + 1 and indices.size and indices.shape[-1] == x.shape[indices.rank - 1]:
        if indices.shape[-1] > 1 and indices.strides[-1] != 0:
            break
        indices = indices.select(-1, 0)
    others = [other for other in range(indices.rank) if other != axis]
    return x.permute(*others, axis, *range(indices.rank, rank)), indices.reshape(*indices.shape, 1), others
