"""The weights with which audio is prepared."""

from __future__ import annotations

import math

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, DType
from ortlet.errors import InvalidArgument
from ortlet.lowering.constants import positions
from ortlet.lowering.operands import read_together
from ortlet.plan.builder import Integer, Number, Plan
from ortlet.plan.registry import operator


@operator("HannWindow", since=17)
def hann(plan: Plan, size: Integer, *, periodic: int = 1, output_datatype: int = FLOAT) -> Tensor:
    return _sum_of_cosines(plan, size, periodic, output_datatype, 0.5, -0.5)


@operator("HammingWindow", since=17)
def exact_hamming(plan: Plan, size: Integer, *, periodic: int = 1, output_datatype: int = FLOAT) -> Tensor:
    return _sum_of_cosines(plan, size, periodic, output_datatype, 25 / 46, -21 / 46)


@operator("HammingWindow", since=29)
def hamming(
    plan: Plan,
    size: Integer,
    *,
    alpha: float = 0.54,
    beta: float = 0.46,
    periodic: int = 1,
    output_datatype: int = FLOAT,
) -> Tensor:
    return _sum_of_cosines(plan, size, periodic, output_datatype, alpha, -beta)


@operator("BlackmanWindow", since=17)
def blackman(plan: Plan, size: Integer, *, periodic: int = 1, output_datatype: int = FLOAT) -> Tensor:
    return _sum_of_cosines(plan, size, periodic, output_datatype, 0.42, -0.5, 0.08)


def _sum_of_cosines(plan: Plan, size: Tensor, periodic: int, dtype: int, mean: float, *amplitudes: float) -> Tensor:
    (count,) = plan.read(size)
    period = count if periodic else count - 1
    angles = plan.map("div", plan.map("mul", plan.cast(positions(plan, count), DOUBLE), math.tau), period)
    y = plan.scalar(DOUBLE, mean)
    for harmonic, amplitude in enumerate(amplitudes, 1):
        y = plan.map("add", y, plan.map("mul", plan.map("cos", plan.map("mul", angles, harmonic)), amplitude))
    return plan.cast(y, DType(dtype))


@operator("MelWeightMatrix", since=17)
def mel_weights(
    plan: Plan,
    band_count: Integer,
    dft_length: Integer,
    sample_rate: Integer,
    lower_edge: Number,
    upper_edge: Number,
    *,
    output_datatype: int = FLOAT,
) -> Tensor:
    """A triangle for each band, with its corners on whole bins of the spectrum."""
    scalars = band_count, dft_length, sample_rate, lower_edge, upper_edge
    (bands,), (length,), (rate,), (lowest,), (highest,) = read_together(plan, *scalars)
    if bands < 0 or min(length, rate) < 1 or not 0 <= lowest <= highest <= rate / 2:
        raise InvalidArgument(
            f"{bands} bands from {lowest} to {highest} Hz do not fit a transform of {length} samples at {rate} Hz"
        )
    edges = Tensor.from_values(DOUBLE, (2,), (lowest, highest))
    return plan.prepack(_triangles, (edges,), bands, length, rate, DType(output_datatype))


def _triangles(plan: Plan, edges: Tensor, bands: int, length: int, rate: int, dtype: DType) -> Tensor:
    lowest, highest = edges.values()
    # The mel scale is a multiple of log(1 + hertz / 700), so even steps on it are even steps of that.
    first, last = math.log1p(lowest / 700), math.log1p(highest / 700)
    steps = plan.map("mul", plan.cast(positions(plan, bands + 2), DOUBLE), (last - first) / (bands + 2))
    hertz = plan.map("sub", plan.map("mul", plan.map("exp", steps), 700 + lowest), 700)
    corners = plan.map("floor", plan.map("div", plan.map("mul", hertz, length + 1), rate))
    left, peak, right = (corners.slice(0, start, bands) for start in range(3))
    bins = plan.cast(positions(plan, length // 2 + 1), DOUBLE).reshape(length // 2 + 1, 1)
    foot = plan.map("where", plan.map("less", bins, peak), left, right)
    slope = plan.map("div", plan.map("sub", bins, peak), plan.map("sub", foot, peak))
    triangles = plan.map("max", plan.map("sub", 1, plan.map("abs", slope)), 0)
    return plan.cast(plan.map("where", plan.map("equal", bins, peak), 1, triangles), dtype)
