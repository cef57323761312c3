from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import distinct_axes
from ortlet.lowering.powers import square
from ortlet.lowering.precision import real, widened
from ortlet.lowering.reduction import global_average_pool, mean, norm, reduce, total
from ortlet.plan.builder import Integers, Plan
from ortlet.plan.registry import operator

Reduction = Callable[[Plan, Tensor, Sequence[int]], Tensor]


def _log_sum_exp(plan: Plan, x: Tensor, axes: Sequence[int]) -> Tensor:
    """Taking off the maximum keeps the exponentials finite, unless it is infinite itself."""
    maximum = reduce(plan, "max", x, axes)
    shift = plan.map("where", plan.map("less", plan.map("abs", maximum), math.inf), maximum, 0)
    return plan.map("add", plan.map("log", total(plan, plan.map("exp", plan.map("sub", x, shift)), axes)), shift)


def define_reduction(op: str, reduction: Reduction, widen: Callable[[Plan, Tensor], Tensor] | None = None) -> None:
    """The axes are an attribute in older versions, and an input in newer ones."""

    @operator(op)
    def over_axes(
        plan: Plan,
        x: Tensor,
        axes_input: Integers | None = None,
        *,
        axes: Sequence[int] = (),
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Tensor:
        chosen = distinct_axes(axes if axes_input is None else plan.read(axes_input), x.rank)
        if not chosen and not noop_with_empty_axes:
            chosen = list(range(x.rank))
        y = reduction(plan, x, chosen) if widen is None else plan.cast(reduction(plan, widen(plan, x), chosen), x.dtype)
        return y if keepdims else y.reshape(*[extent for axis, extent in enumerate(y.shape) if axis not in chosen])


define_reduction("ReduceSum", total)
define_reduction("ReduceProd", lambda plan, x, axes: reduce(plan, "product", x, axes))
define_reduction("ReduceMax", lambda plan, x, axes: reduce(plan, "max", x, axes))
define_reduction("ReduceMin", lambda plan, x, axes: reduce(plan, "min", x, axes))
define_reduction("ReduceMean", mean)
define_reduction("ReduceSumSquare", lambda plan, x, axes: total(plan, square(plan, x), axes), widened)
define_reduction("ReduceL1", lambda plan, x, axes: total(plan, plan.map("abs", x), axes), widened)
define_reduction("ReduceL2", lambda plan, x, axes: norm(plan, x, axes, 2), real)
define_reduction("ReduceLogSum", lambda plan, x, axes: plan.map("log", total(plan, x, axes)), real)
define_reduction("ReduceLogSumExp", _log_sum_exp, real)
operator("GlobalAveragePool")(global_average_pool)


@operator("GlobalMaxPool")
def global_max_pool(plan: Plan, x: Tensor) -> Tensor:
    return reduce(plan, "max", x, range(2, x.rank))


@operator("GlobalLpPool")
def global_lp_pool(plan: Plan, x: Tensor, *, p: float = 2) -> Tensor:
    if p <= 0:
        raise InvalidArgument(f"p must be positive, not {p}")
    return plan.cast(norm(plan, real(plan, x), range(2, x.rank), p), x.dtype)
