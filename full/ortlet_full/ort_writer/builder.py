"""Whole tables and vectors in one call, over the FlatBuffers builder."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import flatbuffers
from flatbuffers import number_types

from ortlet.errors import Unsupported
from ortlet_full.common.protos import encode

Offset: TypeAlias = int

SIZE_LIMIT = 2**31 - 1
_SCALARS = {
    "B": number_types.Uint8Flags,
    "i": number_types.Int32Flags,
    "I": number_types.Uint32Flags,
    "q": number_types.Int64Flags,
    "f": number_types.Float32Flags,
}


def require_fits(size: int) -> None:
    if size > SIZE_LIMIT:
        raise Unsupported(f"the model takes {size / 2**30:.2f} GiB, and ORT format holds at most 2 GiB")


class Builder:
    """Types are named by their `struct` codes. Equal strings and vectors are written once."""

    def __init__(self, expected_size: int) -> None:
        self._builder = flatbuffers.Builder(min(expected_size, SIZE_LIMIT))
        self._strings: dict[str, Offset] = {}
        self._vectors: dict[tuple[str, tuple[Any, ...]], Offset] = {}

    def table(self, children: Mapping[int, Offset | None], *scalars: tuple[int, str, float]) -> Offset:
        """Children by slot, then scalars as (slot, type, value)."""
        builder = self._builder
        builder.StartObject(max([*children, *(scalar[0] for scalar in scalars)]) + 1)
        for slot, code, value in scalars:
            builder.PrependSlot(_SCALARS[code], slot, value, None if code == "f" else 0)  # -0.0 equals the default
        for slot, child in children.items():
            if child is not None:
                builder.PrependUOffsetTRelativeSlot(slot, child, 0)
        offset: Offset = builder.EndObject()
        return offset

    def string(self, text: str) -> Offset:
        if text not in self._strings:
            self._strings[text] = self._builder.CreateString(encode(text))
        return self._strings[text]

    def optional_string(self, text: str) -> Offset | None:
        return self.string(text) if text else None

    def strings(self, texts: Iterable[str]) -> Offset:
        return self.tables([self.string(text) for text in texts])

    def tables(self, offsets: Sequence[Offset]) -> Offset:
        key = ("table", tuple(offsets))
        if key not in self._vectors:
            self._vectors[key] = self._builder.CreateVectorOfTables(offsets)
        return self._vectors[key]

    def integers(self, code: str, values: Sequence[int], *, per_element: int = 1) -> Offset:
        """A vector of integers, or of structs of `per_element` integers each."""
        key = (code * per_element, tuple(values))
        if key not in self._vectors:
            data = struct.pack(f"<{len(values)}{code}", *values)
            self._vectors[key] = self.raw(memoryview(data), len(values) // per_element, struct.calcsize(code))
        return self._vectors[key]

    def floats(self, values: Sequence[float]) -> Offset:
        return self.raw(memoryview(struct.pack(f"<{len(values)}f", *values)), len(values), 4)

    def raw(self, data: memoryview, count: int, alignment: int) -> Offset:
        """A vector whose bytes are ready. The builder's own calls for this would make a second copy of every weight."""
        builder = self._builder
        builder.StartVector(1, len(data), alignment)
        builder.head -= len(data)
        memoryview(builder.Bytes)[builder.head : builder.head + len(data)] = data
        builder.vectorNumElems = count
        offset: Offset = builder.EndVector()
        return offset

    @property
    def size(self) -> int:
        size: int = self._builder.Offset()
        return size

    def finish(self, root: Offset, identifier: bytes, header_end: int) -> memoryview:
        """Leaves zeros from the identifier up to `header_end`."""
        builder = self._builder
        builder.Prep(builder.minalign, header_end)
        builder.Pad(header_end - 4 - len(identifier))
        builder.Finish(root, identifier)
        return memoryview(builder.Bytes)[builder.Head() :]
