"""MurmurHash3, in its 32-bit form, which scikit-learn's FeatureHasher is converted to."""

from __future__ import annotations

from ortlet._core import RoutineStep, StringStep, Tensor
from ortlet.base.dtype import INT32, STRING, DType
from ortlet.errors import InvalidArgument
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.MurmurHash3")
def murmur_hash(plan: Plan, x: Tensor, *, positive: int = 1, seed: int = 0) -> Tensor:
    if x.dtype is not STRING and (x.dtype.kind not in "fiu" or x.dtype.bits < 32):
        raise InvalidArgument(f"it takes strings, or numbers of 32 or 64 bits, not {x}")
    keys, y = plan.contiguous(x).reshape(x.size), plan.empty(INT32, (x.size,))
    if x.dtype is STRING:
        plan.add(StringStep("hash", keys, y, seed % 2**32))
    else:
        plan.add(RoutineStep("murmur", (keys,), (y,), (seed % 2**32,)))
    hashes = y.reshape(*x.shape)
    return hashes.bitcast(DType.UINT32) if positive == 1 else hashes
