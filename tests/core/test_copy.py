import numpy as np
import pytest
from tests.core.planning import assert_identical, execute, pick, random_layout, random_shape
from tests.ops.harness import to_tensor

from ortlet._core import CopyStep
from ortlet.base.dtype import FLOAT, INT32
from ortlet.errors import Fail
from ortlet.plan.builder import Plan


def check_random_copy(rng, shape, threads):
    source, target = random_layout(rng, shape), random_layout(rng, shape, may_repeat=False)
    dtype = pick(rng, np.uint8, np.int16, np.float32, np.float32, np.int64, np.complex128)
    x = rng.integers(1, 250, source.size).astype(dtype)

    def copy_over_zeros(plan, x, zero):
        y = plan.empty(x.dtype, (target.size,))
        plan.add(CopyStep(zero.broadcast_to(y.shape), y), CopyStep(source.of_tensor(x), target.of_tensor(y)))
        return [y]

    expected = np.zeros(target.size, dtype)
    target.of_array(expected)[...] = source.of_array(x)
    assert_identical(execute(copy_over_zeros, x, dtype(0), threads=threads).results, [expected])


@pytest.mark.parametrize("seed", range(10))
def test_between_any_two_layouts(seed):
    rng = np.random.default_rng(seed)
    for _ in range(60):
        check_random_copy(rng, random_shape(rng, 5000), 1)


@pytest.mark.parametrize("shape", [(300_001,), (517, 519), (3, 100_001), (100_001, 3), (5, 67, 31, 29)])
@pytest.mark.parametrize("seed", range(3))
def test_in_bands_on_several_threads(shape, seed):
    check_random_copy(np.random.default_rng([seed, *shape]), shape, 3)


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3), (2,) * 16])
def test_empty_and_highest_rank(shape):
    x = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    outcome = execute(lambda plan, x: [plan.copy(x.permute(*reversed(range(x.rank))))], x)
    assert_identical(outcome.results, [x.T])


def test_a_folded_copy_keeps_its_strings_alive():
    copy = Plan().copy(to_tensor(np.array([[f"{i}{j}" * 30 for j in range(2)] for i in range(2)])).permute(1, 0))
    assert copy.values() == [text * 30 for text in ("00", "10", "01", "11")]


@pytest.mark.parametrize(("dtype", "shape"), [(FLOAT, (3, 2)), (FLOAT, (6,)), (INT32, (2, 3))])
def test_both_sides_must_match(dtype, shape):
    plan = Plan()
    with pytest.raises(Fail, match="one type and shape"):
        CopyStep(plan.empty(FLOAT, (2, 3)), plan.empty(dtype, shape))
