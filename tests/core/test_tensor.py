import gc
import weakref

import numpy as np
import pytest
from tests.core.planning import assert_identical, pick, random_layout, random_shape
from tests.ops.harness import to_array, to_tensor

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT32, INT64, DType
from ortlet.errors import Fail, InvalidArgument, Unsupported
from ortlet.plan.builder import Plan

HUGE = 2**62


def permuted(rng, tensor, array):
    order = rng.permutation(array.ndim).tolist()
    return tensor.permute(*order), array.transpose(order)


def sliced(rng, tensor, array):
    axis = int(rng.integers(-array.ndim, array.ndim))
    window = slice(pick(rng, None, None, 1, -2), pick(rng, None, None, -1, 3), pick(rng, 1, 1, 2, -1, -3))
    indices = range(array.shape[axis])[window]
    view = array[(slice(None),) * (axis % array.ndim) + (window,)]
    return tensor.slice(axis, indices.start, len(indices), indices.step), view


def selected(rng, tensor, array):
    axis = int(rng.integers(array.ndim))
    index = int(rng.integers(array.shape[axis]))
    return tensor.select(axis, index), array[(slice(None),) * axis + (index, ...)]


def broadcast(rng, tensor, array):
    shape = [pick(rng, 1, 2), *[pick(rng, 1, 3) if extent == 1 else extent for extent in array.shape]]
    return tensor.broadcast_to(shape), np.broadcast_to(array, shape)


@pytest.mark.parametrize("seed", range(10))
def test_views_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    for _ in range(50):
        shape = random_shape(rng, 500)
        array = np.arange(np.prod(shape), dtype=pick(rng, np.int16, np.float32, np.int64)).reshape(shape)
        tensor = to_tensor(array)
        for _ in range(4):
            view = pick(rng, permuted, sliced, selected, broadcast) if array.ndim and array.size else broadcast
            tensor, array = view(rng, tensor, array)
            assert_identical([to_array(tensor), np.asarray(tensor)], [array, array])
            assert tensor.values() == array.ravel().tolist()
            assert (tensor.size, tensor.rank) == (array.size, array.ndim)
            assert tensor.is_contiguous == array.flags.c_contiguous


def regrouped(rng, shape):
    """Another shape of the same size."""
    result = [1]
    for extent in shape:
        for factor in (2, extent // 2) if extent % 2 == 0 else (extent,):
            result += [1] * pick(rng, 0, 0, 1, 1, 2)
            result[-1] *= factor
    return result if rng.random() < 0.8 else result[::-1]


@pytest.mark.parametrize("seed", range(10))
def test_a_reshape_is_a_view_exactly_when_numpys_is(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        layout = random_layout(rng, random_shape(rng, 500, (1, 2, 3, 4, 6)))
        flat, shape = np.arange(layout.size), regrouped(rng, layout.shape)
        view, expected = layout.of_tensor(to_tensor(flat)).try_reshape(shape), layout.of_array(flat).reshape(shape)
        assert (view is not None) == np.shares_memory(expected, flat)
        if view is not None:
            assert_identical([to_array(view)], [expected])


def test_a_strided_view_is_allowed_exactly_when_it_stays_inside():
    rng, tensor = np.random.default_rng(0), to_tensor(np.arange(24))
    for _ in range(1000):
        shape, strides, offset = rng.integers(1, 4, 2), rng.integers(-9, 10, 2), int(rng.integers(-2, 26))
        positions = offset + np.tensordot(strides, np.indices(shape), 1)
        if positions.min() >= 0 and positions.max() < 24:
            assert tensor.strided(shape.tolist(), strides.tolist(), offset).values() == positions.ravel().tolist()
        else:
            with pytest.raises(InvalidArgument, match=r"leaves a tensor of \d+ bytes"):
                tensor.strided(shape.tolist(), strides.tolist(), offset)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        *[("permute", order) for order in [(0,), (0, 0), (0, 2), (0, 1, 2), (-1, 0)]],
        *[("slice", window) for window in [(2, 0, 1), (-3, 0, 1), (1, -1, 1), (1, 3, 1), (1, 1, 3), (1, 0, -1)]],
        *[("slice", window) for window in [(1, 0, 2, 3), (1, 0, 2, -1), (1, 0, 5, HUGE), (1, 0, HUGE + 1, 4)]],
        *[("select", place) for place in [(0, 2), (0, -1), (2, 0)]],
        *[("broadcast_to", [shape]) for shape in [(3,), (2, 1), (4, 3), (-1, 2, 3), (HUGE, 2, 3), (2**70, 2, 3)]],
        *[("reshape", shape) for shape in [(5,), (), (-1,), (-2, -3), (0, 6), (HUGE + 1, 4, 6)]],
        *[("strided", view) for view in [((2,), (HUGE,)), ((HUGE + 1,), (1,)), ((1,), (1,), HUGE), ((3,), (2**60,))]],
        ("bitcast", [INT64]),
    ],
)
def test_views_that_do_not_fit(method, arguments):
    with pytest.raises(InvalidArgument, match=r"not fit|not an order|cannot be|too large|outside|leaves a tensor"):
        getattr(to_tensor(np.zeros((2, 3), np.float32)), method)(*arguments)


def test_limits():
    with pytest.raises(Unsupported, match="at most 16 dimensions"):
        Plan().empty(FLOAT, (1,) * 17)
    with pytest.raises(InvalidArgument, match="too large"):
        Plan().empty(FLOAT, (HUGE,))
    with pytest.raises(InvalidArgument, match="too large"):
        to_tensor(np.float32(1)).broadcast_to((HUGE,)).tobytes()


def test_order_lists_the_axes_as_they_lie_in_memory():
    tensor = Plan().empty(FLOAT, (2, 3, 4, 5), (0, 2, 3, 1))
    assert (tensor.order, tensor.strides) == ((0, 2, 3, 1), (60, 1, 15, 3))
    assert tensor.permute(*tensor.order).is_contiguous


def test_a_planned_tensor_has_no_data():
    tensor = Plan().empty(FLOAT, (2,))
    assert not tensor.is_concrete
    for read in (Tensor.values, Tensor.tobytes, memoryview):
        with pytest.raises(Fail, match="no data"):
            read(tensor)


def test_a_buffer_is_borrowed_for_as_long_as_any_view_lives():
    array = np.arange(4, dtype=np.int32)
    view, alive = Tensor.from_buffer(INT32, (4,), array).slice(0, 2, 2), weakref.ref(array)
    array[3] = 7
    del array
    assert view.values() == [2, 7]
    del view
    assert alive() is None


def test_a_misaligned_buffer_is_copied():
    memory = np.zeros(17, np.uint8)[1:]
    tensor = Tensor.from_buffer(INT32, (4,), memory)
    assert np.asarray(tensor).flags.aligned
    assert tensor.values() == [0] * 4


def test_read_only_data_stays_read_only():
    assert memoryview(Tensor.from_buffer(INT32, (2,), bytes(8))).readonly


def test_strings_are_kept_alive_and_have_no_buffer():
    tensor = Tensor.from_values(DType.STRING, (2, 2), (str(i) * 40 for i in range(4))).permute(1, 0)
    gc.collect()
    assert tensor.values() == [str(i) * 40 for i in (0, 2, 1, 3)]
    with pytest.raises(BufferError, match="type string has no buffer"):
        memoryview(tensor)
    with pytest.raises(InvalidArgument, match="string cannot be reinterpreted as int64"):
        tensor.bitcast(INT64)


@pytest.mark.parametrize(
    ("make", "dtype", "data"),
    [
        (Tensor.from_buffer, FLOAT, bytes(7)),
        (Tensor.from_buffer, FLOAT, bytes(12)),
        (Tensor.from_buffer, DType.STRING, bytes(16)),
        (Tensor.from_values, FLOAT, [1.0]),
        (Tensor.from_values, FLOAT, [1.0, "two"]),
        (Tensor.from_values, DType.UINT8, [0, 256]),
        (Tensor.from_values, DType.UINT64, [0, -1]),
    ],
)
def test_data_that_does_not_fit(make, dtype, data):
    with pytest.raises(InvalidArgument, match=r"is not a value of type|takes 8 bytes|has 2 elements|made from bytes"):
        make(dtype, (2,), data)
