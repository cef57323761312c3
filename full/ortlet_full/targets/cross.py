"""Builds and audits a wheel for a target, with tools that all come from PyPI."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from ortlet.errors import Fail
from ortlet_full.targets.commands import run_quietly
from ortlet_full.targets.table import Target
from ortlet_full.targets.zig import PYTHON_HEADERS

_TOOLS = ("abi3audit", "auditwheel", "build", "Cython", "setuptools", "ziglang")
_BUILD_OPTIONS = ("--wheel", "--no-isolation", "--skip-dependency-check", "--config-setting=quiet=true")
_ZIP_EPOCH = "315532800"  # 1980, the first date that a wheel can hold


def require_tools() -> None:
    if missing := [name for name in _TOOLS if (spec := find_spec(name)) is None or spec.origin is None]:
        raise Fail(f"--target needs {', '.join(missing)}: install ortlet-full with its extra, as ortlet-full[build]")
    if not (PYTHON_HEADERS / "Python.h").exists():
        raise Fail("--target needs the headers of this Python (on Debian: python3-dev)")


def build(project: Path, target: Target, variables: Mapping[str, str]) -> Path:
    """The same sources and tools give the same bytes."""
    folder = project.parent / "wheels" / target.name
    epoch = os.environ.get("SOURCE_DATE_EPOCH") or _ZIP_EPOCH
    variables = {**variables, "ORTLET_TARGET": target.name, "SOURCE_DATE_EPOCH": epoch, "PYTHONHASHSEED": "0"}

    def run(failure: str, *arguments: str | Path) -> str:
        return run_quietly([sys.executable, "-P", "-m", *arguments], project, failure, variables)

    run("the build failed", "build", *_BUILD_OPTIONS, "--outdir", folder)
    wheel = next(folder.glob(f"*-{target.tag}.whl"), None)
    if wheel is None:
        raise Fail("these sources are too old to be built for another target")
    if target.system in ("linux", "musl"):
        report = run("auditwheel cannot read the wheel", "auditwheel", "show", "--json", wheel)
        if (tag := json.loads(report[report.index("{") :])["overall_tag"]) != target.tag:
            raise Fail(f"auditwheel finds the wheel fit for {tag}, and not for {target.tag}")
    run("abi3audit refuses the wheel", "abi3audit", "--strict", "--verbose", wheel)
    return wheel
