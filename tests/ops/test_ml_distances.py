import numpy as np
import pytest
from sklearn.metrics import pairwise_distances
from tests.ops.harness import Constant, Loaded, check, floats, make_model, run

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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "attributes",
    [
        *({"metric": metric} for metric in ("cityblock", "manhattan", "chebyshev", "minkowski")),
        *({"metric": "minkowski", "p": p} for p in (1, 3, 1.5, np.inf)),
    ],
    ids=str,
)
def test_the_metrics_that_onnxruntime_lacks(dtype, attributes):
    a, b = floats(5, 3).astype(dtype), floats(4, 3).astype(dtype)
    np.testing.assert_allclose(distances(a, b, **attributes), pairwise_distances(a, b, **attributes), rtol=1e-5)


def test_many_differences_are_taken_in_blocks():
    a, b = floats(250, 20), floats(2000, 20)
    model, feeds = make_model("CDist", [a, b], domain="com.microsoft", metric="manhattan")
    loaded = Loaded(model)
    np.testing.assert_allclose(loaded.run(feeds)[0], pairwise_distances(a, b, metric="manhattan"), rtol=1e-6)
    assert loaded.executor.arena_bytes < 8 * len(a) * b.size


def test_high_powers_do_not_overflow():
    assert distances(np.float32([[1e20]]), np.float32([[0]]), metric="minkowski", p=3) == np.float32(1e20)


@pytest.mark.parametrize(("dtype", "largest"), [(np.float32, 0), (np.float64, 1e-5)])
def test_a_row_is_next_to_itself_however_long_it_is(dtype, largest):
    a = floats(20, 7).astype(dtype) * 33.3
    assert distances(a, a, metric="euclidean").diagonal().max() <= largest


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "others", "width"), [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_empty_matrices(dtype, rows, others, width, metric):
    y = distances(np.ones((rows, width), dtype), np.ones((others, width), dtype), metric=metric)
    np.testing.assert_array_equal(y, np.zeros((rows, others), dtype), strict=True)


def test_what_is_refused():
    with pytest.raises(InvalidArgument, match="two matrices of one type and width"):
        distances(floats(2, 3), floats(2, 4))
    with pytest.raises(InvalidArgument, match="float or double, not int64"):
        distances([[1]], [[2]])
    with pytest.raises(InvalidGraph, match="p is 0, but must be positive"):
        distances(floats(2, 3), floats(2, 3), metric="minkowski", p=0)
    with pytest.raises(InvalidGraph, match="cosine"):
        distances(floats(2, 3), floats(2, 3), metric="cosine")
