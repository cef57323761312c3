"""A WAV file as the samples that an input takes. Python's `wave` will not do: it reads no floats."""

from __future__ import annotations

import argparse
import struct
from typing import Any

from ortlet._core import Tensor
from ortlet.base.dtype import DType
from ortlet.cli.terminal import format_shape
from ortlet.errors import InvalidArgument
from ortlet.graph.types import TensorType
from ortlet.interop.arrays import from_lists

_INTEGERS, _FLOATS, _EXTENSIBLE = 1, 3, 0xFFFE
_WIDTHS = {_INTEGERS: (1, 2, 3, 4), _FLOATS: (4, 8)}


def read_sound(data: bytes, wanted: TensorType, _: argparse.Namespace) -> tuple[Tensor, list[str]]:
    """The tensor, and what was done to make it."""
    if wanted.dtype.kind != "f" and wanted.dtype is not DType.INT16:
        raise InvalidArgument(f"sound can be given as floats or int16, not as {wanted}")
    tracks, rate = _decode(data)
    steps = [f"{len(tracks[0]) / rate:.2f} s at {rate} Hz (not resampled)"]
    declared = wanted.shape or ()
    time = _time_axis(declared)
    shape = [size if isinstance(size, int) else 1 for size in declared]
    if 2 in shape[:time] + shape[time + 1 :]:
        if len(tracks) > 2:
            raise InvalidArgument(f"it has {len(tracks)} channels, and the input takes 2")
        steps.append("stereo" if len(tracks) == 2 else "the one channel twice")
        tracks = [tracks[0], tracks[-1]]
    elif len(tracks) > 1:
        steps.append(f"{len(tracks)} channels mixed into one")
        tracks = [[sum(frame) / len(frame) for frame in zip(*tracks)]]

    length = len(tracks[0])
    if not isinstance(declared[time], int):
        shape[time] = length
    elif shape[time] != length:
        steps.append(f"{'cut' if shape[time] < length else 'padded with silence'} to {shape[time]} samples")
        tracks = [(track + [0.0] * (shape[time] - length))[: shape[time]] for track in tracks]
    samples = [sample for row in (zip(*tracks) if 2 in shape[time + 1 :] else tracks) for sample in row]
    if wanted.dtype is DType.INT16:
        samples = [round(max(-32768, min(32767, sample * 32768))) for sample in samples]
    return from_lists(samples, wanted.dtype).reshape(*shape), steps


def _time_axis(shape: tuple[Any, ...]) -> int:
    """The long one, or else the last free one. The others are of size 1 or free, but for two channels."""
    long = [axis for axis, size in enumerate(shape) if isinstance(size, int) and size not in (1, 2)]
    free = [axis for axis, size in enumerate(shape) if not isinstance(size, int)]
    is_spectrum = len(long) > 1 or bool(long and any(free))  # a long axis beside a free one that is not the batch
    if is_spectrum or not long + free or shape.count(2) > 1:
        raise InvalidArgument(f"the shape {format_shape(shape)} is not that of samples: give features as a .npy file")
    return long[0] if long else free[-1]


def _chunks(data: bytes) -> dict[bytes, bytes]:
    chunks, start = {}, 12
    while start + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, start)
        if name == b"data" and size == 0:  # a recorder that writes to a pipe leaves this, or a size beyond the end
            size = len(data)
        chunks[name] = data[start + 8 : start + 8 + size]
        start += 8 + size + size % 2
    return chunks


def _decode(data: bytes) -> tuple[list[list[float]], int]:
    """Each channel's samples, from -1 to 1, and their rate."""
    chunks = _chunks(data)
    header, body = chunks.get(b"fmt ", b""), chunks.get(b"data", b"")
    if data[:4] != b"RIFF" or len(header) < 16:
        raise InvalidArgument("it is not a little-endian RIFF WAV file, or is damaged")
    encoding, channels, rate, _, frame_bytes = struct.unpack_from("<HHIIH", header)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(header[24:26], "little")  # the start of the subformat's GUID
    width = frame_bytes // channels if channels and rate else 0
    if width not in _WIDTHS.get(encoding, ()) or frame_bytes % channels:
        raise InvalidArgument(f"its samples (format {encoding}) are compressed or damaged: save it as 16-bit PCM")
    body = body[: len(body) - len(body) % frame_bytes]
    if not body:
        raise InvalidArgument("it has no samples")
    if encoding == _FLOATS:
        samples = list(struct.unpack(f"<{len(body) // width}{'f' if width == 4 else 'd'}", body))
    elif width == 1:  # the only unsigned width
        samples = [byte / 128 - 1 for byte in body]
    else:
        widened = bytearray(len(body) // width * 4)
        for byte in range(width):
            widened[4 - width + byte :: 4] = body[byte::width]
        samples = [sample / 2**31 for (sample,) in struct.iter_unpack("<i", widened)]
    return [samples[channel::channels] for channel in range(channels)], rate
