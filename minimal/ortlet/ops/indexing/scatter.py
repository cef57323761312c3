from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import normalize_axis
from ortlet.lowering.constants import positions
from ortlet.lowering.gathering import element_picks
from ortlet.lowering.scattering import floor_divide, reduce_into, require_updates, scatter, scatter_nd
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("Scatter", since=9)
@operator("ScatterElements", since=11)
def scatter_elements(
    plan: Plan, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    require_updates(updates, x, indices.shape)
    return reduce_into(plan, x, lambda y: element_picks(y, indices, axis), updates, reduction)


operator("ScatterND", since=11)(scatter_nd)


@operator("TensorScatter", since=24)
def tensor_scatter(
    plan: Plan, cache: Tensor, updates: Tensor, starts: Tensor | None = None, *, axis: int = -2, mode: str = "linear"
) -> Tensor:
    axis = normalize_axis(axis, cache.rank)
    if axis == 0 or mode not in ("linear", "circular"):
        raise InvalidArgument(f"a cache cannot be written along axis {axis} in mode {mode!r}")
    batch, capacity = cache.shape[0], cache.shape[axis]
    length = min(updates.shape[axis] if updates.rank > axis else 0, capacity)
    require_updates(updates, cache, (*cache.shape[:axis], length, *cache.shape[axis + 1 :]))
    places = positions(plan, length).reshape(length, 1)
    if starts is not None:
        if starts.shape != (batch,):
            raise InvalidArgument(f"{starts} is not a place to write for each of {batch} sequences")
        places = plan.map("add", plan.cast(starts, INT64).reshape(batch, *(1,) * (axis + 1)), places)
    if mode == "circular":
        _, places = floor_divide(plan, places, plan.scalar(INT64, capacity))
    places = places.broadcast_to((*updates.shape[: axis + 1], 1))
    return scatter(plan, cache, lambda y: (y, places, range(axis)), updates, None, wraps=False)
