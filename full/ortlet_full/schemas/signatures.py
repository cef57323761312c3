"""What is known about each version of each operator: its formal parameters and its attributes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from onnx import defs

from ortlet.graph.ir import Node, Value
from ortlet.toolkit import find_function, parameters_of
from ortlet_full.common.protos import plain_attribute
from ortlet_full.schemas import contrib

RANDOM_OPS = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


class Parameter(NamedTuple):
    constraint: str  # its type variable or, if it has a fixed type, its own name
    is_variadic: bool = False
    allowed: frozenset[str] = frozenset()  # as in "tensor(float)"; empty if that is not known


@dataclass(frozen=True)
class Signature:
    version: int
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    defaults: dict[str, Any]
    attribute_kinds: dict[str, int] = field(default_factory=dict)  # numbered as in AttributeProto
    schema: defs.OpSchema | None = None  # None outside the standard
    keeps_shape: bool = False

    def input(self, position: int) -> Parameter:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def output(self, position: int) -> Parameter:
        return self.outputs[min(position, len(self.outputs) - 1)]


@cache
def find_signature(domain: str, op: str, opset: int) -> Signature | None:
    """The definition that is in force at an opset."""
    if defs.has(op, opset, domain):
        return _standard(defs.get_schema(op, opset, domain))
    described = contrib.OPERATORS.get(domain, {}).get(op)
    return described and _non_standard(described, _declared_defaults(f"{domain}.{op}" if domain else op, described))


def signature_of(node: Node) -> Signature | None:
    return find_signature(node.domain, node.op, node.version)


def make_node(
    opsets: Mapping[str, int], op: str, inputs: Iterable[Value | None], output: Value, **attributes: Any
) -> Node:
    """A node of the default domain, at the version that the model's opset gives it."""
    signature = find_signature("", op, opsets[""])
    assert signature is not None
    return Node(op, inputs, [output], signature.defaults | attributes, version=signature.version)


def _standard(schema: defs.OpSchema) -> Signature:
    variables = {constraint.type_param_str for constraint in schema.type_constraints}

    def parameter(formal: defs.OpSchema.FormalParameter) -> Parameter:
        is_variadic = formal.option == defs.OpSchema.FormalParameterOption.Variadic
        constraint = formal.type_str if formal.type_str in variables else formal.name
        return Parameter(constraint, is_variadic, frozenset(formal.types))

    attributes = sorted(schema.attributes.items())
    return Signature(
        schema.since_version,
        tuple(map(parameter, schema.inputs)),
        tuple(map(parameter, schema.outputs)),
        {name: plain_attribute(spec.default_value) for name, spec in attributes if spec.default_value.type},
        {name: spec.type.value for name, spec in attributes},  # type: ignore[attr-defined]
        schema,
    )


def _declared_defaults(name: str, described: contrib.Contrib) -> dict[str, Any]:
    """onnxruntime fills in none when it loads ORT format, so a file must state them."""
    if described.like:
        declared = _standard(defs.get_schema(described.like)).defaults
    else:
        function = find_function(name, 1)
        assert function is not None
        declared = {parameter.name: parameter.default for parameter in parameters_of(function)}
    return {key: declared[key] for key in described.defaulted.split()} | dict(described.undeclared)


def _non_standard(described: contrib.Contrib, defaults: dict[str, Any]) -> Signature:
    def parameter(word: str) -> Parameter:
        allowed = [f"tensor({described.fixed[word]})"] if word in described.fixed else []
        return Parameter(word.removesuffix("*"), word.endswith("*"), frozenset(allowed))

    inputs, outputs = (tuple(map(parameter, side.split())) for side in described.form.split("->"))
    return Signature(1, inputs, outputs, defaults, keeps_shape=described.keeps_shape)
