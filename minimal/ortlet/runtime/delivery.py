"""The last instruction of every program, which makes its outputs fit to hand over."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.base.dtype import STRING
from ortlet.errors import InvalidGraph
from ortlet.graph.ir import Value
from ortlet.graph.types import TensorType
from ortlet.plan.builder import Data, Plan, map_tensors


def deliver(plan: Plan, *results: Data, declared: Sequence[Value]) -> list[Data]:
    """Each is contiguous, and shares no writable memory with an input, a constant or another output."""
    for output, result in zip(declared, results):  # callers convert a result according to what the model says it is
        if type(output.type) is TensorType and not (isinstance(result, Tensor) and result.dtype is output.type.dtype):
            actual = f"holds {result.dtype}" if isinstance(result, Tensor) else "is no tensor"
            raise InvalidGraph(f"output {output.name!r} is declared {output.type}, but {actual}")
    return [*map_tensors(lambda x: x if plan.claim(x) or _is_shareable(x) else plan.variable(x), results)]


def _is_shareable(x: Tensor) -> bool:
    """Nobody can write to a tensor of strings."""
    return x.dtype is STRING and x.is_contiguous
