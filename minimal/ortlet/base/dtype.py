"""Element types. Private."""

from __future__ import annotations

from enum import IntEnum

from ortlet.errors import InvalidValue


class DType(IntEnum):
    """An element type, numbered as in ONNX.

    In memory, a type narrower than a byte takes a whole one, with its bits at the low end and the rest zero.
    A STRING or an OBJECT is an 8-byte cell that refers to a Python object, so steps move it like any other element.
    """

    itemsize: int
    kind: str  # as in NumPy: f, i, u, b, c or O
    buffer_format: bytes  # the struct code; types that have none show their raw bits
    bits: int

    def __new__(cls, code: int, bits: int = 0, kind: str = "", buffer_format: bytes = b"") -> DType:
        member = int.__new__(cls, code)
        member._value_ = code
        member.bits, member.itemsize, member.kind, member.buffer_format = bits, (bits + 7) // 8, kind, buffer_format
        return member

    @classmethod
    def _missing_(cls, code: object) -> None:
        raise InvalidValue(f"{code!r} is not an element type")

    def __str__(self) -> str:
        return self.name.lower()

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    FLOAT = 1, 32, "f", b"f"
    UINT8 = 2, 8, "u", b"B"
    INT8 = 3, 8, "i", b"b"
    UINT16 = 4, 16, "u", b"H"
    INT16 = 5, 16, "i", b"h"
    INT32 = 6, 32, "i", b"i"
    INT64 = 7, 64, "i", b"q"
    STRING = 8, 64, "O", b""
    BOOL = 9, 8, "b", b"?"
    FLOAT16 = 10, 16, "f", b"e"
    DOUBLE = 11, 64, "f", b"d"
    UINT32 = 12, 32, "u", b"I"
    UINT64 = 13, 64, "u", b"Q"
    COMPLEX64 = 14, 64, "c", b"Zf"
    COMPLEX128 = 15, 128, "c", b"Zd"
    BFLOAT16 = 16, 16, "f", b"H"
    FLOAT8E4M3FN = 17, 8, "f", b"B"
    FLOAT8E4M3FNUZ = 18, 8, "f", b"B"
    FLOAT8E5M2 = 19, 8, "f", b"B"
    FLOAT8E5M2FNUZ = 20, 8, "f", b"B"
    UINT4 = 21, 4, "u", b"B"
    INT4 = 22, 4, "i", b"B"
    FLOAT4E2M1 = 23, 4, "f", b"B"
    FLOAT8E8M0 = 24, 8, "f", b"B"
    UINT2 = 25, 2, "u", b"B"
    INT2 = 26, 2, "i", b"B"
    FLOAT6E2M3 = 27, 6, "f", b"B"
    FLOAT6E3M2 = 28, 6, "f", b"B"
    OBJECT = 255, 64, "O", b""  # not ONNX's: holds a map


# An enum's attributes are slow to look up, and operators name these on every plan.
FLOAT, DOUBLE, INT32, INT64, UINT64 = DType.FLOAT, DType.DOUBLE, DType.INT32, DType.INT64, DType.UINT64
BOOL, STRING = DType.BOOL, DType.STRING

FLOAT_MAX = 3.4028234663852886e38
