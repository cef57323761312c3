"""Writing elements by position."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ortlet._core import CopyStep, ScatterStep, Tensor
from ortlet.base.dtype import DOUBLE
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.gathering import pick
from ortlet.plan.builder import Plan, wider

# Says where in a tensor the updates go: a table, indices and followed axes, as `pick` takes them.
Picks: TypeAlias = Callable[[Tensor], tuple[Tensor, Tensor, Sequence[int]]]


def scatter_nd(plan: Plan, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    if indices.rank == 0 or indices.shape[-1] > x.rank:
        raise InvalidArgument(f"indices of shape {list(indices.shape)} do not fit shape {list(x.shape)}")
    require_updates(updates, x, indices.shape[:-1] + x.shape[indices.shape[-1] :])
    return reduce_into(plan, x, lambda y: (y, indices, ()), updates, reduction)


def require_updates(updates: Tensor, x: Tensor, shape: tuple[int, ...]) -> None:
    if updates.shape != shape or updates.dtype is not x.dtype:
        raise InvalidArgument(f"the updates must be {x.dtype} of shape {list(shape)}, not {updates}")


def scatter(plan: Plan, x: Tensor, picks: Picks, updates: Tensor, function: str | None, wraps: bool = True) -> Tensor:
    """A copy of x with the updates written over its picks, or combined with them by an elementwise function."""
    y = plan.empty(x.dtype, x.shape)
    table, indices, follows = picks(y)
    if updates.size and not x.size:  # steps with nothing to write never run, so this one could not object
        raise InvalidArgument(f"no index is inside shape {list(x.shape)}")
    plan.add(CopyStep(x, y), ScatterStep(table, indices, plan.contiguous(updates), follows, wraps, function))
    return y


def reduce_into(plan: Plan, x: Tensor, picks: Picks, updates: Tensor, reduction: str) -> Tensor:
    if reduction == "none":
        return scatter(plan, x, picks, updates, None)
    if reduction == "mean":
        return _mean(plan, x, picks, updates)
    if reduction not in ("add", "mul", "max", "min"):
        raise InvalidArgument(f"there is no reduction {reduction!r}")
    dtype = x.dtype if plan.has_function(reduction, x.dtype) else wider(x.dtype)
    if dtype is None:
        raise Unsupported(f"there is no {reduction} of {x.dtype}")
    return plan.cast(scatter(plan, plan.cast(x, dtype), picks, plan.cast(updates, dtype), reduction), x.dtype)


def _mean(plan: Plan, x: Tensor, picks: Picks, updates: Tensor) -> Tensor:
    """Divides before it adds, so that no sum overflows. The remainders of integers are added apart, to be exact."""
    if x.dtype.kind not in "fiu":
        raise InvalidArgument(f"there is no mean of {x.dtype}")
    dtype = DOUBLE if x.dtype.kind == "f" else wider(x.dtype) or x.dtype
    one = plan.scalar(dtype, 1)
    counts = scatter(plan, one.broadcast_to(x.shape), picks, one.broadcast_to(updates.shape), "add")
    old, new = (plan.cast(x, dtype), counts), (plan.cast(updates, dtype), pick(plan, *picks(counts)))
    if dtype is DOUBLE:
        return plan.cast(scatter(plan, plan.map("div", *old), picks, plan.map("div", *new), "add"), x.dtype)
    quotients, remainders = [
        scatter(plan, ours, picks, theirs, "add")
        for ours, theirs in zip(floor_divide(plan, *old), floor_divide(plan, *new))
    ]
    return plan.cast(plan.map("add", quotients, plan.map("div", remainders, counts)), x.dtype)


def floor_divide(plan: Plan, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Python's divmod, for integers with b > 0."""
    truncated = plan.map("div", a, b)
    too_high = plan.map("less", a, plan.map("mul", truncated, b))
    quotient = plan.map("sub", truncated, plan.cast(too_high, a.dtype))
    return quotient, plan.map("sub", a, plan.map("mul", quotient, b))
