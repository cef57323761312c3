"""`ortlet build`: wheels for any target, with only what some models need, tried on those models."""

from __future__ import annotations

import argparse
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from ortlet.errors import Fail, InvalidArgument
from ortlet.toolkit import are_inputs_given, complain, format_bytes, say, say_table
from ortlet_full.cli.config import read_needs
from ortlet_full.common.files import write_atomically
from ortlet_full.reduce.catalog import require_known
from ortlet_full.reduce.manifest import Manifest
from ortlet_full.reduce.tree import CONFIG_NAME
from ortlet_full.targets import cibuildwheel, cross, native, project_source, trials
from ortlet_full.targets.pythons import THIS_PYTHON, OutOfReach, python_for
from ortlet_full.targets.recompress import recompressed
from ortlet_full.targets.table import ANDROID_TARGETS, INSTRUCTION_SETS, TARGETS, Target

# The first that begins a file's name in the wheel says what it is.
_PARTS = {
    "ortlet/_core.": "kernels, steps and native runtime",
    "ortlet/": "Python",
    "": "metadata and the zip's index",
}


class _Job(NamedTuple):
    """For one of zig's targets, for a platform of cibuildwheel's, or with neither for this machine."""

    name: str
    machine: str = ""
    target: Target | None = None
    platform: str = ""


def run(args: argparse.Namespace) -> None:
    started = time.monotonic()
    required, models = read_needs(args.paths)
    _check_options(args, len(models), has_operators=bool(required))
    with tempfile.TemporaryDirectory(prefix="ortlet-build-", ignore_cleanup_errors=True) as scratch:
        project = project_source.fetch(args.source or project_source.installed(), Path(scratch))
        manifest = Manifest(project)
        sets = manifest.parse_instruction_sets(" ".join(args.isa))
        without = manifest.parse_features(" ".join(args.without))
        required.features.update(_words([name.lower() for name in args.wanted]))
        manifest.unrequested(required.features)  # finds a misspelt name before the first minute is spent
        jobs = _jobs(args, project)
        _check_jobs(jobs, sets)
        (project / CONFIG_NAME).write_text(required.to_config(with_types=True), "utf-8")
        variables = {"ORTLET_OPS_CONFIG": CONFIG_NAME if args.paths else "", "ORTLET_ISA": ",".join(sorted(sets))}
        variables["ORTLET_WITHOUT"] = ",".join(sorted(without))
        is_reduced = any(variables.values())  # the others are not worth the seconds that it takes to pack them again
        prepared = trials.prepare(project, models, args)
        args.output.mkdir(parents=True, exist_ok=True)
        failed = []
        for job in jobs:
            say(f"Building for {job.name}")
            try:
                for wheel in _build(job, project, variables, prepared):
                    write_atomically(
                        args.output / wheel.name, recompressed(wheel) if is_reduced else wheel.read_bytes()
                    )
                    _show_sizes(args.output / wheel.name)
            except Fail as error:  # which must not cost the other wheels
                complain(f"{job.name}: {error}")
                failed.append(job.name)
    if failed:
        raise Fail(f"the build failed for {', '.join(failed)}" + (", but not for the rest" * (len(failed) < len(jobs))))
    say(f"Done in {time.monotonic() - started:.0f} s")


def _check_options(args: argparse.Namespace, model_count: int, *, has_operators: bool) -> None:
    if args.paths and not has_operators:
        raise InvalidArgument("there are no operators to build: the config lists none")
    if are_inputs_given(args) and model_count != 1:
        raise InvalidArgument("--input, --dim and --shape need exactly one model")
    if args.arch and not args.platform:
        raise InvalidArgument("--arch needs --platform")
    if args.target and args.platform:
        raise InvalidArgument("give either --target or --platform")
    if args.target and not _words(args.target):
        raise InvalidArgument("--target needs a name")


def _jobs(args: argparse.Namespace, project: Path) -> list[_Job]:
    if args.platform:
        machines = _words(args.arch) or cibuildwheel.configured_architectures(project, args.platform)
        return [_Job(f"{args.platform} {machine}", machine.lower(), platform=args.platform) for machine in machines]
    known = {name: _Job(name, target.machine, target) for name, target in TARGETS.items()}
    known |= {name: _Job(name, machine, platform="android") for name, machine in ANDROID_TARGETS.items()}
    names = [name for word in _words(args.target) for name in (TARGETS if word == "all" else [word])]
    return [known[require_known(name, known, "target")] for name in dict.fromkeys(names)] or [_Job("this machine")]


def _words(values: Sequence[str]) -> list[str]:
    return " ".join(values).replace(",", " ").split()


def _check_jobs(jobs: Sequence[_Job], sets: Set[str]) -> None:
    """Before the first minute is spent."""
    for job in jobs:
        if sets and sets.isdisjoint(possible := INSTRUCTION_SETS.get(job.machine, sets)):
            raise InvalidArgument(f"--isa leaves {job.name} no kernels: it can have {', '.join(sorted(possible))}")
        if job.target:
            cross.require_tools()
        elif job.platform:
            cibuildwheel.require_tools(job.platform)


def _build(job: _Job, project: Path, variables: Mapping[str, str], prepared: Sequence[trials.Trial]) -> Iterator[Path]:
    """Gives the wheels that have not failed their trials."""
    if job.platform:
        yield from cibuildwheel.build(project, job.platform, job.machine, variables)
        return
    wheel = cross.build(project, job.target, variables) if job.target else native.build(project, variables)
    try:
        trials.run(project, prepared, wheel, python_for(job.target) if job.target else THIS_PYTHON)
    except OutOfReach as reason:
        say(f"Not run: {reason}")
    yield wheel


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
