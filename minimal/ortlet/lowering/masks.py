"""From a mask to the positions that it selects."""

from __future__ import annotations

from ortlet._core import CountStep, NonZeroStep, Tensor
from ortlet.base.dtype import BOOL, INT64
from ortlet.lowering.operands import eager_plan
from ortlet.plan.builder import Plan


def nonzero(plan: Plan, x: Tensor) -> Tensor:
    """What follows is planned for the count alone. If x is concrete, so is the count, and the segment goes on."""
    masking = eager_plan() if x.is_concrete else plan
    mask = masking.contiguous(masking.cast(x, BOOL))
    count = plan.empty(INT64, ())
    plan.add(CountStep(mask, count))
    y = plan.empty(INT64, (x.rank, *plan.read(count)))
    plan.add(NonZeroStep(mask, y))
    return y
