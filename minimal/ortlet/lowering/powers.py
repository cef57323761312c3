"""Powers, by cheaper functions where the exponent allows."""

from __future__ import annotations

from collections.abc import Callable

from ortlet._core import Tensor
from ortlet.plan.builder import Plan


def power(plan: Plan, x: Tensor, exponent: float) -> Tensor:
    """Of floats."""
    return CHEAP_POWERS[exponent](plan, x) if exponent in CHEAP_POWERS else plan.map("pow", x, exponent)


def square(plan: Plan, x: Tensor) -> Tensor:
    return plan.map("mul", x, x)


def _three_quarters_power(plan: Plan, x: Tensor) -> Tensor:
    root = plan.map("half_power", x)
    return plan.map("mul", root, plan.map("sqrt", root))


# half_power is a square root that treats -0 and minus infinity as pow does.
CHEAP_POWERS: dict[float, Callable[[Plan, Tensor], Tensor]] = {
    1: lambda plan, x: x,
    2: square,
    3: lambda plan, x: plan.map("mul", square(plan, x), x),
    4: lambda plan, x: square(plan, square(plan, x)),
    -1: lambda plan, x: plan.map("reciprocal", x),
    0.5: lambda plan, x: plan.map("half_power", x),
    -0.5: lambda plan, x: plan.map("reciprocal", plan.map("half_power", x)),
    0.75: _three_quarters_power,  # LRN's
}
