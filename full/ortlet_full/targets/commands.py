"""Runs the tools of a build."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from ortlet.errors import Fail
from ortlet.toolkit import say


def run_quietly(command: Sequence[str | Path], folder: Path, failure: str, variables: Mapping[str, str] = {}) -> str:
    """Returns what a command printed. That is shown only if it fails."""
    inherited = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "ORTLET_MAX_ISA")}
    done = subprocess.run(
        command,
        cwd=folder,
        env={**inherited, **variables},
        input=b"",  # under wine, Python starts only with a pipe or a terminal
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    output = done.stdout.decode(errors="replace")
    if done.returncode:
        for line in output.splitlines():
            say(line)
        raise Fail(failure)
    return output
