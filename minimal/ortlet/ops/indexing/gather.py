from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import normalize_axis
from ortlet.lowering.constants import positions
from ortlet.lowering.gathering import checked_position, element_picks, pick, take
from ortlet.plan.builder import Integers, Plan
from ortlet.plan.registry import operator


@operator("Gather")
def gather(plan: Plan, x: Tensor, indices: Integers, *, axis: int = 0) -> Tensor:
    if indices.is_concrete and indices.rank == 0:  # mostly a dimension of a shape
        (index,) = indices.values()
        return x.select(axis, index if index >= 0 else checked_position(index, x.shape[normalize_axis(axis, x.rank)]))
    return take(plan, x, indices, normalize_axis(axis, x.rank))


@operator("GatherElements", since=11)
def gather_elements(plan: Plan, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return pick(plan, *element_picks(x, indices, axis))


@operator("GatherND", since=11)
def gather_nd(plan: Plan, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    fits = 0 <= batch_dims < indices.rank and indices.shape[-1] <= x.rank - batch_dims
    if not fits or indices.shape[:batch_dims] != x.shape[:batch_dims]:
        raise InvalidArgument(
            f"indices of shape {list(indices.shape)} do not fit shape {list(x.shape)} with {batch_dims} batch axes"
        )
    return pick(plan, x, indices, range(batch_dims))


@operator("ReverseSequence", since=10)
def reverse_sequence(plan: Plan, x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    if {batch_axis, time_axis} != {0, 1} or x.rank < 2:
        raise InvalidArgument(f"axes {batch_axis} and {time_axis} are not the first two of shape {list(x.shape)}")
    if lengths.shape != (x.shape[batch_axis],):
        raise InvalidArgument(f"{lengths} is not a length for each of {x.shape[batch_axis]} sequences")
    lengths = plan.cast(lengths, INT64).reshape(lengths.size, 1, 1)
    times = positions(plan, x.shape[time_axis]).reshape(x.shape[time_axis], 1)
    mirrored = plan.map("sub", plan.map("sub", lengths, 1), times)
    sources = plan.map("where", plan.map("less", times, lengths), mirrored, times)
    sources = plan.map("where", plan.map("less", lengths, 0), lengths, sources)  # so that the gather refuses it
    table = x.permute(batch_axis, time_axis, *range(2, x.rank))
    return pick(plan, table, sources.permute(batch_axis, time_axis, 2), (batch_axis,), wraps=False)
