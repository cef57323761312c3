"""Finds a way to run a target's Python on this machine."""

from __future__ import annotations

import os
import platform
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ortlet_full.targets.table import Target

_QEMUS = {"x86_64": "qemu-x86_64", "aarch64": "qemu-aarch64", "armv7l": "qemu-arm"}
# No prompts or menus, and Microsoft's C runtime if it lies beside Python, since wine's lacks what NumPy needs.
_WINE = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=;ucrtbase=n,b"}


class Python(NamedTuple):
    command: tuple[str, ...]
    where: str  # for a sentence about a run
    variables: Mapping[str, str] = {}


class OutOfReach(Exception):
    """Says what a run would need."""


# Without its site-packages, where another ortlet is installed.
THIS_PYTHON = Python((sys.executable, "-S"), "on this machine")


def root_of(name: str) -> Path:
    """Where a target's Python is looked for: a copy of its root file system, or for Windows of Python's folder."""
    return Path(os.environ.get("ORTLET_PYTHONS") or Path.home() / ".cache" / "ortlet" / "pythons").absolute() / name


def python_for(target: Target) -> Python:
    if target.name == _this_target():
        return THIS_PYTHON
    if target.system == "macos":
        raise OutOfReach("that needs a Mac with Apple silicon")
    if sys.platform != "linux":
        raise OutOfReach("emulation needs Linux")
    root = root_of(target.name)
    python = root / ("python.exe" if target.system == "windows" else "usr/bin/python3")
    if not python.exists():
        raise OutOfReach(f"there is no {python}")
    if target.system == "windows":
        return Python((_installed("wine"), str(python)), "under wine", {**_WINE, "WINEPREFIX": f"{root}/wine"})
    loader = root / "lib" / f"ld-musl-{platform.machine()}.so.1"
    if loader.exists():
        return Python((str(loader), str(python)), "on this machine, with musl")
    qemu = _QEMUS[target.machine]
    return Python((_installed(qemu), "-L", str(root), str(python)), f"under {qemu}")


def _installed(program: str) -> str:
    if path := shutil.which(program):
        return path
    raise OutOfReach(f"{program} is not installed")


def _this_target() -> str:
    if sys.platform == "win32":
        return "windows-x86_64" if sysconfig.get_platform() == "win-amd64" else ""
    machine = platform.machine()
    if sys.maxsize < 2**32:
        machine = "armv7l" if machine in ("armv7l", "armv8l", "aarch64") else ""
    if sys.platform == "linux":
        return f"{'linux' if platform.libc_ver()[0] == 'glibc' else 'musl'}-{machine}"
    return f"macos-{machine}" if sys.platform == "darwin" else ""
