"""onnxruntime's `required_operators.config`: what a reduced build must keep in order to run some models.

The format cannot name fusions, most operators' types, depthwise kernels' widths or features, so comments add them.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

from ortlet_full.reduce.catalog import Catalog, ReductionError, require_known

DEFAULT_DOMAIN = "ai.onnx"
_ALL_OPERATORS = "!no_ops_specified_means_all_ops_are_required"
_COMMENT = re.compile(r"#\s*ortlet\s+(types|optimizers|widths|features)\s*:(.*)", re.IGNORECASE)
_ALIASES = {"mlfloat16": "float16", "std::string": "string"}

ArgumentType: TypeAlias = tuple[str, int, str]  # "inputs" or "outputs", a position, and a type as C++ spells it
Item = TypeVar("Item")


class Operator(NamedTuple):
    domain: str
    version: int
    name: str

    @property
    def qualified_name(self) -> str:
        return self.name if self.domain == DEFAULT_DOMAIN else f"{self.domain}.{self.name}"


class Requirements:
    """A union, which starts empty. None stands for all that there are."""

    def __init__(self) -> None:
        self.operators: dict[Operator, set[ArgumentType] | None] = {}
        self.all_operators = False
        self.types: set[str] | None = set()
        self.optimizers: set[str] | None = set()
        self.features: set[str] = set()  # those that a wheel has only on request
        self.widths: set[str] | None = set()  # of depthwise convolutions' kernels

    def __bool__(self) -> bool:
        return self.all_operators or bool(self.operators)

    def add_operator(self, operator: Operator, arguments: set[ArgumentType] | None) -> None:
        self.operators[operator] = _union(self.operators.get(operator, set()), arguments)

    def update(self, other: Requirements) -> None:
        for operator, arguments in other.operators.items():
            self.add_operator(operator, arguments)
        self.all_operators |= other.all_operators
        self.features |= other.features
        self.types, self.optimizers = _union(self.types, other.types), _union(self.optimizers, other.optimizers)
        self.widths = _union(self.widths, other.widths)

    def to_config(self, *, with_types: bool) -> str:
        lines = ["# The operators that some models need, as domain;version;operators"]
        if self.all_operators:
            lines.append(_ALL_OPERATORS)
        else:
            for (domain, version), group in groupby(sorted(self.operators), key=lambda operator: operator[:2]):
                entries = [op.name + _to_json(self.operators[op] if with_types else None) for op in group]
                lines.append(f"{domain};{version};{','.join(entries)}")
        details = {"types": self.types, "widths": self.widths} if with_types else {}
        for kind, names in (details | {"optimizers": self.optimizers}).items():
            if names is not None:
                lines.append(f"# ortlet {kind}: {','.join(sorted(names))}".rstrip())
        if self.features:
            lines.append(f"# ortlet features: {','.join(sorted(self.features))}")
        return "\n".join(lines) + "\n"


def read_config(path: Path, catalog: Catalog) -> Requirements:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ReductionError(f"{path} is not UTF-8 text: if it is a config file, save it as UTF-8") from None
    required = Requirements()
    listed: dict[str, set[str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            _read_line(line.strip(), required, listed, catalog)
        except ReductionError as error:
            raise ReductionError(f"{path}, line {number}: {error}") from None
    if not required and not listed:  # as a failed export leaves, of a config or of a model
        raise ReductionError(f"{path} is empty: it is neither a model nor a config that lists operators")
    required.all_operators &= not required.operators
    required.optimizers, required.widths = listed.get("optimizers"), listed.get("widths")
    if "types" not in listed and (required.all_operators or None in required.operators.values()):
        required.types = None
    else:
        spellings = {spelling for arguments in required.operators.values() for *_, spelling in arguments or ()}
        required.types = listed.get("types", set()) | {_type_name(spelling, catalog) for spelling in spellings}
    return required


def _read_line(line: str, required: Requirements, listed: dict[str, set[str]], catalog: Catalog) -> None:
    comment, content = _COMMENT.match(line), line.partition("#")[0].strip()
    fields = [field.strip() for field in content.split(";")]
    if comment and comment[1].lower() == "features":
        required.features.update(_items(comment[2].lower()))
    elif comment and comment[1].lower() == "optimizers":
        names = {require_known(name, catalog.optimizers, "optimizer") for name in _items(comment[2])}
        listed.setdefault("optimizers", set()).update(names)
    elif comment and comment[1].lower() == "widths":
        if not all(re.fullmatch(r"[1-9][0-9]{0,8}", width) for width in _items(comment[2])):
            raise ReductionError(f"expected widths such as 3,5, but found {comment[2].strip()!r}")
        listed.setdefault("widths", set()).update(_items(comment[2]))
    elif comment or (len(fields) == 2 and fields[0].lower() == "!globally_allowed_types"):
        names = {_type_name(name, catalog) for name in _items(comment[2] if comment else fields[1])}
        listed.setdefault("types", set()).update(names)
    elif content.lower() == _ALL_OPERATORS:
        required.all_operators = True
    elif len(fields) == 3:
        domain, versions, entries = fields
        if not _items(versions) or not all(re.fullmatch(r"[0-9]{1,9}", version) for version in _items(versions)):
            raise ReductionError(f"expected versions such as 13,14, but found {versions!r}")
        for name, arguments in _read_entries(entries, catalog):
            for version in _items(versions):
                operator = Operator(domain.lower() or DEFAULT_DOMAIN, int(version), name)
                require_known(operator.qualified_name, catalog.operators, "operator")
                required.add_operator(operator, arguments)
    elif content:
        raise ReductionError(f"expected domain;versions;operators, but found {content[:60]!r}")


def _read_entries(text: str, catalog: Catalog) -> Iterator[tuple[str, set[ArgumentType] | None]]:
    """An operator may be followed by JSON, which has commas of its own."""
    while text := text.lstrip(", \t"):
        name = re.split(r"[,{]", text, maxsplit=1)[0]
        text, arguments = text[len(name) :], None
        if text.startswith("{"):
            try:
                sides, end = json.JSONDecoder().raw_decode(text)
            except (ValueError, RecursionError) as error:
                raise ReductionError(f"the types of {name.strip()!r} are not valid JSON: {error}") from None
            text, arguments = text[end:], _from_json(sides, catalog)
        yield name.strip(), arguments


def _from_json(sides: dict[str, Any], catalog: Catalog) -> set[ArgumentType] | None:
    arguments = set()
    for side, positions in sides.items():
        if side == "custom":  # OneHot's combinations
            return None
        if side not in ("inputs", "outputs") or not isinstance(positions, dict):
            raise ReductionError(f'expected types such as {{"inputs": {{"0": ["float"]}}}}, but found {side!r}')
        for position, spellings in positions.items():
            if not re.fullmatch(r"[0-9]{1,9}", position) or not isinstance(spellings, list):
                raise ReductionError(f'expected types such as "0": ["float"], but found {position!r}: {spellings!r}')
            for spelling in map(str, spellings):
                _type_name(spelling, catalog)
                arguments.add((side, int(position), spelling))
    return arguments or None


def _to_json(arguments: set[ArgumentType] | None) -> str:
    sides: dict[str, dict[int, list[str]]] = {}
    for side, position, spelling in sorted(arguments or ()):
        sides.setdefault(side, {}).setdefault(position, []).append(spelling)
    return json.dumps(sides) if sides else ""


def _type_name(spelling: str, catalog: Catalog) -> str:
    """ortlet's name for one such as int64_t, MLFloat16 or Int4x2."""
    name = re.sub(r"(_t|(?<=\d)x\d)$", "", spelling.lower())
    return require_known(_ALIASES.get(name, name), catalog.types, "type")


def _items(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _union(first: set[Item] | None, second: set[Item] | None) -> set[Item] | None:
    return None if first is None or second is None else first | second
