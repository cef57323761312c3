"""Where temporary values lie."""

import numpy as np
import pytest
from tests.core.planning import assert_identical, execute, pick, random_settings

from ortlet._core import CopyStep
from ortlet.errors import Fail
from ortlet.runtime.settings import Settings


def check_layout(segment):
    first, last, position, nbytes = np.array(segment.layout()).T
    together = (first[:, None] <= last) & (first <= last[:, None])
    overlapping = (position[:, None] < position + nbytes) & (position < (position + nbytes)[:, None])
    assert np.count_nonzero(together & overlapping) == len(first)  # each with itself alone
    assert not np.any(position % 64)
    assert segment.arena_bytes == max(position + nbytes)
    assert segment.lower_bound == max(nbytes[(first <= step) & (step <= last)].sum() for step in first)


@pytest.mark.parametrize("count", [5, 40, 300, 1100])
@pytest.mark.parametrize("seed", range(6))
def test_values_that_are_alive_together_never_share_memory(seed, count):
    """Joins pieces of earlier values, of all sizes and ages. With many alive, the arena has many holes."""
    rng, expected = np.random.default_rng([seed, count]), []
    x = rng.integers(0, 256, 3000, np.uint8)

    def record(plan, source):
        values = [(source, x)]
        for _ in range(count):
            (a, a_array), (b, b_array) = values[-1], pick(rng, *values[-pick(rng, 3, 20, 400) :])
            cut, fresh = int(rng.integers(a.size // 2, a.size + 1)), int(rng.integers(1, 300))
            pieces = [a.slice(0, a.size - cut, cut), b.slice(0, 0, (b.size + 3) // 4), source.slice(0, 0, fresh)]
            ends = np.cumsum([piece.size for piece in pieces]).tolist()
            y = plan.empty(source.dtype, (ends[-1],))
            plan.add(*[CopyStep(piece, y.slice(0, end - piece.size, piece.size)) for piece, end in zip(pieces, ends)])
            values.append((y, np.concatenate([a_array[a.size - cut :], b_array[: (b.size + 3) // 4], x[:fresh]])))
        late = [values[i] for i in rng.permutation(len(values))[: pick(rng, 10, 200)]] + values[-1:]
        expected.extend(array for _, array in late)
        return [plan.copy(tensor) for tensor, _ in late]

    outcome = execute(record, x, threads=2, settings=random_settings(rng))
    assert_identical(outcome.results, expected)
    check_layout(outcome.segment)


@pytest.mark.parametrize("sizes", [[1000] * 50, range(1000, 50_001, 1000), range(50_000, 0, -1000)])
def test_dead_values_leave_their_memory_to_later_ones(sizes):
    def record(plan, x):
        for size in sizes:
            x = plan.copy(x.slice(0, 0, 1).broadcast_to((size,)))
        return [x]

    outcome = execute(record, np.ones(1, np.uint8))
    assert_identical(outcome.results, [np.ones(sizes[-1], np.uint8)])
    assert outcome.segment.arena_bytes <= 2.2 * max(sizes)


@pytest.mark.parametrize("one_block", [True, False])
def test_a_value_too_large_to_allocate_is_an_error(one_block):
    def record(plan, x):
        huge = plan.copy(plan.copy(x).broadcast_to((2**60,)))
        return [plan.copy(huge.slice(0, 0, 1))]

    with pytest.raises(Fail, match=r"could not allocate|out of memory"):
        execute(record, np.ones(1, np.uint8), settings=Settings(one_block=one_block, memory_limit=2**62))
