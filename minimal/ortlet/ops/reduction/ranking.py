from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT32
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import normalize_axis
from ortlet.lowering.ranking import first_maximum, rank
from ortlet.lowering.reduction import reduce
from ortlet.plan.builder import Integer, Plan
from ortlet.plan.registry import operator


@operator("TopK")
def top_k_by_attribute(plan: Plan, x: Tensor, *, k: int, axis: int = -1) -> list[Tensor]:
    return rank(plan, x, axis, k)


@operator("TopK", since=10)
def top_k(plan: Plan, x: Tensor, k: Integer, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Tensor]:
    """Any order will do when `sorted` is 0, so the results are always sorted."""
    if k.size != 1:
        raise InvalidArgument(f"k must be one number, not of shape {list(k.shape)}")
    return rank(plan, x, axis, plan.read(k)[0], bool(largest))


def _define_search(op: str, largest: bool) -> None:
    @operator(op)
    def position(plan: Plan, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
        n = x.shape[normalize_axis(axis, x.rank)]
        if select_last_index:
            x = x.slice(axis, n - 1, n, -1)
        negate = not largest and x.dtype.kind == "f"  # a NaN is the minimum too, as it is for ReduceMin
        x = plan.map("neg", x) if negate else x
        if x.dtype is INT32 and x.size:  # which floats do not hold, so they mark where the best is
            best = reduce(plan, "max" if largest else "min", x, [axis % x.rank])
            y = first_maximum(plan, plan.cast(plan.map("equal", x, best), FLOAT), axis % x.rank)
        else:
            y = first_maximum(plan, x, axis % x.rank) if largest or negate else rank(plan, x, axis, 1, largest=False)[1]
        if select_last_index:
            y = plan.map("sub", n - 1, y)
        return y if keepdims else y.select(axis, 0)


_define_search("ArgMax", largest=True)
_define_search("ArgMin", largest=False)
