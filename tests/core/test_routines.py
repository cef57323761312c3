"""A routine runs only on the tensors that its signature describes."""

import numpy as np
import pytest
from tests.ops.harness import Loaded, floats, make_model, to_array, to_tensor

from ortlet._core import RoutineStep
from ortlet.base.dtype import DOUBLE, FLOAT
from ortlet.errors import InternalError
from ortlet.plan.builder import eager_plan

PLANES, THREE = to_tensor(floats(2, 3, 4)), to_tensor(floats(3))


def run(name, inputs, dtype, shape, *numbers):
    plan = eager_plan()
    y = plan.empty(dtype, shape)
    plan.add(RoutineStep(name, inputs, (y,), numbers))
    return to_array(y)


def test_it_runs_where_all_fits():
    factors = floats(3)[:, None]
    np.testing.assert_array_equal(
        run("scale_rows", (PLANES, THREE, THREE), FLOAT, (2, 3, 4)), floats(2, 3, 4) * factors + factors
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ("scale", (PLANES, THREE, THREE), FLOAT, (2, 3, 4)),
        ("scale_rows", (PLANES, THREE), FLOAT, (2, 3, 4)),
        ("scale_rows", (PLANES, THREE, THREE, PLANES), FLOAT, (2, 3, 4)),
        ("scale_rows", (PLANES, THREE, THREE), FLOAT, (2, 3, 4), 1),
        ("scale_rows", (PLANES, THREE, THREE), DOUBLE, (2, 3, 4)),
        ("scale_rows", (PLANES, THREE, THREE), FLOAT, (2, 3, 5)),
        ("scale_rows", (PLANES, THREE, THREE), FLOAT, (2, 3)),
        ("scale_rows", (PLANES, THREE, THREE), FLOAT, (2, 3, 4, 1)),
        ("scale_rows", (PLANES, THREE, THREE.slice(0, 0, 2)), FLOAT, (2, 3, 4)),
        ("scale_rows", (PLANES, THREE, THREE.slice(0, 2, 3, -1)), FLOAT, (2, 3, 4)),
        ("fourier", (to_tensor(np.zeros((1, 4, 1))),), DOUBLE, (1, 5, 2), 4, 0),
        ("fourier", (to_tensor(np.zeros((1, 4, 1))),), DOUBLE, (1, 4, 2), np.nan, 0),
    ],
)
def test_it_refuses_the_rest(arguments):
    with pytest.raises(InternalError, match="arguments that suit its routine"):
        run(*arguments)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("DFT", [floats(70, 134, 2)]),
        ("GridSample", [floats(2, 5, 30, 40), floats(2, 50, 60, 2)]),
        ("Det", [floats(90, 20, 20)]),
        ("Col2Im", [floats(2, 45, 2500), np.int64([52, 52]), np.int64([3, 3])]),
    ],
)
def test_threads_change_no_bit(op, inputs):
    model, feeds = make_model(op, inputs)
    np.testing.assert_array_equal(Loaded(model, threads=3).run(feeds), Loaded(model).run(feeds))
