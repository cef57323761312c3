"""Looking categories up in tables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ortlet._core import SearchStep, Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, INT64, STRING, DType
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.lowering.gathering import take
from ortlet.lowering.strings import map_values
from ortlet.ops.ml.tables import label_vector, vector
from ortlet.plan.builder import Plan, eager_plan
from ortlet.plan.prepared import Lowering, Prepared
from ortlet.plan.registry import operator


class _Lookup(dict[Any, Any]):
    """A table in which every NaN is the same key. Without a default, an unknown key is an error."""

    def __init__(self, keys: Sequence[Any], values: Sequence[Any], default: Any) -> None:
        if len(keys) != len(values):
            raise InvalidGraph(f"it has {len(keys)} keys, but {len(values)} values")
        super().__init__((key if key == key else None, value) for key, value in zip(keys, values))
        self.default = default

    def __missing__(self, key: Any) -> Any:
        if self.default is None:
            raise InvalidArgument(f"{key!r} is not one of the model's categories")
        return self.default if key == key else self.get(None, self.default)

    def apply(self, plan: Plan, x: Tensor, takes: DType, gives: DType) -> Tensor:
        _check_keys(x, takes)
        return map_values(plan, self.__getitem__, gives, x)


@operator("ai.onnx.ml.CategoryMapper")
@Prepared
def category_mapper(
    *, cats_int64s: Sequence[int], cats_strings: Sequence[str], default_int64: int = -1, default_string: str = "_Unused"
) -> Lowering:
    numbers, names = (
        _Lookup(cats_strings, cats_int64s, default_int64),
        _Lookup(cats_int64s, cats_strings, default_string),
    )
    return lambda plan, x: (
        numbers.apply(plan, x, STRING, INT64) if x.dtype is STRING else names.apply(plan, x, INT64, STRING)
    )


@operator("ai.onnx.ml.LabelEncoder")
@Prepared
def position_encoder(
    *, classes_strings: Sequence[str], default_int64: int = -1, default_string: str = "_Unused"
) -> Lowering:
    return category_mapper.prepare(
        cats_int64s=range(len(classes_strings)),
        cats_strings=classes_strings,
        default_int64=default_int64,
        default_string=default_string,
    )


@operator("ai.onnx.ml.LabelEncoder", since=2)
@Prepared
def label_encoder(
    *,
    keys_floats: Sequence[float] = (),
    keys_int64s: Sequence[int] = (),
    keys_strings: Sequence[str] = (),
    keys_tensor: Tensor | None = None,
    values_floats: Sequence[float] = (),
    values_int64s: Sequence[int] = (),
    values_strings: Sequence[str] = (),
    values_tensor: Tensor | None = None,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_string: str = "_Unused",
    default_tensor: Tensor | None = None,
) -> Lowering:
    keys = keys_tensor or _the_list("keys", [keys_floats, keys_int64s, keys_strings])
    values = values_tensor or _the_list("values", [values_floats, values_int64s, values_strings])
    default = {"f": default_float, "i": default_int64, "O": default_string}[values.dtype.kind]
    if default_tensor is not None:
        if default_tensor.size != 1 or default_tensor.dtype is not values.dtype:
            raise InvalidGraph(f"its default must be one {values.dtype}, not {default_tensor}")
        (default,) = default_tensor.values()
    table = _Lookup(keys.values(), values.values(), default)
    if keys.size and keys.dtype.kind in "fi" and values.dtype is not STRING:
        return _search_numbers(keys, values, default)
    return lambda plan, x: table.apply(plan, x, keys.dtype, values.dtype)


def _search_numbers(keys: Tensor, values: Tensor, default: object) -> Lowering:
    """Of keys that are the same, the last counts."""
    table = dict(zip(_as_integers(eager_plan(), keys).values(), values.values()))
    ascending = vector(INT64, sorted(table))
    results = vector(values.dtype, [*map(table.get, ascending.values()), default])

    def lower(plan: Plan, x: Tensor) -> Tensor:
        _check_keys(x, keys.dtype)
        positions = plan.empty(INT64, x.shape)
        plan.add(SearchStep(_as_integers(plan, x).reshape(x.size), ascending, positions.reshape(x.size)))
        return take(plan, results, positions, 0)

    return lower


def _as_integers(plan: Plan, x: Tensor) -> Tensor:
    """Dense, and equal where `x` is. Adding 0 leaves one zero, and every NaN becomes the same."""
    if x.dtype.kind == "i":
        return plan.contiguous(plan.cast(x, INT64))
    x = plan.cast(x, DOUBLE)
    x = plan.map("where", plan.map("equal", x, x), plan.map("add", x, 0), math.nan)
    return plan.contiguous(x).bitcast(INT64)


def _check_keys(x: Tensor, dtype: DType) -> None:
    if x.dtype.kind != dtype.kind:
        raise InvalidArgument(f"its keys are of {dtype}, which does not suit {x}")


def _the_list(role: str, lists: Iterable[Sequence[Any]]) -> Tensor:
    given = [vector(dtype, values) for dtype, values in zip((FLOAT, INT64, STRING), lists) if values]
    if len(given) != 1:
        raise InvalidGraph(f"it needs one list of {role}, but has {len(given)}")
    return given[0]


@operator("ai.onnx.ml.OneHotEncoder")
@Prepared
def one_hot_encoder(*, cats_int64s: Sequence[int] = (), cats_strings: Sequence[str] = (), zeros: int = 1) -> Lowering:
    categories = label_vector(cats_int64s, cats_strings)
    positions = vector(INT64, range(categories.size))
    table = _Lookup(categories.values(), range(categories.size), -1 if zeros else None)

    def lower(plan: Plan, x: Tensor) -> Tensor:
        x, columns = x if x.dtype is STRING else plan.cast(x, INT64), categories
        if x.dtype is STRING or cats_strings or not zeros:
            x, columns = table.apply(plan, x, categories.dtype, INT64), positions
        return plan.cast(plan.map("equal", x.reshape(*x.shape, 1), columns), FLOAT)

    return lower
