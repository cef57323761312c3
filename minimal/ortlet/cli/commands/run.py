"""`ortlet run`: one call, and a look at its results."""

from __future__ import annotations

import argparse
import heapq
from collections.abc import Iterator
from math import fsum, isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ortlet._core import Tensor
from ortlet.api.loading import DUMP_FOLDER
from ortlet.api.options import SessionOptions
from ortlet.api.value import OrtValue
from ortlet.base.dtype import FLOAT, STRING, DType
from ortlet.cli.arguments import MODEL_HELP, add_session_options, count, open_session
from ortlet.cli.inputs import KEYS_PREFIX, add_input_options, describe_type, gather_inputs
from ortlet.cli.terminal import say, say_table, shorten
from ortlet.errors import InvalidArgument
from ortlet.interop import npy
from ortlet.interop.arrays import elements, from_lists

if TYPE_CHECKING:
    from ortlet.cli.arguments import Commands

_VALUES_SHOWN = 10


def add_command(commands: Commands) -> None:
    summary = "run a model once and show its outputs"
    parser = commands.add_parser("run", help=summary, description=summary)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--fetch", action="append", metavar="NAME", help="compute only this output; may be repeated")
    parser.add_argument(
        "-o", "--output", type=_array_file, metavar="FILE", help="save the outputs as .npz, or one as .npy"
    )
    parser.add_argument("--top", type=count, default=0, metavar="K", help="list each output's K largest values")
    parser.add_argument(
        "--dump",
        action="append",
        default=[],
        metavar="NODE",
        help="save the inputs and outputs of nodes, by name, operator or output; * matches any text",
    )
    parser.add_argument("--dump-to", metavar="FOLDER", help=f"where --dump writes (default: {DUMP_FOLDER})")
    add_session_options(parser)
    add_input_options(parser)
    parser.set_defaults(handler=_run)


def _array_file(text: str) -> Path:
    if not text.lower().endswith((".npy", ".npz")):  # which also keeps a slip from overwriting the model
        raise argparse.ArgumentTypeError(f"{text!r} must end in .npy or .npz")
    return Path(text)


def _run(args: argparse.Namespace) -> None:
    if args.dump_to and not args.dump:
        raise InvalidArgument("--dump-to needs --dump, which says what to save")
    options, folder = SessionOptions(), args.dump_to or DUMP_FOLDER
    options.add_session_config_entry("debug.dump_nodes", ",".join(args.dump))
    options.add_session_config_entry("debug.dump_folder", folder)
    session = open_session(args.model, args, options)
    names = args.fetch or [output.name for output in session.get_outputs()]
    results = dict(zip(names, session.run_with_ort_values(names, gather_inputs(session, args, show=True))))
    say("Outputs")
    for name, value in results.items():
        say("  ".join(["", name, *describe_type(value)]).rstrip())
        _show(value, args.top)
    if args.dump:
        say(f"Dumped to {folder}")
    if args.output:
        npy.write(args.output, dict(array for name, value in results.items() for array in _arrays_of(name, value)))
        say(f"Saved {args.output}")


def _is_scores(value: OrtValue) -> bool:
    """Whether it is what scikit-learn's classifiers give: for each row, a map from the labels to their scores."""
    return value.data_type() in ("seq(map(string,tensor(float)))", "seq(map(int64,tensor(float)))")


def _arrays_of(name: str, value: OrtValue) -> Iterator[tuple[str, Tensor]]:
    if value.is_tensor():
        yield name, value._tensor()
        return
    rows = value.tolist() if _is_scores(value) else []
    if not rows or any(row.keys() != rows[0].keys() for row in rows):
        raise InvalidArgument(f"output {name!r} is not a tensor and cannot be saved: use --fetch for the rest")
    labels = list(rows[0])
    yield name, from_lists([[row[label] for label in labels] for row in rows], FLOAT)
    yield KEYS_PREFIX + name, from_lists(labels, STRING if "string" in value.data_type() else DType.INT64)


def _show_scores(rows: list[dict[Any, float]], top: int) -> None:
    for row in rows[:_VALUES_SHOWN]:
        labels = heapq.nlargest(top, row, key=row.__getitem__) if top else list(row)[:_VALUES_SHOWN]
        more = ", ..." if not top and len(row) > _VALUES_SHOWN else ""
        say(f"    {', '.join(f'{_format(label)}: {_format(row[label])}' for label in labels)}{more}")
    if len(rows) > _VALUES_SHOWN:
        say(f"    ... {len(rows)} rows in all")


def _show(value: OrtValue, top: int) -> None:
    if _is_scores(value):
        _show_scores(value.tolist(), top)
        return
    if not value.is_tensor():
        say(f"    {shorten(str(value.tolist()), 200)}")
        return
    tensor = value._tensor()
    items = elements(tensor)
    if items:
        say(f"    {' '.join(map(_format, items[:_VALUES_SHOWN]))}{' ...' if len(items) > _VALUES_SHOWN else ''}")
    if tensor.dtype.kind not in "fiu":
        return
    finite = [item for item in items if isfinite(item)]
    if finite and len(items) > _VALUES_SHOWN:
        largest, mean = max(finite), fsum(item / len(finite) for item in finite)
        say(f"    min {_format(min(finite))}, mean {mean:.6g}, max {_format(largest)} at index {items.index(largest)}")
    if len(finite) < len(items):
        say(f"    {len(items) - len(finite)} of {len(items)} values are NaN or infinite")
    ranked = heapq.nlargest(top, (i for i, item in enumerate(items) if item == item), key=items.__getitem__)
    say_table((f"    index {i}", _format(items[i])) for i in ranked)


def _format(item: Any) -> str:
    return f"{item:.6g}" if isinstance(item, float) else shorten(repr(item), 40)
