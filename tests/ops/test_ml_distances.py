import numpy as np
import pytest
from tests.ops.harness import Constant, check, floats, run

from ortlet.errors import InvalidArgument, InvalidGraph


def distances(a, b, **attributes):
    return run("CDist", [a, b], domain="com.microsoft", **attributes)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize(("rows", "others", "width"), [(1, 1, 1), (5, 37, 3), (50, 16, 19)])
def test_distances(dtype, metric, rows, others, width):
    a, b = floats(rows, width).astype(dtype), floats(others, width, seed=1).astype(dtype)
    for second in b, Constant(b):
        check("CDist", [a, second], domain="com.microsoft", metric=metric)


@pytest.mark.parametrize(("dtype", "largest"), [(np.float32, 0), (np.float64, 1e-5)])
def test_a_row_is_next_to_itself_however_long_it_is(dtype, largest):
    a = floats(20, 7).astype(dtype) * 33.3
    assert distances(a, a, metric="euclidean").diagonal().max() <= largest


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "others", "width"), [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
def test_empty_matrices(dtype, rows, others, width):
    y = distances(np.ones((rows, width), dtype), np.ones((others, width), dtype))
    np.testing.assert_array_equal(y, np.zeros((rows, others), dtype), strict=True)


def test_what_is_refused():
    with pytest.raises(InvalidArgument, match="two matrices of one type and width"):
        distances(floats(2, 3), floats(2, 4))
    with pytest.raises(InvalidArgument, match="float or double, not int64"):
        distances([[1]], [[2]])
    with pytest.raises(InvalidGraph, match="cosine"):
        distances(floats(2, 3), floats(2, 3), metric="cosine")
