"""Elementwise work gives NumPy's bits, however it is fused. The functions used here are all correctly rounded."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from tests.core.planning import (
    assert_identical,
    execute,
    pick,
    random_layout,
    random_settings,
    random_shape,
    whole_numbers,
)
from tests.ops.harness import to_tensor

from ortlet._core import Tensor, WindowStep
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument
from ortlet.lowering.convolution import winograd
from ortlet.lowering.convolution.algorithms import convolve
from ortlet.lowering.products.matrices import matmul
from ortlet.lowering.reduction import reduce
from ortlet.lowering.windows import find_window

BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
POOL = whole_numbers(np.random.default_rng(0), 1 << 18)


class Twin(NamedTuple):
    """A planned tensor, and what it must hold."""

    tensor: Tensor
    array: np.ndarray


class RandomProgram:
    """Records random elementwise work in a plan, and does the same work in NumPy."""

    def __init__(self, rng, plan, pool):
        self.rng, self.plan, self.pool, self.values = rng, plan, pool, []

    def leaf(self, shape):
        """A view of an input or of a constant."""
        layout = random_layout(self.rng, shape)
        while layout.size > POOL.size - 100:
            layout = random_layout(self.rng, shape)
        layout = layout._replace(offset=layout.offset + int(self.rng.integers(100)))
        return Twin(layout.of_tensor(pick(self.rng, *self.pool)), layout.of_array(POOL))

    def partner(self, x):
        """Something that broadcasts with x, and has its type."""
        shape = x.array.shape
        earlier = [y for y in self.values if y.array.shape == shape]
        if earlier and self.rng.random() < 0.4:
            return self.cast(pick(self.rng, *earlier), x.array.dtype)
        patchy = [pick(self.rng, 1, extent) for extent in shape]
        return self.cast(self.leaf(pick(self.rng, shape, shape, shape[-1:], shape[-1:], patchy, ())), x.array.dtype)

    def cast(self, x, dtype):
        dtype = np.dtype(dtype)
        if dtype.kind == "i" and x.array.dtype.kind == "f":  # out of range, C and NumPy promise nothing
            x = self.clamp(x, -100, 100)
        array = np.asarray(x.array).astype(dtype)
        return Twin(self.plan.cast(x.tensor, to_tensor(np.zeros(0, dtype)).dtype), array)

    def clamp(self, x, low, high):
        return Twin(self.plan.map("clamp", x.tensor, p=low, q=high), np.clip(x.array, low, high))

    def binary(self, x, name):
        a, b = pick(self.rng, lambda y: (x, y), lambda y: (y, x))(self.partner(x))
        y = Twin(self.plan.map(name, a.tensor, b.tensor), BINARY[name](a.array, b.array))
        return self.clamp(y, -50, 50) if name == "mul" and y.array.dtype.kind == "f" else y

    def choose(self, x):
        threshold, other = self.partner(x), self.partner(x)
        condition = self.plan.map("less", x.tensor, threshold.tensor)
        self.values.append(Twin(condition, x.array < threshold.array))
        return Twin(
            self.plan.map("where", condition, x.tensor, other.tensor),
            np.where(x.array < threshold.array, x.array, other.array),
        )

    def rearrange(self, x):
        """The same elements in other places, so that a chain may not take them as it makes them."""
        array = np.asarray(x.array)
        how = pick(self.rng, "permute", "reverse", "reshape", "repeat") if array.ndim else "reshape"
        if how == "permute":
            order = self.rng.permutation(array.ndim).tolist()
            return Twin(x.tensor.permute(*order), array.transpose(order))
        if how == "reverse":
            return Twin(x.tensor.slice(0, len(array) - 1, len(array), -1), array[::-1])
        if how == "repeat":
            return Twin(x.tensor.select(0, 0).broadcast_to(array.shape), np.broadcast_to(array[0], array.shape))
        return Twin(self.plan.reshape(x.tensor, array.shape[::-1]), array.reshape(array.shape[::-1]))

    def grow(self, start, length):
        """Returns a few of the values, with the last one among them."""
        self.values.append(start)
        for _ in range(length):
            x = self.values[-1] if self.rng.random() < 0.8 else pick(self.rng, *self.values)
            x = self.cast(x, np.float32) if x.array.dtype == bool else x
            moves = [partial(self.binary, name=name) for name in ("add", "add", "add", *BINARY)]
            moves += [partial(self.clamp, low=-2, high=5)] * 3 * (x.array.dtype.kind == "f")
            dtype = pick(self.rng, np.float32, np.float32, np.float64, np.int64, np.int32, np.int8)
            self.values.append(pick(self.rng, *moves, self.choose, self.rearrange, partial(self.cast, dtype=dtype))(x))
        return [x for x in self.values[:-1] if self.rng.random() < 0.8 / len(self.values)] + self.values[-1:]


def check_random_program(rng, start, length, *arrays, threads=1):
    wanted = []

    def record(plan, pool, *inputs):
        program = RandomProgram(rng, plan, (pool, pool, to_tensor(POOL)))
        wanted.extend(program.grow(start(program, *inputs), length))
        return [twin.tensor for twin in wanted]

    outcome = execute(record, POOL, *arrays, threads=threads, settings=random_settings(rng))
    assert_identical(outcome.results, [twin.array for twin in wanted])


@pytest.mark.parametrize("length", [1, 4, 12, 70])
@pytest.mark.parametrize("seed", range(10))
def test_random_programs(seed, length):
    rng = np.random.default_rng([seed, length])
    for _ in range(8):
        check_random_program(rng, lambda program: program.leaf(random_shape(rng, 6000)), length)


@pytest.mark.parametrize("shape", [(100_003,), (331, 301), (7, 3, 4099), (9000, 3, 4)])
@pytest.mark.parametrize("seed", range(3))
def test_random_programs_on_several_threads(seed, shape):
    check_random_program(np.random.default_rng([seed, *shape]), lambda program: program.leaf(shape), 12, threads=3)


# Steps that can own an epilogue. Each takes an image with its channels last.


def weights(*shape):
    return to_tensor(whole_numbers(np.random.default_rng(shape), *shape))


def window(x, size, stride=1):
    return find_window(x.shape[1:3], (size, size), (stride, stride), (), (), "SAME_UPPER")


def by_winograd(plan, x, side):
    y = plan.empty(FLOAT, x.shape)
    winograd.convolve_squares(plan, x, weights(x.shape[3], x.shape[3], 3, 3), y, window(x, 3), side)
    return y


def by_winograd_lines(plan, x):
    y, along = plan.empty(FLOAT, x.shape), find_window(x.shape[1:3], (1, 7), (), (1, 2), (), "SAME_UPPER")
    winograd.convolve_lines(plan, x, weights(x.shape[3], x.shape[3], 1, 7), y, along, 1)
    return y


def by_deep_product(plan, x):
    depth = x.shape[2] * x.shape[3]
    return matmul(plan, x.reshape(*x.shape[:2], depth), weights(depth, 70))


def by_window(plan, x, job):
    y = plan.empty(FLOAT, x.shape)
    plan.add(WindowStep(job, x, y, (3, 1, 1, 1), (2, 1, 1, 0)))
    return y


OWNERS = {
    "product": lambda plan, x: matmul(plan, x, weights(x.shape[3], x.shape[3] + 1)),
    "one-column": lambda plan, x: matmul(plan, x, weights(x.shape[3], 1)),
    "deep-product": by_deep_product,
    "batched-product": lambda plan, x: matmul(plan, x, x.permute(0, 1, 3, 2)),
    "grouped": lambda plan, x: convolve(plan, x, weights(10, x.shape[3] // 2, 3, 3), window(x, 3, 2), 2),
    "depthwise": lambda plan, x: convolve(plan, x, weights(x.shape[3], 1, 3, 3), window(x, 3), x.shape[3]),
    "winograd-2": partial(by_winograd, side=2),
    "winograd-4": partial(by_winograd, side=4),
    "winograd-lines": by_winograd_lines,
    "maximum": partial(by_window, job="maximum"),
    "sum": partial(by_window, job="sum"),
    "row-sums": lambda plan, x: reduce(plan, "sum", x, [3]),
    "column-sums": lambda plan, x: reduce(plan, "sum", x, [1]),
}


def alone(owner, x):
    """An owner's own result. The tests of the operators check that."""
    return execute(lambda plan, x: [owner(plan, x)], x).results[0]


@pytest.mark.parametrize("owner", OWNERS.values(), ids=OWNERS)
@pytest.mark.parametrize("seed", range(4))
def test_random_epilogues(seed, owner):
    rng = np.random.default_rng(seed)
    for shape in [(1, 1, 1, 16), (1, 2, 1, 18), (2, 5, 7, 22), (1, 9, 6, 80), (2, 23, 30, 40)]:
        x = whole_numbers(rng, *shape)
        start = partial(lambda y, program, x: Twin(owner(program.plan, x), y), alone(owner, x))
        for length in (1, 2, 3, 5, 40):
            check_random_program(rng, start, length, x, threads=pick(rng, 1, 3))


def relu(plan, y):
    return plan.map("clamp", y, p=0, q=np.inf)


# A function of the owner's result y, a vector v over its channels, and a tensor r of its shape. All but the first three
# look like what a kernel does in registers (bias, then residual, then clamp), and are not.
EPILOGUES = {
    "bias": lambda add, relu, y, v, r: [add(v, y)],
    "residual": lambda add, relu, y, v, r: [add(r, y)],
    "all three": lambda add, relu, y, v, r: [relu(add(add(y, v), r))],
    "bias after clamp": lambda add, relu, y, v, r: [add(relu(y), v)],
    "residual after clamp": lambda add, relu, y, v, r: [add(relu(add(y, v)), r)],
    "bias after residual": lambda add, relu, y, v, r: [add(add(y, r), v)],
    "two biases": lambda add, relu, y, v, r: [add(add(y, v), v)],
    "two residuals": lambda add, relu, y, v, r: [add(add(y, r), r)],
    "its own residual": lambda add, relu, y, v, r: [relu(add(y, y))],
    "also an output": lambda add, relu, y, v, r: [y, relu(add(y, v))],
    "an output halfway": lambda add, relu, y, v, r: [z := add(y, v), relu(z)],
    "read again": lambda add, relu, y, v, r: [add(relu(y), y)],
    "two branches": lambda add, relu, y, v, r: [add(y, v), add(y, r)],
    "an unused branch": lambda add, relu, y, v, r: [relu(y), add(y, v)][1:],
}


@pytest.mark.parametrize("owner", OWNERS.values(), ids=OWNERS)
@pytest.mark.parametrize("epilogue", EPILOGUES.values(), ids=EPILOGUES)
def test_an_epilogue_needs_no_step_of_its_own(owner, epilogue):
    rng = np.random.default_rng(0)
    x = whole_numbers(rng, 2, 9, 30, 22)
    y = alone(owner, x)
    v, r = whole_numbers(rng, y.shape[-1]), whole_numbers(rng, *y.shape)
    outcome = execute(
        lambda plan, x, v, r: epilogue(partial(plan.map, "add"), partial(relu, plan), owner(plan, x), v, r), x, v, r
    )
    assert_identical(outcome.results, epilogue(np.add, partial(np.maximum, 0), y, v, r))
    assert "Elementwise" not in outcome.steps


@pytest.mark.parametrize(
    ("shape", "strides", "offset"),
    [((20, 1), (1, 0), 0), ((20,), (-1,), 19), ((20,), (2,), 0), ((20, 20), (1, 20), 0), ((20, 20), (1, 1), 0)],
    ids=["for each row", "reversed", "with gaps", "transposed", "overlapping"],
)
def test_an_addend_of_the_right_size_in_the_wrong_layout(shape, strides, offset):
    a, b, flat = (whole_numbers(np.random.default_rng(seed), 20, 20) for seed in range(3))
    outcome = execute(
        lambda plan, a, b, flat: [plan.map("add", matmul(plan, a, b), flat.strided(shape, strides, offset))], a, b, flat
    )
    addend = flat.ravel()[offset + np.tensordot(strides, np.indices(shape), 1)]
    assert_identical(outcome.results, [a @ b + addend])


def test_a_long_chain_is_few_steps_and_little_memory():
    def count_up(plan, x):
        for _ in range(100):
            x = plan.map("add", x, 1)
        return [x]

    x = np.arange(10_000, dtype=np.float32)
    outcome = execute(count_up, x)
    assert_identical(outcome.results, [x + 100])
    assert len(outcome.steps) <= 4
    assert outcome.segment.arena_bytes <= 2 * x.nbytes


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_result_takes_a_dead_operands_place_only_if_that_is_read_in_order(mirrored):
    def record(plan, x):
        a = plan.copy(x)
        return [plan.copy(plan.map("add", a, a.slice(0, a.size - 1, a.size, -1) if mirrored else a))]

    x = np.arange(8192, dtype=np.float32)
    outcome = execute(record, x)
    assert_identical(outcome.results, [x + (x[::-1] if mirrored else x)])
    assert outcome.segment.arena_bytes == (2 if mirrored else 1) * x.nbytes


def test_as_many_gathered_operands_as_a_chain_can_have():
    def select(plan, masks, x):
        return [plan.map("where", masks.select(1, i), x.select(1, i), x.select(1, i + 1)) for i in range(40)]

    rng = np.random.default_rng(0)
    masks, x = rng.random((100, 40)) < 0.5, rng.random((100, 41))
    assert_identical(execute(select, masks, x).results, np.where(masks, x[:, :-1], x[:, 1:]).T)


@pytest.mark.parametrize("other", [np.zeros(4, np.float32), np.zeros(0, np.float32), np.zeros(3, np.float64)])
def test_operands_that_do_not_go_together(other):
    with pytest.raises(InvalidArgument, match=r"cannot combine|do not broadcast"):
        execute(lambda plan, a, b: [plan.map("add", a, b)], np.zeros(3, np.float32), other)
