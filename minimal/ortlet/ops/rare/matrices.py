from __future__ import annotations

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument
from ortlet.ops.rare.arrays import Array, in_numpy, np
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("Det", since=11)
def determinant(plan: Plan, x: Tensor) -> Tensor:
    return in_numpy(plan, np.linalg.det, x.dtype, _square(x))


@operator("com.microsoft.Inverse")
def inverse(plan: Plan, x: Tensor) -> Tensor:
    return in_numpy(plan, _invert, x.dtype, _square(x))


def _square(x: Tensor) -> Tensor:
    if x.rank < 2 or x.shape[-1] != x.shape[-2]:
        raise InvalidArgument(f"shape {list(x.shape)} is not of square matrices")
    return x


def _invert(x: Array) -> Array:
    """A singular matrix gives NaNs, and does not spoil the others."""
    try:
        return np.linalg.inv(x)
    except np.linalg.LinAlgError:
        return np.full(x.shape, np.nan) if x.ndim == 2 else np.stack([_invert(part) for part in x])
