"""The options that several commands share, and the session that they describe."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from ortlet.api.feeds import Inputs, list_names
from ortlet.api.options import SessionOptions
from ortlet.api.session import InferenceSession
from ortlet.errors import InvalidArgument

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

MODEL_HELP = "a model in the ORT format or, with ortlet-full, in ONNX"


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def amount(text: str) -> float:
    if not 0 <= float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, 0 or more")
    return float(text)


def files_among(paths: Iterable[Path], *suffixes: str) -> list[Path]:
    """Suffixes match in any letter case. What macOS leaves beside a file on other disks, as ._model.onnx, does not."""
    named = (path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith("._"))
    return sorted(path for path in named if not path.is_dir())


def only_input(inputs: Inputs, what: object) -> str:
    if len(inputs.required) != 1:
        raise InvalidArgument(f"put NAME= before {what} to say which input it is for: {list_names(inputs.required)}")
    return inputs.required[0]


def add_session_options(parser: argparse.ArgumentParser) -> None:
    threads = "threads for each run (default: one for each core)"
    parser.add_argument("-t", "--threads", type=count, default=0, metavar="N", help=threads)
    parser.add_argument("--no-replay", action="store_true", help="leave the model's saved optimizations unapplied")


def session_options(args: argparse.Namespace, options: SessionOptions | None = None) -> SessionOptions:
    options = options or SessionOptions()
    options.intra_op_num_threads = args.threads
    if args.no_replay:
        options.add_session_config_entry("session.enable_saved_runtime_optimizations", "0")
    return options


def open_session(model: str, args: argparse.Namespace, options: SessionOptions | None = None) -> InferenceSession:
    return InferenceSession(model, session_options(args, options))
