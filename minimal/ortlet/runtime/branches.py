"""If, as jumps. A condition that is not concrete ends the segment like any value that a plan depends on."""

from __future__ import annotations

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.graph.ir import Graph, Node
from ortlet.plan.builder import Plan
from ortlet.runtime.program import Program, always, move


def add_if(program: Program, node: Node) -> None:
    skip_then = program.emit(node, _is_false, node.inputs)
    _add_branch(program, node, "then_branch")
    skip_else = program.emit(node, always)
    skip_then.target = len(program.instructions)
    _add_branch(program, node, "else_branch")
    skip_else.target = len(program.instructions)
    program.emit(node, move)


def _add_branch(program: Program, node: Node, name: str) -> None:
    branch = node.attributes.get(name)
    if not isinstance(branch, Graph) or branch.inputs or len(branch.outputs) != len(node.outputs):
        raise InvalidGraph(f"{node} needs a {name} with no inputs and {len(node.outputs)} outputs")
    own = program.add_subgraph(branch)
    program.emit(node, move, branch.outputs, node.outputs).dead += program.registers(own)


def _is_false(plan: Plan, condition: Tensor) -> bool:
    if condition.size != 1:
        raise InvalidArgument(f"a condition must have one element, not shape {list(condition.shape)}")
    return not plan.read(condition)[0]
