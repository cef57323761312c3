"""Normalization over the last axes."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, DType
from ortlet.lowering.normalization import normalize, row_statistics
from ortlet.lowering.precision import real
from ortlet.plan.builder import Data, Plan
from ortlet.plan.registry import operator


def stashed(plan: Plan, x: Tensor, stash_type: int) -> Tensor:
    """The type that a model asks statistics to be computed in is taken as the least that will do."""
    return plan.cast(x, DOUBLE) if stash_type == DOUBLE else x


@operator("LayerNormalization")
def layer_normalization(
    plan: Plan,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    outputs: Sequence[bool],
) -> list[Tensor]:
    wide = stashed(plan, x, stash_type)
    y = plan.cast(normalize(plan, wide, axis, scale, bias, epsilon), scale.dtype)
    if not any(outputs[1:]):
        return [y]
    return [
        y,
        *[plan.cast(t, DType(stash_type)) for t in row_statistics(plan, wide, axis, epsilon, True) if t is not None],
    ]


@operator("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(
    plan: Plan,
    x: Tensor,
    scale: Tensor,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    outputs: Sequence[bool],
) -> list[Tensor]:
    wide = stashed(plan, x, stash_type)
    y = plan.cast(normalize(plan, wide, axis, scale, None, epsilon, centered=False), scale.dtype)
    if not any(outputs[1:]):
        return [y]
    return [y, plan.cast(row_statistics(plan, wide, axis, epsilon, False)[1], DType(stash_type))]


@operator("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    plan: Plan,
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    outputs: Sequence[bool],
) -> list[Data]:
    return _normalize_sum(plan, x, (bias, skip), scale, shift, epsilon, True, outputs)


@operator("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    plan: Plan,
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    outputs: Sequence[bool],
) -> list[Data]:
    return _normalize_sum(plan, x, (bias, skip), scale, None, epsilon, False, outputs)


def _normalize_sum(
    plan: Plan,
    x: Tensor,
    terms: Sequence[Tensor | None],
    scale: Tensor,
    shift: Tensor | None,
    epsilon: float,
    centered: bool,
    outputs: Sequence[bool],
) -> list[Data]:
    """The result, the mean, the inverse deviation and the sum. A matrix product that made x takes on the additions."""
    total = real(plan, x)
    for term in terms:
        if term is not None:
            total = plan.map("add", total, real(plan, term).broadcast_to(x.shape))
    y = plan.cast(normalize(plan, total, -1, scale, shift, epsilon, centered), x.dtype)
    statistics: list[Data] = [None, None]
    if any(outputs[1:3]):
        center, factor = row_statistics(plan, plan.cast(total, FLOAT), -1, epsilon, centered)
        statistics = [center or plan.scalar(FLOAT, 0).broadcast_to(factor.shape), factor]
    return [y, *statistics, plan.cast(total, x.dtype)]
