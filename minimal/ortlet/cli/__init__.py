"""The `ortlet` command. Its modules are private."""

from __future__ import annotations

import argparse
import errno
import io
import os
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from ortlet import __version__
from ortlet.api import plugins
from ortlet.base.configuration import LEFT_OUT, REDUCED_TYPES
from ortlet.base.left_out import left_out
from ortlet.cli.commands import bench, chat, inspect, run, test
from ortlet.cli.terminal import complain
from ortlet.errors import OrtletError

_COMMANDS = {"run": run, "bench": bench, "inspect": inspect, "test": test, "chat": chat}
_FULL_COMMANDS = ("convert", "quantize", "config", "build", "shim")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status: 0, 1 for a failure or 2 for wrong usage."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a model's names need not fit the terminal's encoding
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: complain(f"warning: {message}")
            status = _dispatch(words)
        sys.stdout.flush()
    except OSError as error:
        # As after `| head`. Python would report it again when it flushes at exit.
        if error.errno == errno.EPIPE or (os.name == "nt" and error.errno == errno.EINVAL and not error.filename):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    except (OrtletError, MemoryError) as error:
        complain(str(error) or "out of memory")
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return 130
    return status


def _dispatch(words: list[str]) -> int:
    command = words[0] if words else ""
    if command in _COMMANDS and command in LEFT_OUT:
        raise left_out(command)
    if command in _FULL_COMMANDS and not plugins.is_installed("add_commands"):
        complain(f"`ortlet {command}` comes with ortlet-full, which is not installed here")
        return 1
    parser = make_parser(command)
    args, stray = parser.parse_known_args(words)
    if stray and "handler" in args:  # argparse would show the usage of `ortlet`, which has none of the command's flags
        complain(f"unrecognized arguments: {' '.join(stray)}; see `ortlet {command} --help`")
        return 2
    if "handler" not in args:
        parser.print_help(sys.stderr)
        return 2
    return args.handler(args) or 0


def make_parser(command: str = "") -> argparse.ArgumentParser:
    """A parser that knows at least this command, and by default all that are installed."""
    # Every abbreviation that worked would be a flag to keep.
    strict: Any = partial(argparse.ArgumentParser, allow_abbrev=False)
    parser: argparse.ArgumentParser = strict(prog="ortlet", description="A small, fast ONNX runtime for edge devices.")
    parser.add_argument("--version", action="version", version=f"ortlet {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", parser_class=strict)
    for name, module in _COMMANDS.items():
        if name not in LEFT_OUT:
            module.add_command(commands)
    # The full build is left alone if it can be, and so out of a benchmark's memory. A reduced one cannot list it.
    if command in _FULL_COMMANDS or not (command in commands.choices or REDUCED_TYPES):
        if plugins.is_installed("add_commands"):
            plugins.load("add_commands")(commands)
        else:
            parser.epilog = "Install ortlet-full for `ortlet convert` and the other workstation commands."
    return parser
