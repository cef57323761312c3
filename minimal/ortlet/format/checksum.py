"""The checksums in the files that ortlet writes.

They lie in a header right after the file's identifier. Nothing in the FlatBuffer points there, so other readers never
see it. The graph follows, and the weights come last:

    root offset, "ORTM" | MARK, CRC of all else up to the weights | where the weights start, file size, their CRC
"""

from __future__ import annotations

from struct import Struct
from typing import TYPE_CHECKING
from zlib import crc32

from ortlet.errors import InvalidGraph, Unsupported

if TYPE_CHECKING:
    from typing_extensions import Buffer

MARK = b"ortlet\0\1"
_HEADER = Struct("<8x8sIIII")
HEADER_END = _HEADER.size
_MARK, _GRAPH_CRC = slice(8, 16), slice(16, 20)
_REMEDY = "copy or convert it again"


def seal(file: memoryview, weights_start: int) -> None:
    """Fills in the header, for which the writer has left room."""
    header = _HEADER.pack(MARK, 0, weights_start, len(file), crc32(file[weights_start:]))
    file[_MARK.start : HEADER_END] = header[_MARK.start :]
    file[_GRAPH_CRC] = _graph_crc(file, weights_start).to_bytes(4, "little")


def verify(data: Buffer, *, weights: bool = False) -> None:
    """Checks the graph, if the file has checksums. Checking the weights too reads every page of it."""
    file = memoryview(data)
    if file[_MARK] != MARK or len(file) < HEADER_END:
        if weights:
            raise Unsupported("the file has no checksums to verify: only those that ortlet has converted do")
        return
    _, graph_crc, weights_start, size, weights_crc = _HEADER.unpack_from(file)
    if len(file) < size:
        raise InvalidGraph(f"the file is cut short: it has {len(file)} of its {size} bytes; {_REMEDY}")
    if _graph_crc(file, weights_start) != graph_crc:
        raise InvalidGraph(f"the file is damaged: its graph does not match its checksum; {_REMEDY}")
    if weights and crc32(file[weights_start:size]) != weights_crc:
        raise InvalidGraph(f"the file is damaged: its weights do not match their checksum; {_REMEDY}")


def _graph_crc(file: memoryview, weights_start: int) -> int:
    return crc32(file[_GRAPH_CRC.stop : weights_start], crc32(file[: _GRAPH_CRC.start]))
