"""Arithmetic on rows of features."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, INT64
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.lowering.gathering import take
from ortlet.lowering.joins import concat
from ortlet.lowering.reduction import norm, reduce
from ortlet.ops.ml.tables import as_rows, one_of, vector
from ortlet.plan.builder import Plan
from ortlet.plan.prepared import Lowering, Prepared
from ortlet.plan.registry import operator


def _per_feature(values: Tensor, x: Tensor) -> Tensor:
    if values.size != 1 and x.shape[-1:] != values.shape:
        raise InvalidArgument(f"it has values for {values.size} features, which do not suit {x}")
    return values.reshape() if values.size == 1 else values


def _exactly(plan: Plan, x: Tensor) -> Tensor:
    """In a type that holds both it and a float attribute."""
    return x if x.dtype is FLOAT else plan.cast(x, DOUBLE)


@operator("ai.onnx.ml.Scaler")
@Prepared
def scaler(*, offset: Sequence[float] = (0.0,), scale: Sequence[float] = (1.0,)) -> Lowering:
    offsets, scales = vector(FLOAT, offset), vector(FLOAT, scale)

    def lower(plan: Plan, x: Tensor) -> Tensor:
        x = _exactly(plan, x)
        for function, values in (("sub", offsets), ("mul", scales)):
            x = plan.map(function, x, plan.cast(_per_feature(values, x), x.dtype))
        return plan.cast(x, FLOAT)

    return lower


@operator("ai.onnx.ml.Imputer")
@Prepared
def imputer(
    *,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Lowering:
    if bool(imputed_value_floats) == bool(imputed_value_int64s):
        raise InvalidGraph("it needs imputed values that are either floats or integers")
    imputed = vector(FLOAT, imputed_value_floats) if imputed_value_floats else vector(INT64, imputed_value_int64s)
    replaced = replaced_value_float if imputed_value_floats else replaced_value_int64

    def lower(plan: Plan, x: Tensor) -> Tensor:
        if x.dtype.kind != imputed.dtype.kind:
            raise InvalidArgument(f"values of {imputed.dtype} cannot be imputed in {x}")
        values = plan.cast(_per_feature(imputed, x), x.dtype)
        if math.isnan(replaced):
            return plan.map("where", plan.map("equal", x, x), x, values)
        return plan.map("where", plan.map("equal", x, replaced), values, x)

    return lower


@operator("ai.onnx.ml.Binarizer")
def binarizer(plan: Plan, x: Tensor, *, threshold: float = 0.0) -> Tensor:
    return plan.cast(plan.map("less", threshold, _exactly(plan, x)), x.dtype)


@operator("ai.onnx.ml.Normalizer")
def normalizer(plan: Plan, x: Tensor, *, norm: str = "MAX") -> Tensor:
    rows = _exactly(plan, as_rows(x))
    divisor = _row_sizes(plan, rows, one_of("norm", norm, ("MAX", "L1", "L2")))
    divisor = plan.map("where", plan.map("equal", divisor, 0), 1, divisor)
    return plan.cast(plan.map("div", rows, divisor), FLOAT).reshape(*x.shape)


def _row_sizes(plan: Plan, rows: Tensor, name: str) -> Tensor:
    return reduce(plan, "max", rows, [1]) if name == "MAX" else norm(plan, rows, [1], 1 if name == "L1" else 2)


@operator("ai.onnx.ml.ArrayFeatureExtractor")
def array_feature_extractor(plan: Plan, x: Tensor, indices: Tensor) -> Tensor:
    x = x if x.rank > 1 else as_rows(x)
    return take(plan, x, plan.reshape(indices, (indices.size,)), x.rank - 1)


@operator("ai.onnx.ml.FeatureVectorizer")
def feature_vectorizer(plan: Plan, *inputs: Tensor, inputdimensions: Sequence[int] = ()) -> Tensor:
    """Each input is cut, or filled with zeros, to its stated width."""
    if len(inputs) != len(inputdimensions):
        raise InvalidGraph(f"it has {len(inputs)} inputs, but {len(inputdimensions)} inputdimensions")
    pieces = []
    for x, width in zip(inputs, inputdimensions):
        rows = plan.reshape(x, (x.shape[0], math.prod(x.shape[1:]))) if x.rank > 2 else as_rows(x)
        kept = min(width, rows.shape[1])
        pieces += [
            plan.cast(rows.slice(1, 0, kept), FLOAT),
            plan.scalar(FLOAT, 0).broadcast_to((rows.shape[0], width - kept)),
        ]
    return concat(plan, *pieces, axis=1)
