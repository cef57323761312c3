"""A Python object travels through a plan as a tensor of one cell, of which the plan knows only that."""

from __future__ import annotations

from typing import Any, TypeAlias

from ortlet._core import Tensor
from ortlet.base.dtype import DType
from ortlet.plan.builder import Data

OBJECT = DType.OBJECT
Box: TypeAlias = Tensor


def box(content: object) -> Box:
    return Tensor.from_values(OBJECT, (), (content,))


def unbox(boxed: Box) -> Any:
    return boxed.values()[0]


def is_box(value: Data) -> bool:
    return isinstance(value, Tensor) and value.dtype is OBJECT and value.rank == 0
