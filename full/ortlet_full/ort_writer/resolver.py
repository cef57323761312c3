"""Writes the table that tells onnxruntime which arguments of an operator choose its kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from ortlet.format import schema
from ortlet_full.ort_writer.builder import Builder, Offset
from ortlet_full.schemas.signatures import Signature, find_signature

OperatorId: TypeAlias = tuple[str, str, int]  # domain, operator, version


def format_id(operator: OperatorId) -> str:
    return ":".join(map(str, operator))


def write_resolver(builder: Builder, operators: Iterable[OperatorId]) -> Offset:
    slots, entries = schema.ResolverOperator, []
    for operator in sorted(operators, key=format_id):
        if signature := find_signature(*operator):  # an operator without one is unknown to onnxruntime too
            identifier = builder.string(format_id(operator))
            entries.append(builder.table({slots.ID: identifier, slots.CONSTRAINTS: _constraints(builder, signature)}))
    return builder.table({schema.Resolver.OPERATORS: builder.tables(entries)})


def _constraints(builder: Builder, signature: Signature) -> Offset:
    argument, slots = schema.ResolverArgument, schema.ResolverConstraint
    arguments = defaultdict(list)
    for is_output, parameters in enumerate((signature.inputs, signature.outputs)):
        for position, parameter in enumerate(parameters):
            table = builder.table({}, (argument.POSITION, "I", position), (argument.IS_OUTPUT, "B", is_output))
            arguments[parameter.constraint].append(table)
    return builder.tables(
        [
            builder.table({slots.NAME: builder.string(name), slots.ARGUMENTS: builder.tables(arguments[name])})
            for name in sorted(arguments)
        ]
    )
