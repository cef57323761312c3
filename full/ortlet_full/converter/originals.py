"""Keeps the models that `ortlet convert --in-place` replaces."""

from __future__ import annotations

import errno
import filecmp
import os
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from ortlet.errors import Fail, InvalidArgument

FOLDER = "ortlet-originals"
_MARK = ".ortlet-originals"  # in each run's folder, so that no later run converts what it holds


class Originals:
    """The copies that one run makes, in a new folder that mirrors the converted one."""

    def __init__(self, converted: Path, home: Path | None) -> None:
        self._root = converted if converted.is_dir() else converted.parent
        self._home = home or _default_home(self._root.resolve())
        if self._home.resolve().is_relative_to(self._root.resolve()):
            raise InvalidArgument(
                f"the originals would be deployed with the models, since {str(self._home)!r} is inside "
                f"{str(self._root)!r}: name another folder with --originals"
            )
        self._folder: Path | None = None

    def keep(self, model: Path, external_files: Iterable[str]) -> Path:
        """Copies a model and its external data, and sees them onto the disk. Returns the model's copy."""
        try:
            folder = self._folder = self._folder or self._new_folder()
            kept = folder / model.relative_to(self._root)
            _copy(model, kept)
            for location in external_files:
                data = Path(os.path.normpath(kept.parent / location))
                _copy(model.parent / location, data if data.is_relative_to(folder) else kept.with_name(data.name))
        except OSError as error:
            raise Fail(
                f"left as it was, since the original cannot be kept in {str(self._home)!r}: {error.strerror}. "
                "Name another folder with --originals"
            ) from error
        return kept

    def _new_folder(self) -> Path:
        self._home.mkdir(parents=True, exist_ok=True)
        names = (f"{self._root.resolve().name}-{number}" for number in count(1))
        folder = next(path for name in names if not os.path.lexists(path := self._home.resolve() / name))
        folder.mkdir()
        (folder / _MARK).touch()
        return folder


def is_kept_original(path: Path) -> bool:
    return any((folder / _MARK).exists() for folder in (path, *path.absolute().parents))


def _default_home(root: Path) -> Path:
    """In the current folder, unless that is among what is converted."""
    if not Path(FOLDER).resolve().is_relative_to(root):
        return Path(FOLDER)
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share", FOLDER)


def _copy(source: Path, destination: Path) -> None:
    """Models may share their data, so it may be there already."""
    if destination.exists():
        if filecmp.cmp(source, destination, shallow=False):
            return
        raise FileExistsError(errno.EEXIST, f"{destination} holds something else")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as original, destination.open("xb") as copy:
        shutil.copymode(source, destination)
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fsync(copy.fileno())
