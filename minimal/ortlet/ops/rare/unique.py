from __future__ import annotations

import math
from collections import Counter
from functools import partial
from typing import Any

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT64
from ortlet.lowering.axes import move_axis, normalize_axis
from ortlet.lowering.gathering import take
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("Unique", since=11)
def unique(plan: Plan, x: Tensor, *, axis: int | None = None, sorted: int = 1) -> list[Tensor]:
    if axis is None:
        x, axis = plan.reshape(x, (x.size,)), 0
    axis = normalize_axis(axis, x.rank)
    readable = plan.cast(x, FLOAT) if x.dtype.kind == "f" and x.dtype.bits < 32 else x
    firsts, groups, counts = plan.call(partial(_group, ascending=bool(sorted)), move_axis(readable, axis, 0))
    return [take(plan, x, firsts, axis), firsts, groups, counts]


def _group(x: Tensor, ascending: bool) -> list[Tensor]:
    """Groups equal slices: where each group first occurs, which group each slice is in, and the groups' sizes."""
    values, width = x.values(), math.prod(x.shape[1:])
    if x.dtype.kind == "f":  # NaNs are one value, which comes last
        values = [(True, 0.0) if math.isnan(value) else (False, value) for value in values]
    slices: list[Any] = (
        values if width == 1 else [tuple(values[i * width : (i + 1) * width]) for i in range(x.shape[0])]
    )
    counts = Counter(slices)
    distinct = sorted(counts) if ascending else list(counts)
    firsts = dict(zip(reversed(slices), reversed(range(len(slices)))))
    groups = {key: group for group, key in enumerate(distinct)}
    return [
        Tensor.from_values(INT64, (len(keys),), [table[key] for key in keys])
        for table, keys in ((firsts, distinct), (groups, slices), (counts, distinct))
    ]
