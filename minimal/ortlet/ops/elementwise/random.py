"""Operators that draw random numbers.

Each run gives new ones. With a seed, another session that is called in the same way gives the same ones again, on any
number of threads. They are not the numbers that onnxruntime gives for that seed. A stream is made when its node
is prepared, so it outlasts plans. Each set of requested outputs prepares the nodes anew, and so has its own streams.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import partial

from ortlet._core import RandomStep, RandomStream, Tensor
from ortlet.base.dtype import BOOL, DOUBLE, FLOAT, INT32, DType
from ortlet.base.seeding import next_seed
from ortlet.errors import InvalidArgument
from ortlet.lowering.cumulative import accumulate
from ortlet.lowering.precision import real
from ortlet.lowering.reduction import total
from ortlet.lowering.softmax import softmax
from ortlet.plan.builder import Number, Plan
from ortlet.plan.prepared import Lowering, Prepared
from ortlet.plan.registry import operator


def _draw(plan: Plan, dtype: DType, shape: Sequence[int], stream: RandomStream) -> Tensor:
    """Uniform from 0 up to 1, in double for double and otherwise in float32."""
    y = plan.empty(DOUBLE if dtype is DOUBLE else FLOAT, shape)
    plan.add(RandomStep(stream, y))
    return y


def _stream(seed: float | None) -> RandomStream:
    return RandomStream(next_seed() if seed is None else int.from_bytes(struct.pack(">d", seed)))


def _like(generate: Lowering, dtype: int) -> Lowering:
    return lambda plan, x: generate(plan, DType(dtype or x.dtype), x.shape)


def _shaped(generate: Lowering, dtype: int, shape: Sequence[int]) -> Lowering:
    return lambda plan: generate(plan, DType(dtype), shape)


def _uniform(stream: RandomStream, low: float, high: float, plan: Plan, dtype: DType, shape: Sequence[int]) -> Tensor:
    return plan.cast(plan.map("add", plan.map("mul", _draw(plan, dtype, shape, stream), high - low), low), dtype)


def _normal(stream: RandomStream, mean: float, scale: float, plan: Plan, dtype: DType, shape: Sequence[int]) -> Tensor:
    """By the Box-Muller transform."""
    logarithm = plan.map("log", plan.map("affine", _draw(plan, dtype, shape, stream), p=-1, q=1))
    radius = plan.map("sqrt", plan.map("affine", logarithm, p=-2))
    cosine = plan.map("cos", plan.map("mul", _draw(plan, dtype, shape, stream), math.tau))
    return plan.cast(plan.map("affine", plan.map("mul", radius, cosine), p=scale, q=mean), dtype)


@operator("RandomUniform")
@Prepared
def random_uniform(
    *, shape: Sequence[int], dtype: int = 1, low: float = 0.0, high: float = 1.0, seed: float | None = None
) -> Lowering:
    return _shaped(partial(_uniform, _stream(seed), low, high), dtype, shape)


@operator("RandomNormal")
@Prepared
def random_normal(
    *, shape: Sequence[int], dtype: int = 1, mean: float = 0.0, scale: float = 1.0, seed: float | None = None
) -> Lowering:
    return _shaped(partial(_normal, _stream(seed), mean, scale), dtype, shape)


@operator("RandomUniformLike")
@Prepared
def random_uniform_like(*, dtype: int = 0, low: float = 0.0, high: float = 1.0, seed: float | None = None) -> Lowering:
    return _like(partial(_uniform, _stream(seed), low, high), dtype)


@operator("RandomNormalLike")
@Prepared
def random_normal_like(*, dtype: int = 0, mean: float = 0.0, scale: float = 1.0, seed: float | None = None) -> Lowering:
    return _like(partial(_normal, _stream(seed), mean, scale), dtype)


@operator("Bernoulli", since=15)
@Prepared
def bernoulli(*, dtype: int = 0, seed: float | None = None) -> Lowering:
    return partial(_toss, _stream(seed), dtype)


def _toss(stream: RandomStream, dtype: int, plan: Plan, chance: Tensor) -> Tensor:
    success = plan.map("less", _draw(plan, chance.dtype, chance.shape, stream), real(plan, chance))
    return plan.cast(success, DType(dtype or chance.dtype))


@operator("Multinomial", since=7)
@Prepared
def multinomial(*, dtype: int = INT32, sample_size: int = 1, seed: float | None = None) -> Lowering:
    return partial(_choose, _stream(seed), DType(dtype), sample_size)


def _choose(stream: RandomStream, dtype: DType, sample_size: int, plan: Plan, logits: Tensor) -> Tensor:
    """A sample is the number of classes whose cumulative chance a uniform number reaches."""
    if logits.rank != 2 or logits.shape[1] == 0:
        raise InvalidArgument(f"{logits} does not have a row of classes for each member of a batch")
    batch, classes = logits.shape
    bounds = accumulate(plan, "sum", softmax(plan, plan.cast(logits, DOUBLE)), 1).reshape(batch, 1, classes)
    unit = _draw(plan, DOUBLE, (batch, sample_size, 1), stream)
    reached = plan.map(
        "less_equal", bounds.slice(2, 0, classes - 1), plan.map("mul", unit, bounds.slice(2, classes - 1, 1))
    )
    return plan.cast(total(plan, plan.cast(reached, dtype), [2]).select(2, 0), dtype)


@operator("Dropout", since=7)
def inference_dropout(plan: Plan, x: Tensor, *, ratio: float = 0.5, version: int) -> list[Tensor]:
    """These versions cannot be told to train, so nothing is dropped."""
    return [x, plan.scalar(BOOL if version >= 10 else x.dtype, 1).broadcast_to(x.shape)]


@operator("Dropout", since=12)
@Prepared
def dropout(*, seed: int | None = None) -> Lowering:
    return partial(_drop, _stream(seed))


def _drop(
    stream: RandomStream, plan: Plan, x: Tensor, ratio: Number | None = None, training: Tensor | None = None
) -> list[Tensor]:
    if training is None or not any(plan.read(training)):
        return inference_dropout(plan, x, version=12)
    (chance,) = (0.5,) if ratio is None else plan.read(ratio)
    if not 0 <= chance < 1:
        raise InvalidArgument(f"the ratio must be at least 0 and less than 1, not {chance}")
    mask = plan.map("less_equal", chance, _draw(plan, FLOAT, x.shape, stream))
    return [plan.cast(plan.map("where", mask, plan.map("div", real(plan, x), 1 - chance), 0), x.dtype), mask]
