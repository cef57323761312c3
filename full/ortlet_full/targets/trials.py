"""Tries a new wheel on the models that it was built for."""

from __future__ import annotations

import argparse
import pickle
import re
import runpy
import shutil
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ortlet
from ortlet.errors import OrtletError
from ortlet.toolkit import Unlike, are_inputs_given, say, say_table
from ortlet_full.converter.checking import differences, is_random, try_out
from ortlet_full.targets.commands import run_quietly
from ortlet_full.targets.pythons import THIS_PYTHON, OutOfReach, Python

FOLDER = "trials"  # in the project: a program, with the models and their inputs
# Prints what keeps a sound wheel from running models there.
_PROBE = """
import importlib.util, ortlet
try:
    ortlet.cpu_info()
except ortlet.NotImplemented:
    print("lacks: the processor has none of the wheel's instruction sets")
if {needs_numpy} and not importlib.util.find_spec("numpy"):
    print("lacks: the models may need NumPy, which that Python does not have")
"""


class Trial(NamedTuple):
    model: Path
    expected: list[ortlet.OrtValue]  # empty if the results cannot be compared
    outcome: str = "runs"  # what to say if they cannot


def prepare(project: Path, models: Mapping[Path, bytes], args: argparse.Namespace) -> list[Trial]:
    """Saves each model with inputs for it, and runs it here for the results to expect."""
    folder = project / FOLDER
    folder.mkdir()
    shutil.copyfile(Path(__file__).with_name("trial_program.py"), folder / "__main__.py")
    return [_prepare(folder / f"{index}.ort", *model, args) for index, model in enumerate(models.items())]


def _prepare(saved: Path, model: Path, data: bytes, args: argparse.Namespace) -> Trial:
    saved.write_bytes(data)
    session = ortlet.InferenceSession(data)
    try:
        feeds, results = try_out(session, args)
    except OrtletError as error:
        if are_inputs_given(args):
            raise
        return Trial(model, [], f"loads, but was not run: give it inputs with --input ({error})")
    if not all(value.is_tensor() for value in feeds.values()):
        return Trial(model, [], "loads, but was not run: its inputs are not all tensors")
    saved.with_suffix(".in").write_bytes(pickle.dumps(feeds))
    return Trial(model, [] if is_random(session) else [value for value in results if value.is_tensor()])


def run(project: Path, trials: Sequence[Trial], wheel: Path, python: Python) -> None:
    """Unpacks the wheel where nothing else of ortlet is seen, and says how each model does."""
    folder = Path(tempfile.mkdtemp(dir=project.parent))
    shutil.copytree(project / FOLDER, folder / FOLDER)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    homes = runpy.run_path(str(folder / "ortlet" / "base" / "configuration.py"))["OPERATORS"].values()
    needs_numpy = bool(trials) and any(home.startswith("rare.") for home in homes)
    variables = dict(python.variables)
    if needs_numpy and python is THIS_PYTHON:
        variables["PYTHONPATH"] = str(Path(np.__file__).parents[1])

    def output(failure: str, *arguments: str) -> str:
        return run_quietly([*python.command, "-s", *arguments], folder, f"{failure} {python.where}", variables)

    probed = output("the wheel does not start", "-c", _PROBE.format(needs_numpy=needs_numpy))
    if reasons := re.findall(r"lacks: ([^\r\n]*)", probed):
        raise OutOfReach(f"{python.where}, {reasons[0]}")
    (isa,) = re.findall(r"kernels: (\w+)", output("the wheel does not run the models", "-m", FOLDER))
    rows = [(trial.model, _outcome(trial, folder / FOLDER / f"{index}.out")) for index, trial in enumerate(trials)]
    if rows:
        say_table(rows, f"Run {python.where}, on the {isa} kernels")
    else:
        say(f"Started {python.where}, on the {isa} kernels; there is no model to run")


def _outcome(trial: Trial, saved: Path) -> str:
    if not trial.expected:
        return trial.outcome
    try:
        results = zip(pickle.loads(saved.read_bytes()), trial.expected, strict=True)
        largest = max((difference for pair in results for difference, _ in differences(*pair)), default=0)
    except Unlike:
        return "runs, but its outputs have other shapes than with the ortlet installed here"
    return (
        f"runs, with results {f'within {largest:.3g} of' if largest else 'equal to'} those of the ortlet installed here"
    )
