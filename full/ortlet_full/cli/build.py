"""`ortlet build`: a wheel with only what some models need, tried on those models."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import venv
import zipfile
from collections import Counter
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import ortlet
from ortlet.base.dtype import STRING
from ortlet.cli.inputs import gather_inputs
from ortlet.cli.terminal import format_bytes, say, say_table
from ortlet.errors import Fail, InvalidArgument, OrtletError
from ortlet.interop import npy
from ortlet.interop.arrays import NUMPY_TYPES
from ortlet_full.cli.config import read_needs
from ortlet_full.common.files import write_atomically
from ortlet_full.converter.checking import arrays_in, is_random, largest_difference, run_on_guesses
from ortlet_full.reduce.manifest import Manifest
from ortlet_full.reduce.tree import CONFIG_NAME
from ortlet_full.targets import project_source

# The first that begins a file's name in the wheel says what it is.
_PARTS = {
    "ortlet/_core.": "kernels, steps and native runtime",
    "ortlet/ops/": "operators",
    "ortlet/optimize/": "replay of saved optimizations",
    "ortlet/format/": "model reader",
    "ortlet/runtime/": "planner",
    "ortlet/cli/": "command line",
    "ortlet/": "Python API",
    "": "metadata and the zip's index",
}


class _Trial(NamedTuple):
    """An `ortlet` command that tries a model, in the project's folder."""

    model: Path
    arguments: list[str]
    expected: list[ortlet.OrtValue]  # empty if the results cannot be compared
    outcome: str  # what to say if they cannot


def run(args: argparse.Namespace) -> None:
    started = time.monotonic()
    required, models = read_needs(args.paths)
    _check_options(args, len(models), has_operators=bool(required))
    source = args.source or project_source.installed_from()
    with tempfile.TemporaryDirectory(prefix="ortlet-build-") as scratch:
        project = project_source.fetch(source, Path(scratch))
        sets = Manifest(project).parse_instruction_sets(" ".join(args.isa))
        (project / CONFIG_NAME).write_text(required.to_config(with_types=True), "utf-8")
        trials = [_prepare(project, index, model, data, args) for index, (model, data) in enumerate(models.items())]
        args.output.mkdir(parents=True, exist_ok=True)
        variables = {"ORTLET_OPS_CONFIG": CONFIG_NAME, "ORTLET_ISA": ",".join(sorted(sets))}
        say(f"Building from {source}")
        if args.platform:
            _build_with_cibuildwheel(project, variables, trials, args)
        else:
            _try_wheel(project, _build_here(project, variables), trials, sets)
        for wheel in sorted(project.glob("dist/*.whl")):
            write_atomically(args.output / wheel.name, wheel.read_bytes())
            _show_sizes(args.output / wheel.name)
    say(f"Done in {time.monotonic() - started:.0f} s")


def _check_options(args: argparse.Namespace, model_count: int, *, has_operators: bool) -> None:
    if not has_operators:
        raise InvalidArgument("there are no operators to build: the config lists none")
    if (args.input or args.dim or args.shape) and model_count != 1:
        raise InvalidArgument("--input, --dim and --shape need exactly one model")
    if args.arch and not args.platform:
        raise InvalidArgument("--arch needs --platform")
    if args.platform and (missing := _missing_for(args.platform)):
        raise Fail(f"--platform {args.platform} needs {' and '.join(missing)}")


def _missing_for(platform: str) -> list[str]:
    missing = [] if find_spec("cibuildwheel") else ["cibuildwheel (pip install cibuildwheel)"]
    engine = os.environ.get("CIBW_CONTAINER_ENGINE", "docker").partition(";")[0].strip()
    if platform == "linux" and not (shutil.which(engine) and _succeeds(engine, "info")):
        missing.append(f"a running {engine} (CIBW_CONTAINER_ENGINE=podman picks Podman)")
    if platform == "macos" and sys.platform != "darwin":
        missing.append("a Mac")
    if platform == "android" and not os.environ.get("ANDROID_HOME"):
        missing.append("the Android SDK, with ANDROID_HOME set to it")
    return missing


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def _prepare(project: Path, index: int, model: Path, data: bytes, args: argparse.Namespace) -> _Trial:
    """Saves a model with inputs for it, and runs it here for the results to expect."""
    stem = f"trials/{index}"
    write_atomically(project / f"{stem}.ort", data)
    session = ortlet.InferenceSession(data)
    if args.input or args.dim or args.shape:
        feeds = gather_inputs(session, args, show=False)
        results = session.run_with_ort_values(None, feeds)
    else:
        try:
            feeds, results = run_on_guesses(session, args)
        except OrtletError as error:
            outcome = f"loads, but was not run: give it inputs with --input ({error})"
            return _Trial(model, ["inspect", f"{stem}.ort"], [], outcome)
    if not all(map(_fits_a_file, feeds.values())):
        return _Trial(model, ["inspect", f"{stem}.ort"], [], "loads, but was not run: no .npz file holds its inputs")
    npy.write(project / f"{stem}.in.npz", {name: value._tensor() for name, value in feeds.items()})
    arguments = ["run", f"{stem}.ort", "--input", f"{stem}.in.npz"]
    if is_random(session) or not all(map(_fits_a_file, results)):
        return _Trial(model, arguments, [], "runs")
    return _Trial(model, [*arguments, "--output", f"{stem}.out.npz"], results, "runs")


def _fits_a_file(value: ortlet.OrtValue) -> bool:
    return value.is_tensor() and value.element_type() in (*NUMPY_TYPES, STRING)


def _build_here(project: Path, variables: Mapping[str, str]) -> Path:
    try:
        venv.create(project.parent / "environment", symlinks=True, with_pip=True)
    except (subprocess.CalledProcessError, SystemExit):
        raise Fail("this Python cannot make a virtual environment with pip (on Debian: python3-venv)") from None
    _python(project, "the build failed", ["pip", "wheel", "--no-deps", "--wheel-dir", "dist", "."], variables)
    (wheel,) = project.glob("dist/*.whl")
    return wheel


def _try_wheel(project: Path, wheel: Path, trials: list[_Trial], sets: set[str]) -> None:
    with zipfile.ZipFile(wheel) as archive:
        may_need_numpy = any(name.startswith("ortlet/ops/rare/") for name in archive.namelist())
    options = [] if may_need_numpy else ["--no-deps"]
    _python(project, "the wheel does not install", ["pip", "install", *options, str(wheel)])
    _python(project, "the wheel does not start", ["ortlet", "--version"])
    if sets and not sets.intersection(ortlet.cpu_info()["available"]):
        say(f"warning: this processor has none of {', '.join(sorted(sets))}, so no model was run")
        return
    rows = []
    for trial in trials:
        _python(project, f"the wheel does not run {trial.model}", ["ortlet", *trial.arguments])
        rows.append((trial.model, _comparison(project, trial) if trial.expected else trial.outcome))
    say_table(rows, "Installed in a clean environment")


def _comparison(project: Path, trial: _Trial) -> str:
    saved = npy.read(project / trial.arguments[-1])
    assert isinstance(saved, dict)
    actual = [array for tensor in saved.values() for array in arrays_in(tensor)]
    expected = [array for value in trial.expected for array in arrays_in(value._data)]
    if [array.shape for array in actual] != [array.shape for array in expected]:
        return "runs, but its outputs have other shapes than with the ortlet installed here"
    largest = max((difference for difference, _ in map(largest_difference, actual, expected)), default=0)
    return (
        f"runs, with results {f'within {largest:.3g} of' if largest else 'equal to'} those of the ortlet installed here"
    )


def _python(project: Path, failure: str, module: list[str], variables: Mapping[str, str] = {}) -> None:
    """Runs a module in the build's own environment, and shows its output only if it fails."""
    inherited = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "ORTLET_MAX_ISA")}
    command = [str(project.parent / "environment" / "bin" / "python"), "-m", *module]
    done = subprocess.run(
        command, cwd=project, env={**inherited, **variables}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if done.returncode:
        for line in done.stdout.decode(errors="replace").splitlines():
            say(line)
        raise Fail(failure)


def _build_with_cibuildwheel(
    project: Path, variables: Mapping[str, str], trials: list[_Trial], args: argparse.Namespace
) -> None:
    commands = [trial.arguments for trial in trials] or [["--version"]]
    script = f"from ortlet.cli import main\n\nraise SystemExit(any(map(main, {commands})))\n"
    write_atomically(project / "trials" / "__main__.py", script.encode())
    tests = {"CIBW_TEST_SOURCES": "trials", "CIBW_TEST_COMMAND": "python -m trials"}
    command = [sys.executable, "-m", "cibuildwheel", "--platform", args.platform, "--output-dir", "dist"]
    command += ["--archs", " ".join(args.arch)] if args.arch else []
    if subprocess.run(command, cwd=project, env={**os.environ, **variables, **tests}).returncode:
        raise Fail("cibuildwheel failed")


def _show_sizes(wheel: Path) -> None:
    sizes: Counter[str] = Counter()
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            sizes[next(part for start, part in _PARTS.items() if member.filename.startswith(start))] += (
                member.compress_size
            )
    total = wheel.stat().st_size
    sizes[_PARTS[""]] += total - sizes.total()
    rows = [(format_bytes(size).rjust(9), part) for part, size in sizes.most_common()]
    say_table(rows, f"{wheel}: {format_bytes(total)}")
