"""Finds the size of a model's blocks of channels, which its file does not state.

It is the converting processor's: 8 with AVX or SSE, and 16 with AVX-512 or on Arm. The wrong one gives wrong results
and no error, so it is never guessed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument, InvalidGraph, Unsupported
from ortlet.graph.ir import BLOCKED, Graph, Node, Value
from ortlet.graph.types import TensorType

SIZES = (8, 16)


def describe_blocks(graph: Graph, stated_size: int = 0) -> None:
    """Gives each blocked node the attributes `block_size`, and `exposed` if other operators depend on the layout."""
    size = infer_block_size(graph, stated_size)
    for scope in graph.walk():
        exposed = any(_sizes_in_reshapes(scope))
        for node in scope.nodes:
            if node.domain == BLOCKED:
                node.attributes = node.attributes | {"block_size": size, "exposed": exposed}


def infer_block_size(graph: Graph, stated_size: int = 0) -> int:
    """The size that the model proves, or else the stated one, or else any if it makes no difference."""
    nodes = [node for scope in graph.walk() for node in scope.nodes if node.domain == BLOCKED]
    proven = {size for scope in graph.walk() for size in _sizes_in_reshapes(scope)} | {*_sizes_by_shapes(nodes)}
    possible = proven or {size for size in SIZES if _is_padded_with_zeros(nodes, size)}
    if len(proven) > 1 or not possible:
        raise InvalidGraph("the model's blocked operators fit neither blocks of 8 channels nor blocks of 16")
    if stated_size and stated_size not in possible:
        raise InvalidArgument(f"session.nchwc_block_size is {stated_size}, but the blocks are of {min(possible)}")
    if len(possible) > 1 and not stated_size and not all(map(_is_same_in_either_size, nodes)):
        raise Unsupported(
            "the model's weights are in blocks of channels, and nothing in it shows whether of 8 or of 16. Convert it "
            "again with `ortlet convert`, or with onnxruntime but without --target_platform amd64. Or set the config "
            "entry session.nchwc_block_size: to 16 if it was converted with AVX-512 or on Arm, and otherwise to 8"
        )
    return stated_size or min(possible)


def by_channel(w: Tensor, size: int) -> Tensor:
    """Blocked weights as [blocks, outputs, blocks, inputs, height, width]. Few inputs are not in blocks."""
    outputs, inputs, height, width = w.shape
    inner = size if inputs >= size else 1
    return w.reshape(outputs // size, inputs // inner, height, width, inner, size).permute(0, 5, 1, 4, 2, 3)


def _sizes_in_reshapes(graph: Graph) -> Iterator[int]:
    """To broadcast blocked tensors, onnxruntime reshapes them to [N, C / size, H, W, size]."""
    blocked: set[Value | None] = set()
    for node in graph.sorted_nodes():
        if node.domain == BLOCKED:
            blocked.update(() if node.op == "ReorderOutput" else node.outputs)
        elif node.input(0) in blocked:
            blocked.update(node.outputs)
            target = node.input(1)
            if node.op == "Reshape" and target and target.constant and target.constant.shape == (5,):
                yield from (size for size in SIZES if size == target.constant.values()[4])


def _sizes_by_shapes(nodes: Iterable[Node]) -> Iterator[int]:
    """Channels are padded to whole blocks, but a convolution reads fewer than a block as they are."""
    for node in nodes:
        x, y = node.input(0), node.outputs[0]
        if node.op == "Conv":
            outputs, inputs = _extent(node.input(1), 0), _extent(node.input(1), 1)
            groups = max(node.attributes.get("group", 1), 1)
            padded, plain = outputs, outputs
            if 8 <= inputs < 16:
                yield 8 if groups > 1 or _is_blocked(x) else 16
            elif inputs % 16 == 8 or outputs // groups % 16 == 8:
                yield 8
        elif node.op == "ReorderInput":
            padded, plain = _extent(y, 1), _plain_channels(node)
        elif node.op == "ReorderOutput":
            padded, plain = _extent(x, 1), _plain_channels(node)
        else:
            continue
        if padded % 16 == 8:
            yield 8
        elif plain and padded - plain >= 8:
            yield 16


def _is_padded_with_zeros(nodes: Iterable[Node], size: int) -> bool:
    """Whether, in blocks of this size, the channels that a layer does not use just fill its last block, with zeros."""
    for node in nodes:
        w, x, y = _weights(node), node.input(0), node.outputs[0]
        if w is None or node.attributes.get("group", 1) != 1:
            continue
        # A neighbour that leaves or enters the blocked layout knows the true number of channels.
        neighbours = [(0, reader) for reader in (y.readers() if y else ()) if reader.op == "ReorderOutput"]
        if x and x.producer and x.producer.op == "ReorderInput":
            neighbours.append((1, x.producer))
        for axis, neighbour in neighbours:
            missing = w.shape[axis] - (_plain_channels(neighbour) or w.shape[axis])
            if missing >= size:
                return False
            if 0 < missing < size <= w.shape[axis]:
                last_block = by_channel(w, size).select(2 * axis, w.shape[axis] // size - 1)
                if any(last_block.slice(2 * axis, size - missing, missing).values()):
                    return False
    return True


def _is_same_in_either_size(node: Node) -> bool:
    """Only weights are stored in blocks, and images keep to the size that they are given."""
    w = _weights(node)
    if w is None:
        return node.op != "Conv"
    small, large = (by_channel(w, size) for size in SIZES)
    return all(
        small.select(0, output // 8).select(0, output % 8).values()
        == large.select(0, output // 16).select(0, output % 16).values()
        for output in range(w.shape[0])
    )


def _weights(node: Node) -> Tensor | None:
    """A convolution's, if they are stored and their shape fits both sizes."""
    value = node.input(1) if node.op == "Conv" else None
    w = value.tensor if value else None
    fits = w and w.rank == 4 and w.size and w.shape[0] % 16 == 0 and (w.shape[1] < 8 or w.shape[1] % 16 == 0)
    return w if fits else None


def _is_blocked(value: Value | None) -> bool:
    """Between blocked operators there may be plain ones that work on any layout."""
    while value and value.producer and value.producer.domain != BLOCKED:
        value = value.producer.input(0)
    return bool(value and value.producer and value.producer.op != "ReorderOutput")


def _plain_channels(reorder: Node) -> int:
    if reorder.op == "ReorderOutput":
        return int(reorder.attributes.get("channels", 0))
    return _extent(reorder.input(0), 3 if reorder.attributes.get("channels_last") else 1)


def _extent(value: Value | None, axis: int) -> int:
    """Of an image or of weights; 0 if it is not known."""
    source = value and (value.tensor or (value.type if isinstance(value.type, TensorType) else None))
    extent = source.shape[axis] if source and source.shape and len(source.shape) == 4 else 0
    return extent if isinstance(extent, int) else 0
