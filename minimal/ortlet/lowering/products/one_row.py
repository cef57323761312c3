"""A single row meets each weight once, so a large matrix is read as fast unpacked, and needs no packing."""

from __future__ import annotations

from ortlet._core import GemvStep, Tensor
from ortlet.base.dtype import FLOAT
from ortlet.plan.builder import Plan

# Smaller weights are quick to pack, and short rows would spend their time adding up lanes.
FEWEST_WEIGHTS = 1 << 16
LEAST_DEPTH = 128


def multiply_one_row(plan: Plan, x: Tensor, w: Tensor, y: Tensor) -> bool:
    """Makes y from x and w[outputs, depth], if this is the better way."""
    depth = w.shape[1]
    if x.size != depth or depth < LEAST_DEPTH or w.size < FEWEST_WEIGHTS or w.dtype is not FLOAT or not w.is_contiguous:
        return False
    plan.add(GemvStep(plan.contiguous(x).reshape(depth), w, y))
    return True
