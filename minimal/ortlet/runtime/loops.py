"""Loop and Scan, as jumps.

Each iteration ends its segment with a call to the loop's `Progress`. So nothing is unrolled, the run can be stopped
between any two iterations, and the next segment is found in the cache for as long as the shapes stay the same.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ortlet._core import Tensor
from ortlet.base.dtype import BOOL, STRING
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.graph.ir import Graph, Node, Value
from ortlet.graph.types import TensorType
from ortlet.lowering.axes import move_axis
from ortlet.lowering.boxes import Box, box, is_box, unbox
from ortlet.lowering.joins import pad_with
from ortlet.lowering.sequences import pack_sequence, unpack_sequence
from ortlet.plan.builder import Data, Plan
from ortlet.runtime.iteration import Feed, Progress, count, slices
from ortlet.runtime.program import Program, always, move


class Body(NamedTuple):
    fed: Sequence[Value]  # the iteration's number, or its slices
    carried: Sequence[Value]
    results: Sequence[Value]  # the next carried values, and then the scan outputs
    add: Callable[[], Sequence[Value]]  # adds the instructions, and returns the values that they leave live
    condition: Value | None = None


def add_loop(program: Program, node: Node) -> None:
    initial = node.inputs[2:]
    graph = _body_of(node, 2 + len(initial), 1 + len(node.outputs), len(initial))
    number, proceeding, *carried = graph.inputs

    def add() -> Sequence[Value]:
        true = Value("", tensor=Tensor.from_values(BOOL, _single_shape(proceeding), (True,)))
        program.emit(node, move, [true], [proceeding])
        return [proceeding, *program.add_subgraph(graph)]

    body = Body([number] if number.is_used else [], carried, graph.outputs[1:], add, graph.outputs[0])
    feeds = partial(count, shape=_single_shape(number) if number.is_used else None)
    _add_iterations(program, node, body, feeds, [node.input(0)], initial, node.outputs, node.input(1))


def add_scan(program: Program, node: Node) -> None:
    inputs = node.inputs if node.version > 8 else node.inputs[1:]
    scanned = node.attributes.get("num_scan_inputs")
    states = len(inputs) - (scanned if type(scanned) is int else 0)
    if not 0 <= states < len(inputs) or None in inputs:
        raise InvalidGraph(f"{node} needs all its inputs, and num_scan_inputs between 1 and {len(inputs)}")
    graph = _body_of(node, len(inputs), len(node.outputs), states)
    body = Body(graph.inputs[states:], graph.inputs[:states], graph.outputs, partial(program.add_subgraph, graph))
    if node.version > 8:
        _add_sequence_scan(program, node, body, inputs, node.outputs)
    else:
        _add_batched_scan(program, node, body, inputs)


def _add_sequence_scan(
    program: Program, node: Node, body: Body, inputs: Sequence[Value | None], outputs: Sequence[Value | None]
) -> None:
    def setting(name: str, values: Sequence[object]) -> Sequence[int]:
        numbers: Sequence[int] = node.attributes.get(name) or [0] * len(values)
        if not isinstance(numbers, list | tuple) or [*map(type, numbers)] != [int] * len(values):
            raise InvalidGraph(f"{node} needs {len(values)} {name}, but has {numbers}")
        return numbers

    states = len(body.carried)
    sources, stacks = _temporaries(body.fed), _temporaries(outputs[states:])
    backwards = setting("scan_input_directions" if node.version > 8 else "directions", sources)
    views = {"axes": setting("scan_input_axes", sources), "backwards": backwards}
    program.emit(node, _to_scan_order, inputs[states:], sources, views)
    _add_iterations(program, node, body, slices, sources, inputs[:states], [*outputs[:states], *stacks])
    views = {"axes": setting("scan_output_axes", stacks), "backwards": setting("scan_output_directions", stacks)}
    program.emit(node, _from_scan_order, stacks, outputs[states:], views).dead += program.registers(sources + stacks)


def _add_batched_scan(program: Program, node: Node, body: Body, inputs: Sequence[Value | None]) -> None:
    """Opset 8's form is a scan over the batch, whose body scans one sequence up to its length."""
    lengths, states = node.inputs[0], len(body.carried)
    sources = [*inputs] if lengths is None else [*inputs, lengths]
    entry = _temporaries(sources)
    results = [Value(value.name, value.type) for value in body.results]

    def add() -> Sequence[Value]:
        if lengths is None:
            _add_sequence_scan(program, node, body, entry, results)
            return results
        trimmed = _temporaries(body.fed)
        program.emit(node, _trim, [entry[-1], *entry[states:-1]], trimmed)
        _add_sequence_scan(program, node, body, entry[:states] + trimmed, results)
        program.emit(node, _pad, [entry[states], *results[states:]], results[states:])
        return results + trimmed

    _add_iterations(program, node, Body(entry, [], results, add), slices, sources, [], node.outputs)


def _add_iterations(
    program: Program,
    node: Node,
    body: Body,
    feeds: Callable[..., Iterator[Feed]],
    sources: Sequence[Value | None],
    initial: Sequence[Value | None],
    outputs: Sequence[Value | None],
    condition: Value | None = None,
) -> None:
    """`feeds` makes the body's feeds from the node and the sources."""
    scanned = body.results[len(initial) :]

    def start(memory_limit: int | None, condition: Tensor | None, *sources: Tensor) -> tuple[Data, Data]:
        progress = Progress(node, feeds(node, *sources), scanned, memory_limit)
        return box(progress), progress.advance(condition)

    def begin(plan: Plan, condition: Tensor | None, *sources: Tensor | None) -> list[Data]:
        return plan.call(partial(start, plan.memory_limit), condition, *sources, pure=False)

    progress, feed, proceeds, pushed = Value(""), Value(""), Value(""), _temporaries(scanned)
    # What the body only hands on stays as it is, so that weights remain constants.
    fixed = {"fixed": [_origin(after) is before for before, after in zip(body.carried, body.results)]}
    program.emit(node, _carry, initial, body.carried, fixed)
    program.emit(node, begin, [condition, *sources], [progress, feed])

    head = len(program.instructions)
    leave = program.emit(node, _is_over, [feed])
    program.emit(node, _spread, [feed], body.fed).dead += program.registers([feed])
    left = body.add()
    program.emit(node, _unless_true, [body.condition], [proceeds])
    program.emit(node, _carry, body.results, [*body.carried, *pushed], fixed).dead += program.registers(
        [*left, *body.fed]
    )
    program.emit(node, _next, [progress, proceeds, *pushed], [feed]).dead += program.registers([proceeds, *pushed])
    program.emit(node, always).target = head

    leave.target = len(program.instructions)
    end = program.emit(node, _end, [progress, *initial, *body.carried], outputs, {"scans": bool(scanned)})
    end.dead += program.registers([progress, feed, *body.carried])


def _body_of(node: Node, inputs: int, outputs: int, carried: int) -> Graph:
    graph = node.attributes.get("body")
    if not isinstance(graph, Graph) or (len(graph.inputs), len(graph.outputs)) != (inputs, outputs):
        raise InvalidGraph(f"{node} needs a body with {inputs} inputs and {outputs} outputs")
    if len(node.outputs) < carried:
        raise InvalidGraph(f"{node} carries {carried} values, but has only {len(node.outputs)} outputs")
    return graph


def _single_shape(value: Value) -> tuple[int, ...]:
    """Exporters declare a loop's number and condition as scalars, or as vectors of one."""
    return (1,) * len(value.type.shape or ()) if isinstance(value.type, TensorType) else ()


def _temporaries(like: Sequence[object]) -> list[Value]:
    return [Value("") for _ in like]


def _origin(value: Value) -> Value | None:
    producer = value.producer
    return producer.input(0) if producer is not None and producer.is_op("Identity") else value


# The instructions


def _carry(plan: Plan, *values: Data, fixed: list[bool]) -> list[Data]:
    """Hides what would set one iteration's plan apart from the next: concrete content, and the length of a sequence."""
    carried = list(values)
    for i, value in enumerate(values):
        if i < len(fixed) and fixed[i]:
            continue
        if not isinstance(value, tuple):
            carried[i] = plan.variable(value) if value is not None and value.is_concrete else value
        elif i < len(fixed):
            carried[i] = pack_sequence(plan, value)
        else:
            raise InvalidArgument("a scan output must be a tensor, not a sequence")
    return carried


def _unless_true(plan: Plan, condition: Tensor | None) -> Tensor | None:
    """Spares each iteration the reading of a condition that is known to hold."""
    return None if condition is not None and condition.is_concrete and condition.values() == [True] else condition


def _next(plan: Plan, progress: Box, condition: Tensor | None, *scanned: Tensor) -> list[Data]:
    return plan.call(_advance, progress, condition, *scanned, pure=False)


def _advance(progress: Tensor, condition: Tensor | None, *scanned: Tensor) -> tuple[Data]:
    return (unbox(progress).advance(condition, scanned),)


def _is_over(plan: Plan, feed: Feed | None) -> bool:
    return feed is None


def _spread(plan: Plan, feed: Feed) -> list[Data]:
    return list(feed)


def _end(plan: Plan, progress: Box, *values: Data, scans: bool) -> list[Data]:
    """A sequence stays packed if it came so, from an outer loop."""
    initial, final = values[: len(values) // 2], values[len(values) // 2 :]
    carried = [unpack_sequence(plan, y) if is_box(y) and not is_box(x) else y for x, y in zip(initial, final)]
    return carried + (plan.call(lambda boxed: unbox(boxed).finish(), progress, pure=False) if scans else [])


def _to_scan_order(plan: Plan, *inputs: Tensor, axes: Sequence[int], backwards: Sequence[int]) -> list[Tensor]:
    return [_directed(move_axis(x, axis, 0), flag) for x, axis, flag in zip(inputs, axes, backwards)]


def _from_scan_order(plan: Plan, *stacks: Tensor, axes: Sequence[int], backwards: Sequence[int]) -> list[Tensor]:
    return [move_axis(_directed(y, flag), 0, axis) for y, axis, flag in zip(stacks, axes, backwards)]


def _directed(x: Tensor, backwards: int) -> Tensor:
    return x.slice(0, x.shape[0] - 1, x.shape[0], -1) if backwards else x


def _trim(plan: Plan, length: Tensor, *inputs: Tensor) -> list[Tensor]:
    return [x.slice(0, 0, *plan.read(length)) for x in inputs]


def _pad(plan: Plan, whole: Tensor, *stacks: Tensor) -> list[Tensor]:
    padded = []
    for y in stacks:
        none, zero = [0] * y.rank, plan.scalar(y.dtype, "" if y.dtype is STRING else 0)
        padded.append(pad_with(plan, y, none, [whole.shape[0] - y.shape[0], *none[1:]], zero))
    return padded
