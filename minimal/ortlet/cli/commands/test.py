"""`ortlet test`: runs models on saved inputs, and compares with saved outputs."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from math import isinf
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ortlet._core import Tensor
from ortlet.api import plugins
from ortlet.api.feeds import to_declared_type
from ortlet.api.session import InferenceSession
from ortlet.base.dtype import DType
from ortlet.cli.arguments import add_session_options, amount, files_among, open_session
from ortlet.cli.comparison import Unlike, paired_tensors
from ortlet.cli.inputs import INPUT_PREFIX, KEYS_PREFIX, OUTPUT_PREFIX, with_prefix
from ortlet.cli.terminal import say, shorten
from ortlet.errors import InvalidArgument, NoSuchFile, OrtletError, Unsupported
from ortlet.format.reader import is_ort
from ortlet.format.source import open_model
from ortlet.interop import npy
from ortlet.interop.arrays import Data, elements

if TYPE_CHECKING:
    from ortlet.cli.arguments import Commands


class _Case(NamedTuple):
    name: str
    inputs: dict[str, Any]
    outputs: dict[str, Any]


class _Tolerance(NamedTuple):
    relative: float
    absolute: float


def add_command(commands: Commands) -> None:
    parser = commands.add_parser(
        "test",
        help="check models against saved inputs and outputs",
        description="Runs each model on the cases beside it: .npz files with arrays named in:NAME and out:NAME and, "
        "with ortlet-full, folders named test_data_set_N.",
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a model, or a folder to search for models")
    parser.add_argument("--rtol", type=amount, default=1e-3, help="relative tolerance (default: %(default)s)")
    parser.add_argument("--atol", type=amount, default=1e-5, help="absolute tolerance (default: %(default)s)")
    add_session_options(parser)
    parser.set_defaults(handler=_test)


def _test(args: argparse.Namespace) -> int:
    counts = dict.fromkeys(["passed", "failed", "skipped"], 0)
    for model in [model for path in args.paths for model in _find_models(path)]:
        if model not in args.paths and not plugins.is_installed("convert") and not is_ort(open_model(model)):
            counts["skipped"] += 1
            say(f"skip  {model}: ONNX needs ortlet-full")
            continue
        for name, fault in _test_model(model, args):
            counts["failed" if fault else "passed"] += 1
            say(f"FAIL  {name}: {fault}" if fault else f"ok    {name}")
    say(", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count))
    return 0 if counts["passed"] and not counts["failed"] else 1


def _find_models(path: Path) -> list[Path]:
    if not path.exists():
        raise NoSuchFile(f"{path} does not exist")
    files = files_among(path.rglob("*"), ".ort", ".onnx") if path.is_dir() else [path]
    models = [model for model in files if any(_find_cases(model.parent))]
    if not models:
        raise InvalidArgument(f"{path} has no model with .npz files or test_data_set_N folders beside it")
    return models


def _find_cases(folder: Path) -> tuple[list[Path], list[Path]]:
    return files_among(folder.iterdir(), ".npz"), sorted(folder.glob("test_data_set_*/"))


def _test_model(model: Path, args: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """Each case's name, and what is wrong or ""."""
    (archives, data_sets), tolerance = _find_cases(model.parent), _Tolerance(args.rtol, args.atol)
    try:
        session = open_session(str(model), args)
        for archive in archives:
            try:
                fault = _run_case(session, _read_archive(archive), tolerance)
            except OrtletError as error:  # which must not hide the cases after it
                fault = str(error)
            yield f"{model} {archive.name}", fault
        for case in _read_data_sets(model, session) if data_sets else ():
            yield f"{model} {case.name}", _run_case(session, case, tolerance)
    except OrtletError as error:
        yield str(model), str(error)


def _read_data_sets(model: Path, session: InferenceSession) -> Iterator[_Case]:
    if not plugins.is_installed("read_test_cases"):
        raise Unsupported("test_data_set_N folders hold protobuf, which needs ortlet-full; .npz cases do not")
    inputs, outputs = [entry.name for entry in session.get_inputs()], list(session._outputs.values())
    optionals = {
        f"{role}_{position}"
        for role, entries in (("input", session.get_inputs()), ("output", session.get_outputs()))
        for position, entry in enumerate(entries)
        if entry.type.startswith("optional")
    }
    for name, feeds, expected in plugins.load("read_test_cases")(model.parent, optionals):
        if len(feeds) > len(inputs) or not 0 < len(expected) <= len(outputs):
            raise InvalidArgument(
                f"{name} has {len(feeds)} inputs and {len(expected)} outputs; "
                f"the model has {len(inputs)} and {len(outputs)}"
            )
        results = {output.name: to_declared_type(value, output.type) for output, value in zip(outputs, expected)}
        yield _Case(name, dict(zip(inputs, feeds)), results)


def _read_archive(path: Path) -> _Case:
    arrays = npy.read(path)
    if isinstance(arrays, Tensor) or not (outputs := with_prefix(arrays, OUTPUT_PREFIX)):
        raise InvalidArgument(f"{path} is no test case: it has no array named {OUTPUT_PREFIX}NAME")
    for name, keys in with_prefix(arrays, KEYS_PREFIX).items():
        if name not in outputs or outputs[name].shape[1:] != keys.shape or keys.rank != 1:
            raise InvalidArgument(f"{path}: {OUTPUT_PREFIX}{name} needs a column for each of {KEYS_PREFIX}{name}")
        table = outputs[name]
        maps = [dict(zip(elements(keys), elements(table.select(0, row)))) for row in range(table.shape[0])]
        outputs[name] = Tensor.from_values(DType.OBJECT, [len(maps)], maps)
    return _Case(path.name, with_prefix(arrays, INPUT_PREFIX), outputs)


def _run_case(session: InferenceSession, case: _Case, tolerance: _Tolerance) -> str:
    try:
        results = session.run_with_ort_values(list(case.outputs), case.inputs)
    except OrtletError as error:
        return str(error)
    for (name, expected), result in zip(case.outputs.items(), results):
        if fault := _compare(result._data, expected, tolerance):
            return f"output {name!r} {fault}"
    return ""


def _compare(actual: Data, expected: Data, tolerance: _Tolerance) -> str:
    """How two values differ, or ""."""
    try:
        for where, got, wanted in paired_tensors(actual, expected):
            pairs = list(zip(elements(got), elements(wanted)))
            if wrong := [position for position, pair in enumerate(pairs) if not _agree(*pair, tolerance)]:
                first = ", not ".join(shorten(repr(item)) for item in pairs[wrong[0]])
                return f"{where}differs in {len(wrong)} of {len(pairs)} elements, first at index {wrong[0]}: {first}"
    except Unlike as difference:
        return str(difference)
    return ""


def _agree(actual: Any, expected: Any, tolerance: _Tolerance) -> bool:
    if actual == expected:
        return True
    if isinstance(expected, bool | str) or isinf(abs(expected)):
        return False
    if expected != expected:
        return bool(actual != actual)
    # A relative tolerance would let a wrong index or token pass.
    relative = 0 if isinstance(expected, int) else tolerance.relative
    return bool(abs(actual - expected) <= tolerance.absolute + relative * abs(expected))
