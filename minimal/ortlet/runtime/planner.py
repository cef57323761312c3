"""Plans one segment: runs a program's operators over symbolic tensors until it ends, or one needs a computed value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from ortlet._core import Segment, Tensor
from ortlet.errors import Fail, InvalidGraph, OrtletError, Unsupported
from ortlet.graph.ir import Value
from ortlet.graph.types import TensorType
from ortlet.plan.builder import Callback, Data, Plan, Suspend, map_tensors, tensors_in
from ortlet.runtime.program import NOTHING, Instruction, Program


class Suspension(NamedTuple):
    """Where planning stopped, and all that it needs to go on."""

    position: int
    live: dict[int, Data]  # by register
    read_results: dict[int, tuple[Data, ...]]  # of the operator's earlier reads
    read_index: int
    is_call: bool
    read_registers: list[int]  # for each value being read, the register that holds it, if one does


def plan_first(plan: Plan, program: Program, inputs: list[Data]) -> Segment:
    live = dict(zip(program.inputs, map_tensors(plan.input, tuple(inputs))))
    for register in program.unread:
        del live[register]
    return _plan_from(plan, program, 0, live)


def plan_next(plan: Plan, program: Program, suspension: Suspension, values: list[Any]) -> Segment:
    live = {register: map_tensors(plan.adopt, value) for register, value in suspension.live.items()}
    plan.read_results = {
        read_index: map_tensors(plan.adopt, result) for read_index, result in suspension.read_results.items()
    }
    if suspension.is_call:
        result = map_tensors(plan.input, tuple(values))
    else:
        result = tuple(map(_own_copy, values))  # the plan outlives this call, and the caller's inputs may change
        live.update(pair for pair in zip(suspension.read_registers, result) if pair[0] != NOTHING)
    plan.read_results[suspension.read_index] = result
    return _plan_from(plan, program, suspension.position, live)


def _own_copy(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype.kind == "O" else Tensor.from_buffer(tensor.dtype, tensor.shape, tensor.tobytes())


def _plan_from(plan: Plan, program: Program, position: int, live: dict[int, Data]) -> Segment:
    instructions = program.instructions
    while position < len(instructions):
        instruction = instructions[position]
        plan.origin, plan.read_count = instruction.node, 0
        try:
            result = instruction.function(
                plan, *map(live.get, instruction.inputs, instruction.constants), **instruction.keywords
            )
            if type(result) is Tensor:
                plan.require_room(result)
        except Suspend as request:
            return _suspend(plan, program, position, live, request)
        except Exception as error:
            raise explained(error, instruction.node) from error
        if plan.read_results:
            plan.read_results = {}

        position += 1
        if instruction.target is not None:
            position = instruction.target if result else position
        elif type(result) is list or len(instruction.outputs) != 1 or instruction.outputs[0] == NOTHING:
            _assign(live, instruction, result if type(result) is list else [result])
        else:
            live[instruction.outputs[0]] = result
        for register in instruction.dead:
            live.pop(register, None)

    plan.origin = None
    outputs = tuple(map(live.get, program.outputs, program.output_constants))
    _check_types(program.output_values, outputs)
    return plan.finish([*map_tensors(partial(_fresh, plan), outputs)], [], None, b"", None)


def _check_types(outputs: Sequence[Value], results: Sequence[Data]) -> None:
    """Callers convert a result according to what the model says it is."""
    for output, result in zip(outputs, results):
        if type(output.type) is TensorType and not (type(result) is Tensor and result.dtype is output.type.dtype):
            actual = f"holds {result.dtype}" if type(result) is Tensor else "is no tensor"
            raise InvalidGraph(f"output {output.name!r} is declared {output.type}, but {actual}")


def _assign(live: dict[int, Data], instruction: Instruction, results: list[Data]) -> None:
    for register, result in zip(instruction.outputs, results):
        if register != NOTHING:
            live[register] = result
    if len(results) < len(instruction.outputs) and any(instruction.outputs[len(results) :]):
        raise Unsupported(
            f"{instruction.node} has {len(instruction.outputs)} outputs, of which ortlet makes {len(results)}"
        )


def _fresh(plan: Plan, x: Tensor) -> Tensor:
    """Each output is contiguous, and shares its memory with no input, constant or other output."""
    return x if plan.claim(x) else plan.variable(x)


def _suspend(plan: Plan, program: Program, position: int, live: dict[int, Data], request: Suspend) -> Segment:
    live = dict(sorted(live.items()))
    holders = {id(live.get(register)): register for register in program.instructions[position].inputs}
    read_registers = [holders.get(id(value), NOTHING) for value in request.values]
    state = Suspension(
        position, live, plan.read_results, request.read_index, request.callback is not None, read_registers
    )
    carried = (*live.values(), *plan.read_results.values())
    place = (
        program.key,
        position,
        request.read_index,
        read_registers,
        [*live, *plan.read_results],
        map_tensors(bool, carried),
    )
    asked = [
        map_tensors(lambda x: (x.dtype.value, x.shape), value) for value in request.values if request.callback is None
    ]
    callback = request.callback and partial(_call_back, request.callback, plan.origin)
    return plan.finish(request.values, tensors_in(carried), state, repr((place, asked)).encode(), callback)


def _call_back(callback: Callback, node: object, *values: Data) -> list[Data]:
    try:
        return list(callback(*values))
    except Exception as error:
        raise explained(error, node) from error


def explained(error: Exception, node: object) -> OrtletError:
    """Names the node. Python's own errors here come from attributes and inputs that its operator does not allow."""
    if isinstance(error, OrtletError):
        return error if str(error).startswith(str(node)) else type(error)(f"{node}: {error}")
    if isinstance(error, MemoryError):
        return Fail(f"{node}: out of memory")
    return InvalidGraph(f"{node} is not valid: {type(error).__name__}: {error}")
