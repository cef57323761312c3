"""Moves the zero point of uint8 weights to 128, where the kernels need no correction for it."""

from __future__ import annotations

import numpy as np

from ortlet.base.dtype import DType
from ortlet.optimize.matcher import Matcher, pattern
from ortlet.optimize.pattern import Declined, decline_unless, operand
from ortlet.optimize.rewrite import Replacement, new_constant, rewired
from ortlet_full.common.arrays import Array, to_array, to_tensor

_CENTER = 128
# Where the weights and their zero point are among the inputs.
_POSITIONS = {"ConvInteger": (1, 3), "MatMulInteger": (1, 3), "QLinearConv": (3, 5), "QLinearMatMul": (3, 5)}


@pattern("WeightCentering", *_POSITIONS)
def center_weights(matcher: Matcher) -> Replacement:
    """There is room if they span no more than half a byte's range on either side, as with `reduce_range`."""
    node = matcher.target
    of_weights, of_zero = _POSITIONS[node.op]
    weights, given = operand(node, of_weights), node.input(of_zero)
    zero = to_tensor(np.zeros((), np.uint8)) if given is None else given.constant
    if weights.constant is None or zero is None or len(weights.uses) > 1 or weights.times_returned:
        raise Declined
    decline_unless(weights.constant.dtype is zero.dtype is DType.UINT8 and weights.constant.rank >= 2)
    w, zeros = to_array(weights.constant), to_array(zero)
    channel_axis = 0 if "Conv" in node.op else w.ndim - 1
    decline_unless(w.size and zeros.shape in ((), (1,), (w.shape[channel_axis],)) and (zeros != _CENTER).any())

    others = tuple(axis for axis in range(w.ndim) if axis != channel_axis)
    shifts: Array = np.expand_dims(_CENTER - zeros.ravel().astype(np.int16), others)
    lowest, highest = w.min(others, keepdims=True), w.max(others, keepdims=True)
    decline_unless((lowest + shifts).min() >= 0 and (highest + shifts).max() <= 255)
    inputs = [node.input(position) for position in range(max(len(node.inputs), of_zero + 1))]
    inputs[of_weights] = new_constant(to_tensor(w + shifts.astype(np.uint8)))  # a negative shift wraps into place
    inputs[of_zero] = new_constant(to_tensor(np.full_like(zeros, _CENTER)))
    return Replacement(rewired(node, inputs, node.outputs))
