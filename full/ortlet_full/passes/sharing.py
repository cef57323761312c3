"""Keeps one of each: equal constants, and nodes that compute the same thing."""

from __future__ import annotations

import hashlib
from collections import ChainMap, Counter
from collections.abc import Hashable

from ortlet._core import Tensor
from ortlet.base.dtype import STRING
from ortlet.graph.ir import Graph, Node, Selection, Value
from ortlet.optimize.matcher import Match
from ortlet_full.common.arrays import to_array
from ortlet_full.passes.editor import Editor, Forwarding
from ortlet_full.schemas.signatures import RANDOM_OPS, signature_of

COMMON_NODES = "CommonSubexpressionElimination"
_SAMPLE = 16  # leading elements, which tell most weights apart without hashing them
# Dropout may be random, and each DequantizeLinear belongs to the quantized group of its own reader.
_NEVER_MERGED = {*RANDOM_OPS, "Dropout", "DequantizeLinear"}


def share_constants(graph: Graph) -> int:
    """Constants are equal when their types, shapes and bytes are. Returns how many were left unused."""
    samples = {
        value: _identity(value.constant, _SAMPLE)
        for part in graph.walk()
        for value in part.initializers
        if value.constant is not None and value.uses
    }
    counts = Counter(samples.values())
    keys = {
        value: sample if value.constant.size <= _SAMPLE else _identity(value.constant)
        for value, sample in samples.items()
        if counts[sample] > 1 and value.constant is not None
    }
    return _share(graph, keys, ChainMap()) if keys else 0


def _share(graph: Graph, keys: dict[Value, Hashable], visible: ChainMap[Hashable, Value]) -> int:
    shared = 0
    for value in graph.initializers:
        if value in keys and (first := visible.setdefault(keys[value], value)) is not value:
            value.redirect_uses(first)
            shared += 1
    return shared + sum(_share(inner, keys, visible.new_child()) for node in graph.nodes for inner in node.subgraphs())


def _identity(tensor: Tensor, elements: int | None = None) -> Hashable:
    """What makes a tensor the one that it is, judging by its first elements or by all."""
    flat = to_array(tensor).reshape(-1)[:elements]
    content = tuple(flat) if tensor.dtype is STRING else hashlib.sha256(flat.view("uint8").data).digest()
    return tensor.dtype, tensor.shape, content


def merge_common_nodes(editor: Editor) -> int:
    """Returns how many nodes went."""
    firsts: dict[Hashable, Node] = {}
    merged = 0
    for node in editor.graph.sorted_nodes():
        if node.graph is None or node.op in _NEVER_MERGED or node.subgraphs() or signature_of(node) is None:
            continue
        if node.op == "Identity" or any(value is not None and value.times_returned for value in node.outputs):
            continue
        attributes = [(name, _identity(v) if type(v) is Tensor else repr(v)) for name, v in node.attributes.items()]
        key = (node.domain, node.op, *node.inputs, frozenset(attributes), *(value is None for value in node.outputs))
        first = firsts.setdefault(key, node)
        if first is not node and first.graph is not None:
            editor.commit(Match(Selection(node), Forwarding(*first.outputs)))
            merged += 1
    return merged
