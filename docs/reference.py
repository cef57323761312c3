"""An MkDocs hook that writes the reference pages from the code, in place of comments such as <!-- arguments run -->."""

import argparse
import json
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from importlib import import_module
from inspect import isfunction, ismodule

from mkdocs.exceptions import PluginError

from ortlet.api import options
from ortlet.cli import make_parser
from ortlet.optimize import actions
from ortlet_full.passes import PASS_NAMES

# The other classes take nothing, or private types.
CONSTRUCTED_BY_USERS = {"InferenceSession", "ExecutionProvider", "Generator", "ModelFolder", "Sampler"}


def on_page_markdown(markdown: str, **_: object) -> str:
    markdown = re.sub(r"<!-- complete (\w+) -->\n((?:\|.*\n)+)", lambda found: complete(*found.groups()), markdown)
    return re.sub(
        rf"<!-- ({'|'.join(WRITERS)})\b(.*?) -->",
        lambda found: "\n".join(WRITERS[found[1]](*found[2].split())),
        markdown,
    )


def api(package: str) -> Iterator[str]:
    """Asks mkdocstrings for each public name. Exceptions, and the attributes of options, have pages of their own."""
    module = import_module(package)
    for name in sorted(module.__all__, key=lambda name: (name != "InferenceSession", name)):
        member = getattr(module, name)
        if ismodule(member) or (isinstance(member, type) and issubclass(member, Exception)):
            continue
        settings: dict[str, object] = {"merge_init_into_class": name in CONSTRUCTED_BY_USERS}
        if member in (options.SessionOptions, options.RunOptions):
            settings["members"] = [key for key, value in vars(member).items() if isfunction(value) and key[0] != "_"]
        if isinstance(member, type) and issubclass(member, Enum):
            settings["separate_signature"] = False  # it would only repeat each name
        yield f"::: {package}.{name}\n    options: {json.dumps(settings)}\n"


def commands() -> Iterator[str]:
    yield from ("| Command | Does |", "|---|---|")
    for command in subcommands()._choices_actions:
        yield f"| [`{command.dest}`](#ortlet-{command.dest}) | {command.help} |"


def arguments(command: str, group: str = "") -> Iterator[str]:
    """One command's --help as a table. The inputs, which several commands share, are listed only if asked for."""
    parser = subcommands().choices[command]
    yield from ("| Argument | Meaning |", "|---|---|")
    for section in parser._action_groups:
        if (section.title == "inputs") == (group == "inputs"):
            for argument in section._group_actions:
                if argument.dest != "help" and argument.help != argparse.SUPPRESS:
                    yield f"| {spelling(argument)} | {argument.help % vars(argument)} |"
        elif not group:
            yield f"| {code(each.option_strings[-1] for each in section._group_actions)} | the [inputs](#inputs) |"


def subcommands() -> argparse._SubParsersAction:
    (found,) = (each for each in make_parser()._actions if isinstance(each, argparse._SubParsersAction))
    return found


def spelling(argument: argparse.Action) -> str:
    """Leaves out the flags with underscores, which are only there for the users of onnxruntime's converter."""
    value = f"{{{', '.join(argument.choices)}}}" if argument.choices else argument.metavar or argument.dest.upper()
    value = {0: "", "+": f"{value} ..."}.get(argument.nargs, value)
    *others, last = [flag for flag in argument.option_strings if "_" not in flag] or [""]
    return code([*others, f"{last} {value}".strip()])


WRITERS = {"api": api, "commands": commands, "arguments": arguments}


def complete(subject: str, table: str) -> str:
    """Holds a written table to the names that the code has, and adds a column with what the code says of each."""
    heading, facts = SUBJECTS[subject]
    head, rule, *rows = table.splitlines()
    names = [re.findall(r"`(.+?)`", row.split("|")[1]) for row in rows]
    if differing := {name for row in names for name in row} ^ facts.keys():
        raise PluginError(f"the table of {subject} and the code differ in {', '.join(sorted(differing))}")
    if not heading:
        return table
    cells = ["; ".join(dict.fromkeys(facts[name] for name in row)) for row in names]
    return "".join(f"{row} {cell} |\n" for row, cell in zip([head, rule, *rows], [heading, "---", *cells]))


def code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def defaults(instance: object) -> dict[str, str]:
    values = {name: getattr(instance, name) for name in dir(instance) if not name.startswith("_")}
    return {
        name: code([value.name if isinstance(value, Enum) else repr(value)])
        for name, value in values.items()
        if not callable(value)
    }


def values(keys: dict[str, tuple[str, ...] | None]) -> dict[str, str]:
    return {key: code(filter(None, allowed or ())) for key, allowed in keys.items()}


def actions_by_optimizer() -> dict[str, str]:
    return {
        each: code(dict.fromkeys(name for pattern in actions.patterns_of(each) for name in pattern.actions))
        for each in actions.OPTIMIZERS
    }


SUBJECTS = {
    "session_options": ("Default", defaults(options.SessionOptions())),
    "session_keys": ("Values", values(options._SESSION_KEYS)),
    "run_options": ("Default", defaults(options.RunOptions()) | values(options._RUN_KEYS)),
    "passes": ("", dict.fromkeys(PASS_NAMES, "")),
    "optimizers": ("Actions", actions_by_optimizer()),
}
