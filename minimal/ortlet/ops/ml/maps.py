"""Between tensors and maps. A map is a dict in a box, and a sequence of maps is a vector of dicts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

from ortlet._core import Tensor, labelled_rows
from ortlet.base.dtype import FLOAT, INT64, STRING, DType
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.graph.types import MapType, TensorType, ValueType
from ortlet.lowering.boxes import Box, is_box, unbox
from ortlet.ops.ml.tables import as_rows, label_vector, one_of
from ortlet.plan.builder import Plan
from ortlet.plan.prepared import Lowering, Prepared
from ortlet.plan.registry import operator

_CASTS: dict[str, tuple[DType, Callable[[Any], Any], Any]] = {  # with what fills a gap
    "TO_FLOAT": (FLOAT, float, 0.0),
    "TO_INT64": (INT64, int, 0),
    "TO_STRING": (STRING, lambda value: value if isinstance(value, str) else f"{value:f}", "0.f"),  # as in onnxruntime
}


@operator("ai.onnx.ml.ZipMap")
@Prepared
def zip_map(*, classlabels_int64s: Sequence[int] = (), classlabels_strings: Sequence[str] = ()) -> Lowering:
    labels = label_vector(classlabels_int64s, classlabels_strings).values()

    def callback(x: Tensor) -> list[Tensor]:
        return [labelled_rows(labels, x)]

    def lower(plan: Plan, x: Tensor) -> list[Tensor]:
        if as_rows(x).shape[1] != len(labels):
            raise InvalidArgument(f"it has {len(labels)} labels, which do not suit {x}")
        return plan.call(callback, as_rows(x), pure=False)  # the caller may change its dicts

    return lower


def _map_to_row(plan: Plan, x: Tensor, dtype: DType, row_of: Callable[[dict[Any, Any]], list[Any]]) -> list[Tensor]:
    def callback(x: Tensor) -> list[Tensor]:
        row = row_of(unbox(x))
        return [Tensor.from_values(dtype, (1, len(row)), row)]

    if not is_box(x):
        raise InvalidArgument(f"it takes a map, not {x}")
    return plan.call(callback, x)


@operator("ai.onnx.ml.DictVectorizer")
def dict_vectorizer(
    plan: Plan,
    x: Box,
    *,
    input_types: Sequence[ValueType],
    int64_vocabulary: Sequence[int] = (),
    string_vocabulary: Sequence[str] = (),
) -> list[Tensor]:
    (declared,) = input_types
    if not isinstance(declared, MapType) or not isinstance(declared.value, TensorType):
        raise InvalidGraph("its input must be declared as a map, whose values give the result its type")
    dtype, words = declared.value.dtype, string_vocabulary or int64_vocabulary
    return _map_to_row(
        plan, x, dtype, lambda entries: list(map(entries.get, words, repeat("" if dtype is STRING else 0)))
    )


@operator("ai.onnx.ml.CastMap")
def cast_map(
    plan: Plan, x: Box, *, cast_to: str = "TO_FLOAT", map_form: str = "DENSE", max_map: int = 1
) -> list[Tensor]:
    dtype, convert, gap = _CASTS[one_of("cast_to", cast_to, _CASTS)]
    is_sparse = one_of("map_form", map_form, ("DENSE", "SPARSE")) == "SPARSE"

    if is_sparse:
        plan.empty(dtype, (1, max_map))  # refuses a size past the limit

    def row_of(entries: dict[int, Any]) -> list[Any]:
        if is_sparse and min(entries, default=0) < 0:
            raise InvalidArgument(f"the key {min(entries)} is not a position")
        try:
            return [
                convert(entries[key]) if key in entries else gap
                for key in (range(max_map) if is_sparse else sorted(entries))
            ]
        except (ValueError, OverflowError) as error:
            raise InvalidArgument(f"a value of the map cannot be cast to {dtype}: {error}") from None

    return _map_to_row(plan, x, dtype, row_of)
