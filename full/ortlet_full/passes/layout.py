"""Shortens chains of Reshapes and Transposes."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet.graph.ir import Node
from ortlet.optimize.pattern import shape_of
from ortlet_full.passes.editor import Editor, numbers, producer_of, rule
from ortlet_full.passes.shapes import RESHAPE_FUSION

_TRANSPOSES = "TransposeOptimizer"


@rule(RESHAPE_FUSION, "Reshape")
def skip_earlier_reshape(node: Node, editor: Editor) -> bool:
    earlier = producer_of(node.input(0), "Reshape", "Flatten", "Squeeze", "Unsqueeze")
    target = numbers(node, 1)
    if earlier is None or target is None or (0 in target and not node.attributes.get("allowzero")):
        return False
    editor.set_input(node, 0, earlier.input(0))
    return True


@rule(_TRANSPOSES, "Transpose")
def merge_transposes(node: Node, editor: Editor) -> bool:
    earlier = producer_of(node.input(0), "Transpose")
    first, second = _permutation(earlier), _permutation(node)
    if earlier is None or first is None or second is None or len(first) != len(second):
        return False
    node.attributes["perm"] = tuple(first[axis] for axis in second)
    editor.set_input(node, 0, earlier.input(0))
    return True


@rule(_TRANSPOSES, "Transpose")
def remove_trivial_transpose(node: Node, editor: Editor) -> bool:
    order = _permutation(node)
    return order is not None and list(order) == sorted(order) and editor.bypass(node, node.input(0))


@rule("GemmTransposeFusion", "Gemm")
def absorb_transposes(node: Node, editor: Editor) -> bool:
    changed = False
    for position, flag in enumerate(("transA", "transB")):
        transpose = producer_of(node.input(position), "Transpose")
        if transpose is not None and _permutation(transpose) == (1, 0):
            node.attributes[flag] = int(not node.attributes[flag])
            editor.set_input(node, position, transpose.input(0))
            changed = True
    return changed


def _permutation(transpose: Node | None) -> Sequence[int] | None:
    """None if it is unknown or invalid."""
    if transpose is None:
        return None
    shape, order = shape_of(transpose.input(0)), transpose.attributes.get("perm")
    if not order:
        return None if shape is None else tuple(reversed(range(len(shape))))
    return tuple(order) if sorted(order) == list(range(len(order))) else None
