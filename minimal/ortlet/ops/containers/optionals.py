"""An optional is the value that it holds, or None."""

from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import BOOL
from ortlet.errors import InvalidArgument
from ortlet.plan.builder import Data, Plan
from ortlet.plan.registry import operator


@operator("Optional", since=15)
def optional(plan: Plan, value: Data = None, *, type: object = None) -> Data:
    return value


@operator("OptionalHasElement", since=15)
def optional_has_element(plan: Plan, value: Data = None) -> Tensor:
    return plan.scalar(BOOL, value is not None)


@operator("OptionalGetElement", since=15)
def optional_get_element(plan: Plan, value: Data) -> Data:
    if value is None:
        raise InvalidArgument("the optional is empty")
    return value
