"""Reads samples one at a time, and sets some aside to measure with."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from zipfile import BadZipFile
from zlib import error as BadCompression

import numpy as np
from numpy.lib.npyio import NpzFile

from ortlet import InferenceSession
from ortlet.errors import InvalidArgument, NoSuchFile, OrtletError
from ortlet.toolkit import INPUT_PREFIX, files_among
from ortlet_full.quantizer.pictures import SUFFIXES, Pictures

Feeds: TypeAlias = Mapping[str, Any]
Samples: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str] | Feeds]

_MOST_KEPT = 16
HOLD_OUT_EVERY = 5


class Sample(NamedTuple):
    origin: str
    feeds: Feeds

    def run(self, session: InferenceSession, outputs: list[str] | None = None) -> list[Any]:
        try:
            return session.run(outputs, self.feeds)
        except OrtletError as error:
            raise InvalidArgument(f"the model does not run on {self.origin}: {error}") from error

    def copy(self) -> Sample:
        """A generator may fill the same arrays again."""
        feeds = {name: feed.copy() if isinstance(feed, np.ndarray) else feed for name, feed in self.feeds.items()}
        return Sample(self.origin, feeds)


def listed(samples: Samples) -> Iterable[Any]:
    """A list with its folders spelled out, so that its length is known. Any other iterable is left unread."""
    if isinstance(samples, str | os.PathLike | Mapping):
        return listed([samples])
    return list(_with_folders_opened(samples)) if isinstance(samples, list | tuple) else samples


def read_samples(entries: Iterable[Any], pictures: Pictures) -> Iterator[Sample]:
    number = 0
    for number, entry in enumerate(_with_folders_opened(entries), 1):
        if isinstance(entry, Path):
            yield Sample(
                repr(str(entry)), pictures.read(entry) if entry.suffix.lower() in SUFFIXES else _read_file(entry)
            )
        elif isinstance(entry, Mapping):
            yield Sample(f"sample {number}", entry)
        else:
            raise InvalidArgument(f"sample {number} should be a dict of inputs or a path, not {type(entry).__name__}")
    if not number:
        raise InvalidArgument("there are no samples; an iterator can be read only once")


def _with_folders_opened(entries: Iterable[Any]) -> Iterator[Any]:
    for entry in entries:
        if not isinstance(entry, str | os.PathLike):
            yield entry
        elif (path := Path(entry)).is_file():
            yield path
        elif files := files_among(path.rglob("*"), ".npz", *SUFFIXES):
            yield from files
        else:
            raise NoSuchFile(
                f"there is no {'.npz file or picture in' if path.is_dir() else 'file or folder'} {str(path)!r}"
            )


def _read_file(path: Path) -> Feeds:
    """A test case serves too."""
    try:
        with path.open("rb") as file, NpzFile(file) as arrays:
            names = [name for name in arrays if name.startswith(INPUT_PREFIX)] or list(arrays)
            return {name.removeprefix(INPUT_PREFIX): arrays[name] for name in names}
    except (OSError, ValueError, EOFError, BadZipFile, BadCompression) as error:
        raise InvalidArgument(f"{str(path)!r} cannot be read as a .npz file of inputs: {error}") from None


class Reserve:
    """Keeps a few samples, evenly spread over a stream of any length."""

    def __init__(self, every: int) -> None:
        self.kept: list[Sample] = []
        self.seen = 0
        self._every = every

    def sift(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        """Yields all that it does not keep in the end."""
        for self.seen, sample in enumerate(samples, 1):
            if self.seen % self._every:
                yield sample
                continue
            self.kept.append(sample.copy())
            if len(self.kept) > _MOST_KEPT:
                yield from self.kept[::2]
                self.kept, self._every = self.kept[1::2], 2 * self._every
