"""The checksums in the files that ortlet writes.

They lie in a header right after the file's identifier. Nothing in the FlatBuffer points there, so other readers never
see it. The graph follows, and the weights come last:

    root offset, "ORTM" | MARK, CRC of all else up to the weights | where the weights start, file size, their CRC
"""

from __future__ import annotations

from struct import Struct
from typing import TYPE_CHECKING, NamedTuple

from ortlet._core import crc32
from ortlet.errors import InvalidGraph

if TYPE_CHECKING:
    from ortlet.format.source import ModelBytes

MARK = b"ortlet\0\1"
_HEADER = Struct("<8x8sIIII")
HEADER_END = _HEADER.size
_MARK, _GRAPH_CRC = slice(8, 16), slice(16, 20)
_REMEDY = "copy or convert it again"


class Header(NamedTuple):
    graph_crc: int
    weights_start: int
    size: int
    weights_crc: int

    def verify_weights(self, crc: int) -> None:
        if crc != self.weights_crc:
            raise InvalidGraph(f"the file is damaged: its weights do not match their checksum; {_REMEDY}")


def seal(file: memoryview, weights_start: int) -> None:
    """Fills in the header, for which the writer has left room."""
    header = _HEADER.pack(MARK, 0, weights_start, len(file), crc32(file[weights_start:]))
    file[_MARK.start : HEADER_END] = header[_MARK.start :]
    file[_GRAPH_CRC] = _graph_crc(file, weights_start).to_bytes(4, "little")


def read_header(file: ModelBytes) -> Header | None:
    """None if the file has no checksums."""
    start = file[:HEADER_END]
    return Header(*_HEADER.unpack(start)[1:]) if start[_MARK] == MARK and len(start) == HEADER_END else None


def verify_graph(file: ModelBytes) -> None:
    """Checks the file's length and all but its weights, if it has checksums."""
    header = read_header(file)
    if header is None:
        return
    if len(file) < header.size:
        raise InvalidGraph(f"the file is cut short: it has {len(file)} of its {header.size} bytes; {_REMEDY}")
    if not 0 < header.weights_start <= header.size or _graph_crc(file, header.weights_start) != header.graph_crc:
        raise InvalidGraph(f"the file is damaged: its graph does not match its checksum; {_REMEDY}")


def _graph_crc(file: ModelBytes, weights_start: int) -> int:
    return crc32(file[_GRAPH_CRC.stop : weights_start], crc32(file[: _GRAPH_CRC.start]))
