"""Values that are needed while planning."""

from __future__ import annotations

from typing import Any

from ortlet._core import Tensor
from ortlet.plan.builder import Plan


def read_together(plan: Plan, *tensors: Tensor | None) -> list[Any]:
    """The elements of each tensor, or None for an input that is left out. It ends one segment at most."""
    settled = iter(plan.materialize(*[tensor for tensor in tensors if tensor is not None]))
    return [None if tensor is None else _values(plan, next(settled)) for tensor in tensors]


def _values(plan: Plan, concrete: Tensor) -> list[Any]:
    return concrete.values() if concrete.itemsize >= 4 else plan.read(concrete)


def eager_plan() -> Plan:
    """For concrete tensors of any size: it does their work at once and, unlike `Plan.prepack`, keeps nothing."""
    plan = Plan()
    plan.eager = True
    return plan
