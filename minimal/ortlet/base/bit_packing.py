"""Elements narrower than a byte: one to a byte in memory, and a stream of bits, lowest first, in a file.

The stream repeats its layout every few bytes, so each place in that period is a column that `bytes.translate` can move
at once, without NumPy.
"""

from __future__ import annotations

from math import lcm


def packed_size(count: int, bits: int) -> int:
    return (count * bits + 7) // 8


def unpack(packed: bytes | memoryview, bits: int, count: int) -> bytearray:
    return _regroup(bytes(packed), 8, bits, count)


def pack(elements: bytes, bits: int) -> bytearray:
    return _regroup(elements, bits, 8, packed_size(len(elements), bits))


def _regroup(source: bytes, source_bits: int, bits: int, count: int) -> bytearray:
    """Cuts a stream that has `source_bits` in each byte into `count` bytes of `bits` each."""
    period = lcm(source_bits, bits)
    source_step, step = period // source_bits, period // bits
    source += bytes(-len(source) % source_step)
    rows = len(source) // source_step
    target = bytearray(rows * step)
    for place in range(step):
        start = place * bits
        pieces = [
            source[column::source_step].translate(_shift_table(column * source_bits, start, bits))
            for column in range(start // source_bits, (start + bits - 1) // source_bits + 1)
        ]
        # Pieces fill different bits, so they can be added as big integers with no carry.
        target[place::step] = pieces[0] if len(pieces) == 1 else sum(map(int.from_bytes, pieces)).to_bytes(rows)
    del target[count:]
    return target


def _shift_table(left: int, right: int, bits: int) -> bytes:
    return bytes((byte << left >> right) % (1 << bits) for byte in range(256))
