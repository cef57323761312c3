"""Finds the size of a graph's blocks of channels, which its file does not state.

It is the converting processor's: 16 with AVX-512, and 8 on other x86 processors.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ortlet._core import Tensor, kernel_info
from ortlet.base.dtype import FLOAT, INT64
from ortlet.graph.ir import BLOCKED, Graph, Node, Value
from ortlet.graph.types import TensorType
from ortlet.lowering.reduction import total
from ortlet.plan.builder import Plan

# In standard deviations from a tie, as if each vote were the toss of a coin. ResNet18 leads by 39, and magika, with its
# one convolution, by 3.2 or 7.6.
LIKELY_LEAD = 3
DECISIVE_LEAD = 5


class Blocks(NamedTuple):
    size: int
    exposed: bool  # other operators depend on where each element lies


def blocks_of(plan: Plan) -> Blocks:
    """For the graph of the node that is being planned. The answer is kept with one of its initializers."""
    graph = _graph(plan)
    keeper = next((value.tensor for value in graph.initializers if value.tensor is not None), None)
    size, exposed = (_survey(plan) if keeper is None else plan.prepack(_survey, (keeper,), id(graph))).values()
    return Blocks(size, bool(exposed))


def _graph(plan: Plan) -> Graph:
    assert isinstance(plan.origin, Node) and plan.origin.graph is not None
    return plan.origin.graph


def _survey(plan: Plan, *_: object) -> Tensor:
    graph = _graph(plan)
    nodes = [node for node in graph.nodes if node.domain == BLOCKED]
    split = _size_in_reshapes(graph)
    size = split or min(_sizes_by_padding(nodes), default=0) or _size_by_weights(plan, nodes)
    return Tensor.from_values(INT64, (2,), (size, split != 0))


def _size_in_reshapes(graph: Graph) -> int:
    """To broadcast blocked tensors, onnxruntime reshapes them to [N, C / size, H, W, size]."""
    blocked: set[Value | None] = set()
    for node in graph.sorted_nodes():
        if node.domain == BLOCKED:
            blocked.update(() if node.op == "ReorderOutput" else node.outputs)
        elif node.input(0) in blocked:
            target = node.input(1)
            if node.op == "Reshape" and target and target.constant and target.constant.shape == (5,):
                return 8 if target.constant.values()[4] == 8 else 16
            blocked.update(node.outputs)
    return 0


def _sizes_by_padding(nodes: Iterable[Node]) -> Iterator[int]:
    """Channels are padded to whole blocks, but a convolution reads fewer than a block as they are."""
    for node in nodes:
        x, y = node.input(0), node.outputs[0]
        if node.op == "Conv":
            outputs, inputs = _extent(node.input(1), 0), _extent(node.input(1), 1)
            padded, plain = outputs, outputs
            reads_blocks = inputs > 16 or (x and x.producer and x.producer.is_op("ReorderInput", domain=BLOCKED))
            if (reads_blocks and inputs % 16 == 8) or outputs // max(node.attributes.get("group", 1), 1) % 16 == 8:
                yield 8
            elif 8 <= inputs < 16:
                yield 16  # unless the input is blocked, and then whatever made it says 8
        elif node.op == "ReorderInput":
            padded, plain = _extent(y, 1), _extent(x, 3 if node.attributes.get("channels_last") else 1)
        elif node.op == "ReorderOutput":
            padded, plain = _extent(x, 1), node.attributes.get("channels", 0)
        else:
            continue
        if padded % 16 == 8:
            yield 8
        elif plain and padded - plain >= 8:
            yield 16


def _extent(value: Value | None, axis: int) -> int:
    """Of an image or of weights; 0 if it is not known."""
    source = value and (value.tensor or (value.type if isinstance(value.type, TensorType) else None))
    extent = source.shape[axis] if source and source.shape and len(source.shape) == 4 else 0
    return extent if isinstance(extent, int) else 0


def _size_by_weights(plan: Plan, nodes: Iterable[Node]) -> int:
    """For when every shape fits both sizes. Training gives each output channel weights of its own magnitude."""
    operands = [node.input(1) for node in nodes if node.op == "Conv"]
    weights = [value.tensor for value in operands if value and value.tensor and value.tensor.dtype is FLOAT]
    votes = [vote for w in weights for vote in _votes(plan, w)]
    lead = sum(votes) / math.sqrt(len(votes) or 1)
    own = 16 if any(isa.startswith(("avx512", "neon")) for isa in kernel_info()["available"]) else 8
    size = own if abs(lead) < LIKELY_LEAD else 16 if lead > 0 else 8
    if weights and abs(lead) < (LIKELY_LEAD if size == own else DECISIVE_LEAD):
        warnings.warn(
            f"this model does not make the size of its channel blocks plain, and it is taken to be {size}. "
            "To be sure of the results, convert it again without --target_platform amd64",
            stacklevel=1,
        )
    return size


def _votes(plan: Plan, w: Tensor) -> Iterator[int]:
    """Sees the weights of each 16 output channels as rows of 16, in four quarters: 1 for blocks of 16, -1 for 8.

    With blocks of 16, a column belongs to one channel, so the upper and lower quarters are alike. With blocks of 8, the
    upper half belongs to eight of the channels, so the left and right quarters are.
    """
    depth = math.prod(w.shape[1:])
    if w.rank != 4 or w.shape[0] < 16 or depth < 2:
        return
    rows = w.strided((2, 2, w.shape[0] // 16, depth // 2, 8), (16 * -(-depth // 2), 8, 16 * depth, 16, 1))
    sums = total(plan, plan.map("abs", rows), [3])
    shares = plan.map("div", sums, total(plan, sums, [2, 4]))  # input channels differ in magnitude too
    for a, b, c, d in zip(*[shares.select(0, half).select(0, side).values() for half in (0, 1) for side in (0, 1)]):
        across, down = abs(a - b) + abs(c - d), abs(a - c) + abs(b - d)
        yield (across > down) - (across < down)
