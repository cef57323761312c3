from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE
from ortlet.errors import InvalidArgument
from ortlet.lowering.cumulative import accumulate
from ortlet.plan.builder import Integer, Plan
from ortlet.plan.registry import operator


def _define_accumulation(op: str, name: str, since: int) -> None:
    @operator(op, since=since)
    def accumulated(plan: Plan, x: Tensor, axis: Integer, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
        if axis.size != 1:
            raise InvalidArgument(f"the axis must be one number, not of shape {list(axis.shape)}")
        return accumulate(plan, name, x, plan.read(axis)[0], bool(exclusive), bool(reverse))


_define_accumulation("CumSum", "sum", since=11)
_define_accumulation("CumProd", "product", since=26)


@operator("LogCumSumExp", since=29)
def log_cum_sum_exp(plan: Plan, x: Tensor, *, axis: int = 0) -> Tensor:
    return plan.cast(accumulate(plan, "log_sum_exp", plan.cast(x, DOUBLE), axis), x.dtype)
