"""`ortlet run`: one call, and a look at its results."""

from __future__ import annotations

import argparse
import heapq
from math import fsum, isfinite
from pathlib import Path
from typing import TYPE_CHECKING

from ortlet._core import Tensor
from ortlet.api.loading import DUMP_FOLDER
from ortlet.api.options import SessionOptions
from ortlet.api.value import OrtValue
from ortlet.base.configuration import LEFT_OUT
from ortlet.cli import media
from ortlet.cli.arguments import MODEL_HELP, add_session_options, count, open_session
from ortlet.cli.inputs import add_input_options, describe_type, run_on_inputs
from ortlet.cli.terminal import format_item, say, say_table, shorten
from ortlet.errors import InvalidArgument
from ortlet.interop import npy
from ortlet.interop.arrays import elements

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
    if "media" not in LEFT_OUT:
        media.add_label_options(parser)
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
    for name in names:
        session._output(name)  # so that a misspelt one is not put down to generated inputs
    _, values = run_on_inputs(session, args, lambda feeds: session.run_with_ort_values(names, feeds), show=True)
    results = dict(zip(names, values))
    classes = {} if "media" in LEFT_OUT else media.top_classes(results, session.get_modelmeta(), args)
    say("Outputs")
    for name, value in results.items():
        say("  ".join(["", name, *describe_type(value)]).rstrip())
        _show(value, 0 if name in classes else args.top)
        say_table(classes.get(name, ()))
    if args.dump:
        say(f"Dumped to {folder}")
    if args.output:
        npy.write(
            args.output, dict(array for name, value in results.items() for array in _arrays_of(name, value).items())
        )
        say(f"Saved {args.output}")


def _is_scores(value: OrtValue) -> bool:
    """Whether it is what scikit-learn's classifiers give: for each row, a map from the labels to their scores."""
    return value.data_type() in ("seq(map(string,tensor(float)))", "seq(map(int64,tensor(float)))")


def _arrays_of(name: str, value: OrtValue) -> dict[str, Tensor]:
    if value.is_tensor():
        return {name: value._tensor()}
    if _is_scores(value):
        from ortlet.cli.scores import score_arrays

        if arrays := score_arrays(name, value):
            return arrays
    raise InvalidArgument(f"output {name!r} is not a tensor and cannot be saved: use --fetch for the rest")


def _show(value: OrtValue, top: int) -> None:
    if _is_scores(value):
        from ortlet.cli.scores import show_scores

        show_scores(value.tolist(), top, _VALUES_SHOWN)
        return
    if not value.is_tensor():
        say(f"    {shorten(str(value.tolist()), 200)}")
        return
    tensor = value._tensor()
    items = elements(tensor)
    if items:
        say(f"    {' '.join(map(format_item, items[:_VALUES_SHOWN]))}{' ...' if len(items) > _VALUES_SHOWN else ''}")
    if tensor.dtype.kind not in "fiu":
        return
    finite = [item for item in items if isfinite(item)]
    if finite and len(items) > _VALUES_SHOWN:
        largest, mean = max(finite), fsum(item / len(finite) for item in finite)
        spread = f"min {format_item(min(finite))}, mean {mean:.6g}, max {format_item(largest)}"
        say(f"    {spread} at index {items.index(largest)}")
    if len(finite) < len(items):
        say(f"    {len(items) - len(finite)} of {len(items)} values are NaN or infinite")
    ranked = heapq.nlargest(top, (i for i, item in enumerate(items) if item == item), key=items.__getitem__)
    say_table((f"    index {i}", format_item(items[i])) for i in ranked)
