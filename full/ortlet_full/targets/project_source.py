"""Fetches a copy of ortlet's sources to build in."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tarfile
import zlib
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ortlet.errors import Fail, InvalidArgument, NoSuchFile

_FILES = ("pyproject.toml", "setup.py", "manifest.toml", "README.md", "LICENSE")
_FOLDERS = ("minimal/ortlet", "cython_kernels", "full/ortlet_full")
_ADVICE = "give a checkout, an sdist or a git URL with --source"


def installed_from() -> str:
    """The folder, sdist or git URL that the installer recorded."""
    records = (distribution.read_text("direct_url.json") for distribution in metadata.distributions(name="ortlet"))
    origin = json.loads(next(filter(None, records), "{}"))
    url: str = origin.get("url", "")
    if "vcs_info" in origin:
        return f"git+{url}@{origin['vcs_info']['commit_id']}"
    if not url.startswith("file:") or url.endswith(".whl"):
        raise NoSuchFile(f"ortlet was installed from a wheel or an index, so its sources cannot be found: {_ADVICE}")
    return url2pathname(urlsplit(url).path)


def fetch(source: str, scratch: Path) -> Path:
    """Returns a folder under `scratch` that has all that a build reads."""
    found, project = Path(os.path.expanduser(source)), scratch / "ortlet"  # noqa: PTH111 (Path's may raise)
    if found.is_file():
        found = _unpack(found, scratch / "sdist")
    elif not found.exists() and re.match(r"[\w+]+://|[\w.-]+@[\w.-]+:", source):
        found = _clone(source, scratch / "clone")
    if missing := [name for name in (*_FILES, *_FOLDERS) if not (found / name).exists()]:
        raise InvalidArgument(f"{source} does not hold ortlet's sources (there is no {missing[0]}): {_ADVICE}")
    for name in _FOLDERS:
        shutil.copytree(found / name, project / name, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    for name in _FILES:
        shutil.copy(found / name, project)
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
        done = subprocess.run(["git", *map(str, arguments)], capture_output=True, text=True)
        if done.returncode:
            raise Fail(f"git cannot fetch {source}: {done.stderr.strip()}")
    return folder
