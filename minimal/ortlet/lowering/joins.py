"""Tensors that are put together from pieces."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import CopyStep, Tensor
from ortlet.base.dtype import INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import normalize_axis
from ortlet.plan.builder import Plan

LONGEST_SHAPE = 16


def concat(plan: Plan, *pieces: Tensor, axis: int) -> Tensor:
    extents: list[int] = []
    for piece in pieces:  # most joins put a shape together, which needs no steps
        if not (piece.is_concrete and piece.rank == 1 and piece.dtype is INT64 and piece.size <= LONGEST_SHAPE):
            break
        extents += piece.values()
    else:
        normalize_axis(axis, 1)
        return Tensor.from_values(INT64, (len(extents),), extents)

    rank = pieces[0].rank
    axis = normalize_axis(axis, rank)
    # As in onnxruntime, the other sizes of a piece that adds nothing do not matter.
    pieces = tuple([piece for piece in pieces if piece.rank != rank or piece.shape[axis]]) or pieces
    largest = max(pieces, key=lambda piece: piece.size)
    before, after = largest.shape[:axis], largest.shape[axis + 1 :]
    for piece in pieces:
        fits = piece.rank == rank and (piece.shape[:axis], piece.shape[axis + 1 :]) == (before, after)
        if not fits or piece.dtype is not largest.dtype:
            raise InvalidArgument(f"{piece} cannot be joined to {largest} along axis {axis}")
    if len(pieces) == 1:
        return largest
    y = plan.empty(largest.dtype, (*before, sum(piece.shape[axis] for piece in pieces), *after), largest.order)
    steps, start = [], 0
    for piece in pieces:
        steps.append(CopyStep(piece, y.slice(axis, start, piece.shape[axis])))
        start += piece.shape[axis]
    plan.add(*steps)
    return y


def pad_with(
    plan: Plan,
    x: Tensor,
    before: Sequence[int],
    after: Sequence[int],
    value: Tensor,
    order: Sequence[int] | None = None,
) -> Tensor:
    """A dense copy of `x` inside a border of one value."""
    y = inner = plan.empty(x.dtype, [sum(sizes) for sizes in zip(before, x.shape, after, strict=True)], order)
    borders = []
    for axis, extent in enumerate(x.shape):
        if before[axis] or after[axis]:
            borders += [inner.slice(axis, 0, before[axis]), inner.slice(axis, before[axis] + extent, after[axis])]
            inner = inner.slice(axis, before[axis], extent)
    plan.add(CopyStep(x, inner), *[CopyStep(value.broadcast_to(part.shape), part) for part in borders if part.size])
    return y
