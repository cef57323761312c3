"""Hands a build to cibuildwheel, which uses each platform's own compiler and tries the wheel there."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

from ortlet.errors import Fail
from ortlet_full.targets.table import TARGETS
from ortlet_full.targets.trials import FOLDER


def require_tools(platform: str) -> None:
    missing = [] if find_spec("cibuildwheel") else ["cibuildwheel (pip install cibuildwheel)"]
    engine = os.environ.get("CIBW_CONTAINER_ENGINE", "docker").partition(";")[0].strip()
    if platform == "linux" and not (shutil.which(engine) and _succeeds(engine, "info")):
        missing.append(f"a running {engine} (CIBW_CONTAINER_ENGINE=podman picks Podman)")
    if platform == "macos" and sys.platform != "darwin":
        missing.append("a Mac")
    if platform == "windows" and sys.platform != "win32":
        missing.append("Windows")
    if platform == "android":
        if sys.platform == "win32":
            missing.append("Linux or macOS")
        if not Path(os.environ.get("ANDROID_HOME") or os.devnull).is_dir():
            missing.append("the Android SDK, with ANDROID_HOME set to it")
        if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
            missing.append("Java")
        if not shutil.which("curl"):
            missing.append("curl")
    if missing:
        advice = "" if platform == "android" else " (--target needs none of that)"
        raise Fail(f"building for {platform} with cibuildwheel needs {' and '.join(missing)}{advice}")


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def configured_architectures(project: Path, platform: str) -> list[str]:
    settings = tomllib.loads((project / "pyproject.toml").read_text("utf-8"))["tool"]["cibuildwheel"]
    return list(settings[platform]["archs"])


def build(project: Path, platform: str, architecture: str, variables: Mapping[str, str]) -> Iterator[Path]:
    """Gives the wheels that passed their trials, and only then raises for one that did not."""
    folder = project.parent / "wheels" / f"{platform}-{architecture}-cibuildwheel"
    tests = {"CIBW_TEST_SOURCES": FOLDER, "CIBW_TEST_COMMAND": f"python -m {FOLDER}"}
    spelled = architecture.upper() if platform == "windows" and architecture.endswith("64") else architecture
    command = [sys.executable, "-m", "cibuildwheel", "--platform", platform, "--archs", spelled, "--output-dir"]
    sys.stdout.flush()
    done = subprocess.run([*command, str(folder)], cwd=project, env={**os.environ, **variables, **tests})
    yield from sorted(folder.glob("*.whl"))
    if done.returncode:
        name = f"{platform}-{architecture}"
        advice = f" (--target {name} needs neither a container nor binfmt)"
        raise Fail("cibuildwheel failed" + advice * (platform == "linux" and name in TARGETS))
