"""Fetches a copy of ortlet's sources to build in."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tarfile
import zlib
from pathlib import Path

from ortlet.errors import Fail, InvalidArgument
from ortlet_full.targets import source_files

_ADVICE = "give a checkout, an sdist or a git URL with --source"


def installed() -> str:
    """The sources that came with ortlet-full or, after an editable install, its checkout."""
    packages = Path(__file__).parents[2]
    return str(packages / source_files.ARCHIVE if (packages / source_files.ARCHIVE).exists() else packages.parent)


def fetch(source: str, scratch: Path) -> Path:
    """Returns a folder under `scratch` that has all that a build reads."""
    found, project = Path(os.path.expanduser(source)), scratch / "ortlet"  # noqa: PTH111 (Path's may raise)
    if found.is_file():
        found = _unpack(found, scratch / "sdist")
    elif not found.exists() and re.match(r"[\w+]+://|[\w.-]+@[\w.-]+:", source):
        found = _clone(source, scratch / "clone")
    if missing := [name for name in (*source_files.FILES, *source_files.FOLDERS) if not (found / name).exists()]:
        raise InvalidArgument(f"{source} does not hold ortlet's sources (there is no {missing[0]}): {_ADVICE}")
    for path in source_files.listed_in(found):
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(found / path, project / path)
    return project


def _unpack(sdist: Path, folder: Path) -> Path:
    try:
        with tarfile.open(sdist) as archive:
            # Debian 12's Python has no filters. The archive is trusted anyway, since its setup.py is about to run.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
    except (tarfile.TarError, zlib.error, EOFError):
        raise InvalidArgument(f"{sdist} is not an sdist, or is damaged: {_ADVICE}") from None
    return next(folder.glob("[!.]*"), folder)


def _clone(source: str, folder: Path) -> Path:
    """As for pip, a URL may begin with git+ and end with @REVISION."""
    url, revision = source.removeprefix("git+"), "HEAD"
    if pinned := re.fullmatch(r"(\w+://[^/]*/.*)@([^@-][^@]*)", url):
        url, revision = pinned.groups()
    if shutil.which("git") is None:
        raise Fail(f"git is needed to fetch {url}")
    for arguments in (["clone", "--quiet", "--", url, folder], ["-C", folder, "checkout", "--quiet", revision, "--"]):
        done = subprocess.run(["git", *map(str, arguments)], capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise Fail(f"git cannot fetch {source}: {done.stderr.strip()}")
    return folder
