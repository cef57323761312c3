"""Writes files so that they appear whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from pathlib import Path

from ortlet.errors import Fail


def write_atomically(path: Path, data: bytes | memoryview) -> None:
    """An older file stays as it was until the new one is complete, and sessions that have it open keep working."""
    temporary = path.parent / f".ortlet-{secrets.token_hex(8)}.tmp"
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):  # renaming would remove a device or a pipe
            raise Fail(f"{str(path)!r} cannot be written: it is not a regular file")
        path.parent.mkdir(parents=True, exist_ok=True)
        file = temporary.open("xb")
        try:
            with file:  # Windows renames and removes only a file that is closed
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if path.is_file() and os.name != "nt":  # where the only mode, read-only, would strand the temporary file
                shutil.copymode(path, temporary)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise Fail(f"{str(path)!r} cannot be written: {error.strerror}") from error
