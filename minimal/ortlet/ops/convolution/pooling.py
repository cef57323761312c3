from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument
from ortlet.lowering.convolution.patches import positions_of_maxima
from ortlet.lowering.convolution.pooling import average_pool, pool
from ortlet.lowering.precision import widened
from ortlet.lowering.windows import find_pool_window
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("MaxPool")
def max_pool(
    plan: Plan,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    storage_order: int = 0,
    strides: Sequence[int] = (),
    outputs: Sequence[bool],
) -> list[Tensor]:
    window = find_pool_window(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    if x.dtype.bits == 8 and x.dtype.kind in "iu" and len(window) <= 2:
        from ortlet.lowering.convolution.byte_pooling import max_pool_bytes  # late, so that floats can do without it

        y = max_pool_bytes(plan, x, window)
    else:
        y = plan.cast(pool(plan, "maximum", x, window), x.dtype)
    return [y, positions_of_maxima(plan, x, y, window, bool(storage_order))] if any(outputs[1:]) else [y]


@operator("LpPool", since=2)
def lp_pool(
    plan: Plan,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    p: int = 2,
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    if p == 0:
        raise InvalidArgument("p cannot be 0")
    window = find_pool_window(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    powers = plan.map("pow", plan.map("abs", widened(plan, x)), p)
    return plan.cast(plan.map("pow", pool(plan, "sum", powers, window), 1 / p), x.dtype)


operator("AveragePool")(average_pool)
