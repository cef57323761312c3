"""Builds a wheel for this machine with its own compiler, as pip would."""

from __future__ import annotations

import subprocess
import sys
import venv
from collections.abc import Mapping
from pathlib import Path

from ortlet.errors import Fail
from ortlet_full.targets.commands import run_quietly


def build(project: Path, variables: Mapping[str, str]) -> Path:
    environment, folder = project.parent / "environment", project.parent / "wheels" / "native"
    try:
        venv.create(environment, symlinks=sys.platform != "win32", with_pip=True)
    except (subprocess.CalledProcessError, SystemExit):
        raise Fail("this Python cannot make a virtual environment with pip (on Debian: python3-venv)") from None
    python = environment / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    command = [str(python), "-m", "pip", "wheel", "--no-deps", "--wheel-dir", str(folder), "."]
    run_quietly(command, project, "the build failed", {**variables, "ORTLET_TARGET": ""})
    (wheel,) = folder.glob("*.whl")
    return wheel
