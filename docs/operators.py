"""An MkDocs hook that fills in the tables of operators.md, from ortlet's registry and ONNX's schemas."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from runpy import run_path

from onnx import defs

from ortlet.base.configuration import CONTROL_FLOW, OPERATORS
from ortlet.plan.registry import NEWEST_OPSET, find_function
from ortlet_full.onnx_io.source import OLDEST_OPSET

PLACE = "<!-- tables -->"
HEADINGS = ("| Operator | Versions | Types | Runs as |", "|---|---|---|---|")
TESTED = run_path(str(Path(__file__).parents[1] / "tests/conformance/element_types.py"))
GROUPS = {
    "all": TESTED["TYPES"],
    "numbers": TESTED["FLOATS"] + TESTED["SIGNED"] + TESTED["UNSIGNED"],
    "floats": TESTED["FLOATS"],
    "integers": TESTED["SIGNED"] + TESTED["UNSIGNED"],
    "signed": TESTED["SIGNED"],
}


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace(PLACE, "\n".join(tables())) if PLACE in markdown else markdown


def tables() -> Iterator[str]:
    domains: dict[str, list[str]] = defaultdict(list)
    for name, versions in sorted(definitions().items()):
        domain, _, op = name.rpartition(".")
        ways = {version: way_of(name, version, has_body) for version, has_body in versions.items()}
        for way, alike in groupby(ways, ways.get):
            domains[domain].append(f"| {op} | {', '.join(map(str, alike))} | {types_of(domain, op)} | {way} |")
    for domain, rows in sorted(domains.items()):
        yield from (f"### {domain or 'ai.onnx'}", "", *HEADINGS, *rows, "")


def definitions() -> dict[str, dict[int, bool]]:
    """For each version of each operator, whether it has a function body. Those replaced by opset 7 are left out."""
    found: dict[str, dict[int, bool]] = defaultdict(dict)
    for schema in sorted(defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        versions = found[f"{schema.domain}.{schema.name}".removeprefix(".")]
        if not schema.domain and schema.since_version <= OLDEST_OPSET:
            versions.clear()
        if schema.since_version <= NEWEST_OPSET:
            versions[schema.since_version] = schema.has_function or schema.has_context_dependent_function
    for name in OPERATORS:
        found.setdefault(name, {1: False})
    return found


def types_of(domain: str, op: str) -> str:
    if op in TESTED["UNTRIED"] or not defs.has(op, domain):
        return ""
    lacking = TESTED["LACKING"].get(op, "").split()
    types = [name for name in TESTED["allowed_types"](defs.get_schema(op, domain)) if name not in lacking]
    groups = []
    for group, members in GROUPS.items():
        if set(members) <= set(types):
            groups.append(group)
            types = [name for name in types if name not in members]
    return ", ".join(groups + types)


def way_of(name: str, version: int, has_body: bool) -> str:
    if name in CONTROL_FLOW:
        return "native"
    function = find_function(name, version)
    if function is None:
        return "inlined" if has_body else "**unsupported**"
    if name == "ImageDecoder":
        return "Pillow"
    return "NumPy" if hasattr(sys.modules[function.__module__], "np") else "native"
