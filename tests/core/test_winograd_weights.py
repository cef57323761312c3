"""The step that makes Winograd's weights, against the sum that it stands for."""

import numpy as np
import pytest
from tests.core.planning import assert_identical, execute, whole_numbers

from ortlet._core import WinogradWeightsStep
from ortlet.base.dtype import FLOAT
from ortlet.errors import Fail
from ortlet.lowering.products.packing import panel_width, vector_shape
from ortlet.plan.builder import Plan


@pytest.mark.parametrize(("points", "taps"), [(36, 9), (16, 9), (6, 3), (128, 64), (1, 1)])
@pytest.mark.parametrize(("outputs", "inputs"), [(1, 1), (32, 32), (70, 21), (19, 1100)])
def test_every_remainder(points, taps, outputs, inputs):
    rng, width = np.random.default_rng(0), panel_width(outputs)
    matrix, w = whole_numbers(rng, points, taps), whole_numbers(rng, outputs, inputs, taps)
    panels = np.pad(w, [(0, -outputs % width), (0, 0), (0, 0)]).reshape(-1, width, inputs, taps)
    sums = np.tensordot(matrix, panels, (1, 3))
    # The first tap takes a point's place, and the others follow.
    tap_planes = [0, *range(points, points + taps - 1)]
    expected = np.stack([panels[..., 0], *sums[1:], *np.moveaxis(panels, 3, 0)[1:]]).swapaxes(2, 3)

    def record(plan, matrix, w):
        y = plan.empty(FLOAT, expected.shape)
        plan.add(WinogradWeightsStep(matrix, w, y, tap_planes))
        return [y]

    assert_identical(execute(record, matrix, w, threads=2).results, [expected])


@pytest.mark.parametrize(
    ("matrix", "w", "y", "vectors"),
    [
        ((36, 8), (1, 4, 9), (36, 1, 4), 1),
        ((36, 9), (1, 4, 9), (16, 1, 4), 1),
        ((36, 9), (1, 4, 9), (36, 1, 3), 1),
        ((36, 9), (1, 4, 9), (36, 2, 4), 1),
        ((36, 9), (1, 4, 9), (36, 1, 4), 5),
        ((8, 9), (1, 4, 9), (8, 1, 4), 1),
        ((36, 10_000), (1, 4, 10_000), (36, 1, 4), 1),
    ],
)
def test_tensors_that_it_would_overrun_are_refused(matrix, w, y, vectors):
    with pytest.raises(Fail, match="Step needs"):
        WinogradWeightsStep(
            *[Plan().empty(FLOAT, shape) for shape in (matrix, w, (*y, vectors * vector_shape()[0]))], range(w[2])
        )
