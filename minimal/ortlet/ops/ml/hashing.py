"""MurmurHash3, in its 32-bit form, which scikit-learn's FeatureHasher is converted to."""

from __future__ import annotations

import struct

from ortlet._core import Tensor
from ortlet.base.dtype import INT32, STRING, DType
from ortlet.errors import InvalidArgument
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator

_WORD = 0xFFFFFFFF


@operator("com.microsoft.MurmurHash3")
def murmur_hash(plan: Plan, x: Tensor, *, positive: int = 1, seed: int = 0) -> Tensor:
    if x.dtype is not STRING and (x.dtype.kind not in "fiu" or x.dtype.bits < 32):
        raise InvalidArgument(f"it takes strings, or numbers of 32 or 64 bits, not {x}")

    def callback(x: Tensor) -> list[Tensor]:
        return [Tensor.from_values(DType.UINT32, x.shape, [_hash(key, seed & _WORD) for key in _keys(x)])]

    hashes: Tensor = plan.call(callback, x)[0]
    return hashes if positive == 1 else hashes.bitcast(INT32)


def _keys(x: Tensor) -> list[bytes]:
    if x.dtype is STRING:
        return [text.encode(errors="surrogateescape") for text in x.values()]
    return [key for (key,) in struct.iter_unpack(f"{x.itemsize}s", x.tobytes())]


def _hash(key: bytes, state: int) -> int:
    whole = len(key) // 4
    for word in struct.unpack_from(f"<{whole}I", key):
        state = (_rotated(state ^ _scrambled(word), 13) * 5 + 0xE6546B64) & _WORD
    state ^= _scrambled(int.from_bytes(key[4 * whole :], "little")) ^ len(key)
    state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
    state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
    return state ^ state >> 16


def _scrambled(word: int) -> int:
    return _rotated(word * 0xCC9E2D51 & _WORD, 15) * 0x1B873593 & _WORD


def _rotated(word: int, bits: int) -> int:
    return (word << bits | word >> 32 - bits) & _WORD
