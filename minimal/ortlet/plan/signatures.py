"""Holds a node against its operator's signature, which says what inputs and attributes it takes.

Operators take both on trust, and this is asked only once one has failed, so a sound model never pays for it.
Annotations are read as the text that they are. `Annotated[Any, f]` on `*inputs` or `**attributes` says that they are
handed on to the function `f` that it calls, whose parameters of those kinds then count.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import Parameter, getclosurevars, signature
from typing import Any

from ortlet._core import Tensor
from ortlet.base.dtype import DType
from ortlet.graph.ir import Graph
from ortlet.plan.prepared import Prepared

FROM_THE_REGISTRY = ("version", "outputs", "input_types")  # keywords that are no attributes
HANDED_ON = "Annotated[Any, "


def _is_tensor(x: object) -> bool:
    return type(x) is Tensor and x.dtype is not DType.OBJECT


def _tensor_of(kinds: str, single: bool) -> Callable[[Any], bool]:
    return lambda x: type(x) is Tensor and x.dtype.kind in kinds and (x.size == 1 or not single)


def _list_of(*types: type) -> Callable[[Any], bool]:
    return lambda x: isinstance(x, tuple | list | memoryview) and all(isinstance(element, types) for element in x)


# By annotation: the words for it, and its test.
KINDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "None": ("left out", lambda x: x is None),
    "Tensor": ("a tensor", _is_tensor),
    "Integer": ("one signed integer", _tensor_of("i", single=True)),
    "Integers": ("a tensor of signed integers", _tensor_of("i", single=False)),
    "Number": ("one number", _tensor_of("fiu", single=True)),
    "Numbers": ("a tensor of numbers", _tensor_of("fiu", single=False)),
    "Box": ("a map", lambda x: type(x) is Tensor and not _is_tensor(x)),
    "AnySequence": ("a sequence", lambda x: x is not None and not _is_tensor(x)),
    "Graph": ("a graph", lambda x: isinstance(x, Graph)),
    "bool": ("an integer", lambda x: isinstance(x, int)),
    "int": ("an integer", lambda x: isinstance(x, int)),
    "float": ("a number", lambda x: isinstance(x, int | float)),
    "str": ("a string", lambda x: isinstance(x, str)),
    "Sequence[bool]": ("a list of flags", _list_of(bool)),
    "Sequence[int]": ("a list of integers", _list_of(int)),
    "Sequence[float]": ("a list of numbers", _list_of(int, float)),
    "Sequence[str]": ("a list of strings", _list_of(str)),
    "Table": ("a list of numbers or a tensor", lambda x: _is_tensor(x) or _list_of(int, float)(x)),
    **dict.fromkeys(["Data", "Feed", "Sequence[ValueType]", "object"], ("anything", lambda x: True)),
}


def find_mismatch(
    function: Callable[..., Any], inputs: Sequence[Any] | None, attributes: Mapping[str, Any] | None
) -> str:
    """The first thing that the function does not allow, or "". What is None is not looked at."""
    parameters = list(parameters_of(function))
    mismatch = "" if attributes is None else next(_wrong_attributes(parameters, attributes), "")
    if mismatch or inputs is None:
        return mismatch
    if isinstance(function, Prepared):
        parameters = list(parameters_of(function.prepare(**attributes or {})))
    return next(_wrong_inputs(parameters, inputs), "")


def parameters_of(function: Callable[..., Any]) -> Iterator[Parameter]:
    """Those for inputs and attributes."""
    function = function.prepare if isinstance(function, Prepared) else function
    own = signature(function).parameters
    for parameter in own.values():
        if str(parameter.annotation).startswith(HANDED_ON):
            known = function.__globals__ | dict(getclosurevars(function).nonlocals)
            receiver = known[parameter.annotation.removeprefix(HANDED_ON).removesuffix("]")]
            for other in parameters_of(receiver):
                if parameter.kind is Parameter.VAR_KEYWORD:
                    if other.kind is Parameter.KEYWORD_ONLY and other.name not in (*own, *FROM_THE_REGISTRY):
                        yield other
                elif other.kind is Parameter.POSITIONAL_OR_KEYWORD and other.annotation.startswith("Tensor"):
                    yield other
        elif parameter.name != "plan":
            yield parameter


def kinds_of(parameter: Parameter) -> list[str]:
    """A lambda's inputs are tensors."""
    return ["Tensor"] if parameter.annotation is Parameter.empty else parameter.annotation.split(" | ")


def _wrong_attributes(parameters: list[Parameter], attributes: Mapping[str, Any]) -> Iterator[str]:
    named = {parameter.name: parameter for parameter in parameters if parameter.kind is Parameter.KEYWORD_ONLY}
    takes_any = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)
    for name, value in attributes.items():
        if name in named:
            yield from _wrong_kind(f"its attribute {name!r}", named[name], value)
        elif not takes_any:
            yield f"it cannot have the attribute {name!r}"
    for name, parameter in named.items():
        if parameter.default is Parameter.empty and name not in attributes:
            yield f"it lacks the attribute {name!r}"


def _wrong_inputs(parameters: list[Parameter], inputs: Sequence[Any]) -> Iterator[str]:
    single = [parameter for parameter in parameters if parameter.kind is Parameter.POSITIONAL_OR_KEYWORD]
    many = [parameter for parameter in parameters if parameter.kind is Parameter.VAR_POSITIONAL]
    least = max(sum(parameter.default is Parameter.empty for parameter in single), len(many))
    if len(inputs) < least:
        yield f"it has too few inputs: {len(inputs)}, where it needs {least}"
    if len(inputs) > len(single) and not many:
        yield f"it has too many inputs: {len(inputs)}, where it takes {len(single)}"
    for position, (parameter, value) in enumerate(zip(single + many * len(inputs), inputs)):
        yield from _wrong_kind(f"its input {position}", parameter, value)


def _wrong_kind(subject: str, parameter: Parameter, value: object) -> Iterator[str]:
    kinds = [KINDS[name] for name in kinds_of(parameter) if name in KINDS]
    if kinds and not any(test(value) for _, test in kinds):
        yield f"{subject} must be {kinds[0][0]}, but is {_describe(value)}"


def _describe(value: object) -> str:
    if _is_tensor(value):
        return str(value)
    if isinstance(value, Graph):
        return "a graph"
    if isinstance(value, tuple) and value and type(value[0]) is Tensor:
        return "a sequence"
    return next(words for words, test in KINDS.values() if words != "a sequence" and test(value))
