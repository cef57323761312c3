"""What a build of ortlet reads. full/setup.py packs it into ortlet-full, so this needs only the standard library."""

from __future__ import annotations

import tarfile
from pathlib import Path

FILES = ("pyproject.toml", "setup.py", "manifest.toml", "README.md", "LICENSE")
FOLDERS = ("minimal/ortlet", "cython_kernels", "full/ortlet_full")
ARCHIVE = Path("ortlet_full", "targets", "sources.tar")
_PRODUCTS = (".pyc", ".so", ".pyd", ".tar")


def listed_in(project: Path) -> list[Path]:
    """Relative to the project."""
    inside = (path for name in FOLDERS for path in (project / name).rglob("*") if path.is_file())
    return sorted([*map(Path, FILES), *(path.relative_to(project) for path in inside if path.suffix not in _PRODUCTS)])


def pack(project: Path, archive: Path) -> None:
    """Like an sdist, without dates or owners."""
    with tarfile.open(archive, "w") as packed:
        for path in listed_in(project):
            member = tarfile.TarInfo(f"ortlet/{path.as_posix()}")
            member.size = (project / path).stat().st_size
            with (project / path).open("rb") as file:
                packed.addfile(member, file)
