"""Runs one node on concrete inputs, for constant folding."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.errors import Unsupported
from ortlet.graph.ir import Node
from ortlet.plan.builder import Plan, Suspend
from ortlet.plan.registry import bind
from ortlet.runtime.failures import explained

WIDEST_ELEMENT = 8  # a narrow result may pass through this many bytes an element


def evaluate(node: Node, inputs: Sequence[Tensor | None], *, max_bytes: int) -> list[Tensor] | None:
    """The node's results, contiguous, or None if they are random, too large, not tensors or beyond this runtime."""
    if node.subgraphs():
        return None
    largest = max([max_bytes, *(x.size * x.itemsize for x in inputs if x is not None)])
    plan = Plan(fold_bytes=min(largest * WIDEST_ELEMENT, 1 << 30))
    try:
        function, keywords = bind(node)
        result = function(plan, *inputs, **keywords)
        results = (result if type(result) is list else [result])[: len(node.outputs)]
        if len(results) == len(node.outputs) and all(_is_storable(y, max_bytes) for y in results):
            copies = [plan.contiguous(plan.require_room(y)) for y in results]
            return copies if all(y.is_concrete for y in copies) else None
    except (Suspend, Unsupported):
        pass
    except Exception as error:
        raise explained(error, node, inputs) from error
    return None


def _is_storable(y: object, max_bytes: int) -> bool:
    return isinstance(y, Tensor) and y.is_concrete and y.dtype.name != "OBJECT" and y.size * y.itemsize <= max_bytes
