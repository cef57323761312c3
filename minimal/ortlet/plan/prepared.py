"""Operators whose attributes are tables, which are worth reading once for each node rather than for each plan."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from ortlet.plan.builder import Plan

Lowering: TypeAlias = Callable[..., Any]  # takes the plan and the inputs


class Prepared:
    """Makes an operator of a function that takes the attributes and returns a lowering. A program calls it at load."""

    def __init__(self, prepare: Callable[..., Lowering]) -> None:
        self.prepare = prepare

    def __call__(self, plan: Plan, *inputs: Any, **attributes: Any) -> Any:
        return self.prepare(**attributes)(plan, *inputs)


class Coroutine(Prepared):
    """For an operator that runs its subgraphs itself, so that its lowering is a generator: see `runtime.coroutines`."""
