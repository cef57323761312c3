"""A depthwise convolution over the tokens so far, whose last few are its state."""

from __future__ import annotations

import math

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.activations import swish
from ortlet.lowering.joins import concat
from ortlet.lowering.refusals import refuse
from ortlet.ops.language.states import initial_state, spans
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.CausalConvWithState")
def causal_conv(
    plan: Plan,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    past: Tensor | None = None,
    *,
    activation: str = "none",
    channels_last: int = 0,
    dilation: int = 1,
    input_channel_offset: int = 0,
    input_channels: int = 0,
    ndim: int = 1,
    state_channels_last: int = -1,
    state_length: int = 0,
    state_update_capacity: int = 0,
    state_window: int = 0,
) -> list[Tensor]:
    refuse(input_channel_offset=input_channel_offset, input_channels=input_channels, state_length=state_length)
    refuse(state_update_capacity=state_update_capacity, state_window=state_window)
    refuse(ndim=ndim != 1, state_channels_last=state_channels_last not in (-1, channels_last))
    if x.rank < 3 or (x.rank > 3 and not channels_last):
        raise InvalidArgument(f"{x} is not a batch of sequences")
    time = 1 if channels_last else 2
    past = initial_state(past, x, (*x.shape[:time], _reach(w, dilation), *x.shape[time + 1 :]))
    if channels_last:
        flat_x, flat_past = (plan.reshape(part, (*part.shape[:2], math.prod(x.shape[2:]))) for part in (x, past))
        y, present = _convolve(plan, flat_x, flat_past, w, bias, dilation, activation)
        return [y.reshape(*x.shape), present.reshape(*past.shape)]
    results = _convolve(plan, x.move_axis(1, 2), past.move_axis(1, 2), w, bias, dilation, activation)
    return [result.move_axis(2, 1) for result in results]


@operator("com.microsoft.VarlenCausalConvWithState")
def packed_causal_conv(
    plan: Plan,
    x: Tensor,
    w: Tensor,
    boundaries: Tensor,
    bias: Tensor | None,
    past: Tensor,
    capture_count: Tensor | None = None,
    kernel_delta: Tensor | None = None,
    previous_mask: Tensor | None = None,
    *,
    activation: str = "none",
    delta_offset: int = 0,
    dilation: int = 1,
    group_size: int = 1,
    state_update_capacity: int = 0,
) -> list[Tensor]:
    refuse(state_update_capacity=state_update_capacity, capture_count=capture_count, kernel_delta=kernel_delta)
    refuse(previous_mask=previous_mask, delta_offset=delta_offset, group_size=group_size != 1)
    if x.rank != 2:
        raise InvalidArgument(f"{x} is not a matrix of tokens")
    sequences, tokens = spans(plan, boundaries, x.shape[0]), x.reshape(1, *x.shape)
    past = initial_state(past, x, (len(sequences), x.shape[1], _reach(w, dilation))).move_axis(1, 2)
    ys, presents = zip(
        *[
            _convolve(plan, tokens.slice(1, *span), past.slice(0, index, 1), w, bias, dilation, activation)
            for index, span in enumerate(sequences)
        ]
    )
    updates = plan.constant(x.dtype, (len(sequences), 0, x.shape[1]), ())
    return [concat(plan, *ys, axis=1).select(0, 0), concat(plan, *presents, axis=0).move_axis(2, 1), updates]


def _reach(w: Tensor, dilation: int) -> int:
    if w.rank != 3 or w.shape[1] != 1 or w.shape[2] < 1 or dilation < 1:
        raise InvalidArgument(f"{w} with dilation {dilation} is not a kernel for each channel")
    return (w.shape[2] - 1) * dilation


def _convolve(
    plan: Plan, x: Tensor, past: Tensor, w: Tensor, bias: Tensor | None, dilation: int, activation: str
) -> tuple[Tensor, Tensor]:
    """Of [batch, tokens, channels]. Kernels have about 4 taps, which make one elementwise step."""
    _, length, channels = x.shape
    if w.shape[0] != channels or (bias and bias.shape != (channels,)):
        raise InvalidArgument(f"the kernels {w} or the bias {bias} do not fit {channels} channels")
    if activation not in ("none", "silu", "swish"):
        raise InvalidArgument(f"there is no activation {activation!r}")
    history = concat(plan, past, x, axis=1)
    wide, taps = plan.cast(history, FLOAT), plan.prepack(_by_tap, (w,))
    y = plan.scalar(FLOAT, 0) if bias is None else plan.cast(bias, FLOAT)
    for tap in range(w.shape[2]):
        y = plan.map("add", plan.map("mul", wide.slice(1, tap * dilation, length), taps.select(0, tap)), y)
    return plan.cast(y if activation == "none" else swish(plan, y), x.dtype), history.slice(1, length, past.shape[1])


def _by_tap(plan: Plan, w: Tensor) -> Tensor:
    return plan.copy(plan.cast(w, FLOAT).select(1, 0).permute(1, 0))
