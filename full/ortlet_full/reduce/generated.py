"""The three files that tell Cython, C and Python what a build has. A checkout has those of the whole of ortlet."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Set
from pathlib import Path

from ortlet_full.reduce.manifest import Manifest, Selection

INCLUDES = Path("cython_kernels", "generated", "steps.pxi")
DEFINES = Path("cython_kernels", "generated", "kept.h")
CONFIGURATION = Path("minimal", "ortlet", "base", "configuration.py")
_ORIGIN = "Generated from manifest.toml: run `make generate`."


def cython_includes(manifest: Manifest, kept: Selection) -> str:
    sources = [source for name, step in manifest.steps.items() if name in kept.steps for source in step.sources]
    return "".join([f"# {_ORIGIN}\n\n", *(f'include "../{source}"\n' for source in sources)])


def c_defines(manifest: Manifest, kept: Selection, types: Iterable[str], instruction_sets: Set[str]) -> str:
    """Without `instruction_sets` all are kept, unless they are spare."""
    lines = [f"/* {_ORIGIN}", " * Each macro gives its arguments if this build has the part, and otherwise nothing. */"]
    lines += ["#pragma once", ""]
    for name, isa in manifest.instruction_sets.items():
        macro = f"ISA_{name}"
        if isa.spare_if and not instruction_sets:
            lines += [f"#if {isa.spare_if}", _define(macro, False), "#else", _define(macro, True), "#endif"]
        else:
            lines.append(_define(macro, name in instruction_sets or not instruction_sets))
    lines += ["", *(_define(f"KERNELS_{name}", name in kept.kernels) for name in sorted(manifest.kernels))]
    lines += ["", *(_define(f"FUNCTION_{name}", name in kept.functions) for name in sorted(manifest.functions))]
    lines += ["", *(_define(f"TYPE_{manifest.c_types.get(name, name)}", name in kept.types) for name in types)]
    return "".join(f"{line}\n" for line in lines)


def _define(part: str, is_kept: bool) -> str:
    return f"#define WITH_{part}(...)" + " __VA_ARGS__" * is_kept


def python_configuration(
    version: str,
    operators: Mapping[str, str],
    control_flow: Iterable[str],
    reduced_types: Iterable[int] = (),
    left_out: Iterable[str] = (),
) -> str:
    index = "".join(f'    "{name}": "{module}",\n' for name, module in sorted(operators.items()))
    return f'''"""What this build of ortlet has. {_ORIGIN}"""

VERSION = "{version}"
REDUCED_TYPES: list[int] = {sorted(reduced_types)}  # the element types of a reduced build; empty in any other
LEFT_OUT: list[str] = {json.dumps(sorted(left_out))}  # optional features and optimizers
CONTROL_FLOW: list[str] = {json.dumps(sorted(control_flow))}  # the planner's own operators
# The module in ortlet.ops whose `@operator` defines each of the others.
OPERATORS: dict[str, str] = {{
{index}}}
'''
