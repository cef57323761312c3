"""Saves the inputs and outputs of chosen nodes, each time that they run."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, STRING, DType
from ortlet.errors import Fail, InvalidArgument
from ortlet.graph.ir import Graph, Node, Value
from ortlet.interop import npy
from ortlet.interop.arrays import NUMPY_TYPES
from ortlet.observe.instrumentation import trace_nodes
from ortlet.plan.builder import Data, Plan, map_tensors, tensors_in
from ortlet.plan.prepared import Lowering
from ortlet.runtime.program import Instrument

_LONGEST_NAME = 100


def dump_nodes(graph: Graph, patterns: str, folder: str) -> Instrument:
    """A pattern matches a node's name, its operator or one of its outputs. Commas separate patterns."""
    nodes = [node for scope in graph.walk() for node in scope.nodes if not node.subgraphs()]
    chosen: set[Node] = set()
    for pattern in filter(None, map(str.strip, patterns.split(","))):
        matches = [node for node in nodes if _matches(node, pattern)]
        if not matches and pattern != "*":  # a graph may have no nodes
            raise InvalidArgument(f"there is nothing to dump for {pattern!r}: no node, operator or value has that name")
        chosen.update(matches)
    files, trace = _Files(Path(folder).absolute()), trace_nodes(graph)

    def instrument(node: Node, lowering: Lowering) -> Lowering:
        traced = trace(node, lowering)
        return partial(_plan_dump, files, node, traced) if node in chosen else traced

    return instrument


def _matches(node: Node, pattern: str) -> bool:
    names = [node.name, node.op, *(value.name for value in node.outputs if value)]
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def _plan_dump(files: _Files, node: Node, lowering: Lowering, plan: Plan, *inputs: Data) -> list[Data]:
    def save(side: str, values: Sequence[Value | None], data: Sequence[Data]) -> list[Data]:
        storable = [map_tensors(partial(_storable, plan), item) for item in data]
        write = partial(files.write, f"{_safe(node.name or node.op)}.{side}", values, len(data))
        return plan.call(write, *storable, *data, None, pure=False)[: len(data)]

    save("inputs", node.inputs, inputs)  # beforehand, since the node may fail
    result = lowering(plan, *inputs)
    # What follows reads the very values that were saved, which matters if they are random.
    return save("outputs", node.outputs, result[: len(node.outputs)] if type(result) is list else [result])


def _storable(plan: Plan, tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype in NUMPY_TYPES or tensor.dtype.kind == "O" else plan.cast(tensor, FLOAT)


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]


class _Files:
    """Numbers the files in the order that they are written, after those that the folder has."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            taken = [int(found[1]) for path in folder.iterdir() if (found := re.match(r"([0-9]+)_", path.name))]
        except OSError as error:
            raise Fail(f"nodes cannot be dumped to {str(folder)!r}: {error.strerror}") from error
        self.numbers = itertools.count(max(taken, default=0) + 1)

    def write(self, stem: str, values: Sequence[Value | None], count: int, *data: Data) -> Sequence[Data]:
        """Saves the first `count` of `data`, and passes the rest on."""
        arrays = {}
        for position, (value, item) in enumerate(zip(values, data[:count])):
            for element, tensor in enumerate(tensors_in([item]) if value else ()):
                key = f"{position}_{_safe(value.name if value else '')}"
                arrays[f"{key}_{element}" if isinstance(item, tuple) else key] = _without_objects(tensor)
        path = self.folder / f"{next(self.numbers):06}_{stem}.npz"
        try:
            npy.write(path, arrays)
        except OSError as error:
            raise Fail(f"{str(path)!r} cannot be written: {error.strerror}") from error
        return data[count:]


def _without_objects(tensor: Tensor) -> Tensor:
    if tensor.dtype is not DType.OBJECT:
        return tensor
    return Tensor.from_values(STRING, tensor.shape, map(repr, tensor.values()))
