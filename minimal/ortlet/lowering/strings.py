"""Finding and comparing strings."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ortlet._core import Recordable, StringStep, Tensor, broadcast_shapes
from ortlet.base.dtype import BOOL, INT64, STRING
from ortlet.errors import InvalidArgument
from ortlet.plan.builder import Plan


def position_finder(keys: Sequence[str]) -> Callable[[Plan, Tensor], Tensor]:
    """Gives the last position of each string among the keys, or their count if it is none of them."""
    table = {key: position for position, key in enumerate(keys)}
    step = Recordable(lambda x, y: StringStep("find", x, y, table, len(keys)))  # a recipe can hold no dict

    def find(plan: Plan, x: Tensor) -> Tensor:
        positions = plan.empty(INT64, x.shape)
        plan.add(step(plan.contiguous(x), positions))
        return positions

    return find


def require_strings(*tensors: Tensor) -> None:
    for x in tensors:
        if x.dtype is not STRING:
            raise InvalidArgument(f"it takes strings, not {x}")


def equal_strings(plan: Plan, a: Tensor, b: Tensor) -> Tensor:
    require_strings(a, b)
    y = plan.empty(BOOL, broadcast_shapes(a.shape, b.shape))
    a, b = (plan.contiguous(x.broadcast_to(y.shape)) for x in (a, b))
    plan.add(StringStep("compare", a, y, b))
    return y
