"""Keeps a graph with many subgraphs linear.

Each segment pays for every value that is live, and each subgraph may begin a segment. So the nodes are cut into
regions, and a value that a region does not touch waits in a spill table, which the plan carries as a single value.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from ortlet._core import Tensor
from ortlet.graph.ir import Node, Value
from ortlet.lowering.boxes import box, unbox
from ortlet.plan.builder import Data, Plan
from ortlet.runtime.program import Program

REGION = 16  # nodes with subgraphs between two visits to the spill table


def with_spilling(
    program: Program, nodes: list[Node], inputs: Sequence[Value], outputs: Sequence[Value]
) -> Iterator[Node]:
    """Yields the nodes for the program to add, and adds a visit to the spill table between regions."""
    regions = _cut(nodes)
    leaving, arriving = _traffic(regions, inputs, outputs)
    table = None
    for region, puts, takes in zip([*regions, []], leaving, arriving):
        if puts or takes:
            before, table = table, table or Value("")
            keywords = {"puts": program.registers(puts), "takes": program.registers(takes)}
            visit = program.emit((region or nodes)[-1], _visit, [before, *puts], [table, *takes], keywords)
            visit.dead += program.registers(puts)
        yield from region


def _cut(nodes: list[Node]) -> list[list[Node]]:
    starts = [index for index, node in enumerate(nodes) if node.subgraphs()][REGION::REGION]
    return [nodes[start:stop] for start, stop in zip([0, *starts], [*starts, len(nodes)])]


def _traffic(
    regions: list[list[Node]], inputs: Sequence[Value], outputs: Sequence[Value]
) -> tuple[list[list[Value]], list[list[Value]]]:
    """What goes into the spill table, and what comes out, before each region and at the end."""
    leaving: list[list[Value]] = [[] for _ in range(len(regions) + 1)]
    arriving: list[list[Value]] = [[] for _ in leaving]
    touched: dict[Value | None, int] = dict.fromkeys(inputs, -1)  # in which region, last

    def read(value: Value, now: int) -> None:
        if value in touched:  # constants are never live
            if now > touched[value] + 1:
                leaving[touched[value] + 1].append(value)
                arriving[now].append(value)
            touched[value] = now

    for now, region in enumerate(regions):
        for node in region:
            for value in node.dependencies():
                read(value, now)
            touched.update(dict.fromkeys(node.outputs, now))
    for value in outputs:
        read(value, len(regions))
    return leaving, arriving


def _visit(plan: Plan, table: Tensor | None, *values: Data, puts: list[int], takes: list[int]) -> list[Data]:
    return plan.call(partial(_exchange, puts, takes), table, *values, pure=False)


def _exchange(puts: list[int], takes: list[int], table: Tensor | None, *values: Data) -> list[Data]:
    table = table or box({})
    by_register = unbox(table)
    by_register.update(zip(puts, values))
    return [table, *map(by_register.pop, takes)]
