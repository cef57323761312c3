"""Packs a wheel again with Zopfli, whose output any zip reader takes, and is about 5% smaller than zlib's."""

from __future__ import annotations

import struct
import zipfile
from pathlib import Path

import zopfli.zlib

# The records of PKWARE's APPNOTE.TXT, 4.3.7, 4.3.12 and 4.3.16. zipfile cannot write what is already compressed.
_COMMON = struct.Struct("<HHHHHIIIHH")
_CENTRAL_END = struct.Struct("<HHHII")
_END = struct.Struct("<HHHHIIH")
_VERSION, _UTF8_NAME = 20, 1 << 11


def recompressed(wheel: Path) -> bytes:
    """The same files in the same order, with the same dates and modes."""
    files, index = bytearray(), bytearray()
    with zipfile.ZipFile(wheel) as archive:
        members = archive.infolist()
        for member in members:
            name = member.filename.encode()
            stream = zopfli.zlib.compress(archive.read(member), numiterations=3, blocksplittingmax=0)
            data = stream[2:-4]  # without zlib's header and checksum
            year, month, day, hour, minute, second = member.date_time
            when = hour << 11 | minute << 5 | second // 2, (year - 1980) << 9 | month << 5 | day
            sizes = len(data), member.file_size, len(name), 0
            common = _COMMON.pack(_VERSION, _UTF8_NAME, zipfile.ZIP_DEFLATED, *when, member.CRC, *sizes)
            made_by = bytes([_VERSION, member.create_system])
            index += b"PK\1\2" + made_by + common + _CENTRAL_END.pack(0, 0, 0, member.external_attr, len(files)) + name
            files += b"PK\3\4" + common + name + data
    return bytes(files + index + b"PK\5\6" + _END.pack(0, 0, len(members), len(members), len(index), len(files), 0))
