from __future__ import annotations

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument
from ortlet.ops.rare.arrays import in_numpy, np
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("Det", since=11)
def determinant(plan: Plan, x: Tensor) -> Tensor:
    if x.rank < 2 or x.shape[-1] != x.shape[-2]:
        raise InvalidArgument(f"shape {list(x.shape)} is not of square matrices")
    return in_numpy(plan, np.linalg.det, x.dtype, x)
