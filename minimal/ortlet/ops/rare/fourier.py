"""Fourier transforms. A signal's last axis holds a real part, and perhaps an imaginary one."""

from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE
from ortlet.errors import InvalidArgument
from ortlet.lowering.axes import normalize_axis
from ortlet.lowering.operands import read_together
from ortlet.ops.rare.arrays import Array, in_numpy, np
from ortlet.plan.builder import Integer, Plan
from ortlet.plan.registry import operator


@operator("DFT", since=17)
def dft_by_attribute(
    plan: Plan, x: Tensor, length: Integer | None = None, *, axis: int = 1, inverse: int = 0, onesided: int = 0
) -> Tensor:
    return _transform(plan, x, None if length is None else plan.read(length)[0], axis, inverse, onesided)


@operator("DFT", since=20)
def dft(
    plan: Plan,
    x: Tensor,
    length: Integer | None = None,
    axis: Integer | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    lengths, axes = read_together(plan, length, axis)
    return _transform(plan, x, lengths[0] if lengths else None, axes[0] if axes else -2, inverse, onesided)


@operator("STFT", since=17)
def stft(
    plan: Plan,
    x: Tensor,
    frame_step: Integer,
    window: Tensor | None = None,
    frame_length: Integer | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    (step,), lengths = read_together(plan, frame_step, frame_length)
    if x.rank == 2:  # PyTorch exports real signals like this, and onnxruntime takes them
        x = x.reshape(*x.shape, 1)
    if x.rank != 3:
        raise InvalidArgument(f"shape {list(x.shape)} is not of a batch of signals")
    (batch, samples, parts), (outer, along, inner) = x.shape, x.strides
    length = lengths[0] if lengths else samples if window is None else window.size
    if step < 1 or not 0 < length <= samples:
        raise InvalidArgument(f"frames of {length} in steps of {step} do not fit a signal of {samples}")
    frames = x.strided((batch, (samples - length) // step + 1, length, parts), (outer, along * step, along, inner))
    if window is not None:
        if window.shape != (length,):
            raise InvalidArgument(f"a window of shape {list(window.shape)} does not fit frames of {length}")
        # Rounded products can cancel to an exact zero, and vocoders divide a bin's two parts to find its phase.
        frames = plan.map("mul", plan.cast(frames, DOUBLE), plan.cast(window, DOUBLE).reshape(length, 1))
    return plan.cast(_transform(plan, frames, length, 2, 0, onesided), x.dtype)


def _transform(plan: Plan, x: Tensor, length: int | None, axis: int, inverse: int, onesided: int) -> Tensor:
    axis = normalize_axis(axis, x.rank)
    if axis == x.rank - 1 or x.shape[-1] not in (1, 2):
        raise InvalidArgument(f"shape {list(x.shape)} is not of real or complex signals along axis {axis}")
    if onesided and x.shape[-1] != 1 + bool(inverse):
        raise InvalidArgument("a one-sided transform goes from a real signal, and its inverse from a complex spectrum")
    if length is None:
        length = 2 * (x.shape[axis] - 1) if inverse and onesided else x.shape[axis]
    if length < 1:
        raise InvalidArgument(f"a transform cannot have a length of {length}")
    # A size past the limit is refused before NumPy tries it.
    plan.empty(x.dtype, (*x.shape[:axis], length, *x.shape[axis + 1 :]))
    forward, backward = (np.fft.rfft, np.fft.irfft) if onesided else (np.fft.fft, np.fft.ifft)

    def transform(parts: Array) -> Array:
        signal = parts[..., 0] if parts.shape[-1] == 1 else parts[..., 0] + 1j * parts[..., 1]
        y: Array = backward(signal, length, axis) if inverse else forward(signal, length, axis)
        return np.stack((y.real, y.imag), -1) if np.iscomplexobj(y) else y[..., None]

    return in_numpy(plan, transform, x.dtype, x)
