"""OrtValue, and its exchanges with other libraries."""

import array
import weakref

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto
from tests.api.models import RELU, identity
from tests.api.processes import python

import ortlet
from ortlet import OrtValue
from ortlet_full import convert

X = np.float32([[-1, 2, 3], [4, -5, 6]])
TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", "c8", "c16"]


class OldProducer:
    """Speaks DLPack from before version 1."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


def test_describes_itself(runtime):
    value = runtime.OrtValue.ortvalue_from_numpy(X)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 3], "tensor(float)", TensorProto.FLOAT)
    assert (value.device_name(), value.__dlpack_device__(), value.tensor_size_in_bytes()) == ("cpu", (1, 0), 24)
    assert (value.is_tensor(), value.has_value()) == (True, True)
    assert (value.is_tensor_sequence(), value.is_sparse_tensor()) == (False, False)


def test_shares_memory_with_numpy(runtime):
    x = X.copy()
    value = runtime.OrtValue.ortvalue_from_numpy(x)
    assert value.data_ptr() == x.ctypes.data == value.numpy().ctypes.data
    value.update_inplace(-X)
    assert x.tolist() == np.asarray(value).tolist() == (-X).tolist()
    value.update_inplace(runtime.OrtValue.ortvalue_from_numpy(X))
    assert x.tolist() == X.tolist()
    with pytest.raises(RuntimeError, match=r"\[3\] does not fit|does not match the size"):
        value.update_inplace(X[0])


def test_update_refuses_another_type_and_read_only_memory():
    with pytest.raises(ortlet.InvalidArgument, match="double"):
        OrtValue.ortvalue_from_numpy(X.copy()).update_inplace(X.astype("f8"))
    with pytest.raises(ortlet.InvalidArgument, match="read-only"):
        OrtValue.ortvalue_from_numpy(b"ab").update_inplace(b"cd")


@pytest.mark.parametrize("element_type", [np.int32, np.dtype("i4"), TensorProto.INT32])
def test_from_shape_and_type(runtime, element_type):
    value = runtime.OrtValue.ortvalue_from_shape_and_type([2, 3], element_type)
    assert (value.numpy().shape, value.numpy().dtype) == ((2, 3), np.int32)


@pytest.mark.parametrize(("shape", "element_type"), [([-1, -1], 1), ([1], 0), ([1], 255), ([1], "datetime64[s]")])
def test_impossible_shapes_and_types(shape, element_type):
    with pytest.raises(ortlet.InvalidArgument, match=r"element type|is not a shape"):
        OrtValue.ortvalue_from_shape_and_type(shape, element_type)


def test_there_is_no_other_device(runtime):
    with pytest.raises(RuntimeError, match=r"no device 'cuda'|allocate memory on the device"):
        runtime.OrtValue.ortvalue_from_numpy(X, "cuda")


def test_bits_as_another_type(runtime):
    bits = X.astype(ml_dtypes.bfloat16).view("u2")
    value = runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, TensorProto.BFLOAT16)
    assert (value.data_type(), value.data_ptr()) == ("tensor(bfloat16)", bits.ctypes.data)


@pytest.mark.parametrize("element_type", [TensorProto.INT4, TensorProto.FLOAT, TensorProto.STRING])
def test_bits_need_a_type_of_their_width(element_type):
    with pytest.raises(ortlet.InvalidArgument, match=r"cannot be (read|reinterpreted) as"):
        OrtValue.ortvalue_from_numpy_with_onnx_type(np.uint8([0x21]), element_type)


@pytest.mark.parametrize("dtype", [*TYPES, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, str])
@pytest.mark.parametrize("shape", [(), (3,), (2, 0, 3), (0, 2), (2, 1, 3)])
def test_tolist_and_numpy(dtype, shape):
    x = (np.arange(np.prod(shape, dtype=int)) - 2).reshape(shape).astype(dtype)
    value = OrtValue.ortvalue_from_numpy(x)
    assert value.tolist() == value.numpy().tolist() == x.tolist()
    assert value.numpy().dtype == (object if dtype is str else dtype)


def test_is_a_buffer():
    source = array.array("f", range(6))
    value = OrtValue.ortvalue_from_numpy(memoryview(source).cast("B").cast("f", (2, 3)))
    view = memoryview(value)
    del value
    view[1, 2] = 9
    assert (view.shape, view.format, source[5]) == ((2, 3), "f", 9)
    with pytest.raises(BufferError, match="type string has no buffer"):
        memoryview(OrtValue.ortvalue_from_numpy(np.array(["text"])))


def test_run_with_ort_values(runtime):
    session = runtime.InferenceSession(RELU)
    (y,) = session.run_with_ort_values(None, {"x": runtime.OrtValue.ortvalue_from_numpy(X.reshape(3, 2))})
    assert isinstance(y, runtime.OrtValue)
    assert y.numpy().tolist() == session.run(None, {"x": y})[0].tolist() == [[0, 2], [3, 4], [0, 6]]


def test_a_sequence_goes_back_in():
    session = ortlet.InferenceSession(identity("seq(float[?])"))
    (y,) = session.run_with_ort_values(None, {"x": list(X)})
    assert (y.is_tensor(), y.is_tensor_sequence(), y.data_type()) == (False, True, "seq(tensor(float))")
    assert session.run_with_ort_values(None, {"x": y})[0].tolist() == X.tolist()
    with pytest.raises(RuntimeError, match="not a tensor"):
        y.numpy()
    with pytest.raises(ortlet.InvalidArgument, match=r"expected tensor\(float\), got seq"):
        ortlet.InferenceSession(RELU).run(None, {"x": y})


def test_needs_no_numpy(tmp_path):
    convert(RELU, tmp_path / "relu.ort")
    printed = python(f"""
        import sys
        sys.modules["numpy"] = None
        import ortlet
        session = ortlet.InferenceSession({str(tmp_path / "relu.ort")!r})
        x = ortlet.OrtValue.ortvalue_from_shape_and_type([1, 2], 1)
        memoryview(x)[0, 1] = 7
        for feed in x, [[-1, 7]], ortlet.OrtValue.from_dlpack(x):
            print(session.run_with_ort_values(None, {{"x": feed}})[0].tolist())
        try:
            session.run(None, {{"x": x}})
        except ortlet.Fail as error:
            print(error)
    """).splitlines()
    assert printed[:3] == ["[[0.0, 7.0]]"] * 3
    assert "run_with_ort_values" in printed[3]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
@pytest.mark.parametrize("wrap", [lambda producer: producer, OldProducer], ids=["version 1", "older"])
def test_dlpack_shares_memory_with_numpy(dtype, shape, wrap):
    x = np.ones(shape, dtype)
    back = np.from_dlpack(wrap(OrtValue.from_dlpack(wrap(x))))
    np.testing.assert_array_equal(back, x, strict=True)
    assert np.shares_memory(back, x) == bool(x.size)


def test_dlpack_with_onnxruntime():
    ours = OrtValue.ortvalue_from_numpy(X)
    back = OrtValue.from_dlpack(onnxruntime.OrtValue.from_dlpack(ours))
    assert (back.data_ptr(), back.tolist()) == (ours.data_ptr(), X.tolist())


@pytest.mark.parametrize("x", [X.T, X[::-1, ::-2], X[1:, 1:], np.broadcast_to(X[0], (4, 3))])
def test_dlpack_views(x):
    assert OrtValue.from_dlpack(x).tolist() == x.tolist()


def test_dlpack_keeps_read_only_memory_so():
    x = np.frombuffer(X.tobytes(), "f4")
    value = OrtValue.from_dlpack(x)
    assert memoryview(value).readonly
    assert not np.from_dlpack(value).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        value.__dlpack__()
    copy = np.from_dlpack(value, copy=True)
    assert copy.flags.writeable
    assert not np.shares_memory(copy, x)


@pytest.mark.parametrize(
    "borrow",
    [
        OrtValue.from_dlpack,
        lambda x: np.from_dlpack(OrtValue.ortvalue_from_numpy(x)),
        lambda x: np.from_dlpack(OldProducer(OrtValue.ortvalue_from_numpy(x))),
        lambda x: OrtValue.ortvalue_from_numpy(x).__dlpack__(),
        lambda x: OrtValue.ortvalue_from_numpy(x).__dlpack__(max_version=(1, 0)),
        lambda x: memoryview(OrtValue.ortvalue_from_numpy(x)),
    ],
)
def test_memory_lives_exactly_as_long_as_its_borrower(borrow):
    x = X.copy()
    alive, borrower = weakref.ref(x), borrow(x)
    del x
    assert alive() is not None
    del borrower
    assert alive() is None


def test_what_dlpack_cannot_carry():
    with pytest.raises(BufferError, match="string"):
        OrtValue.ortvalue_from_numpy(np.array(["text"])).__dlpack__()
    with pytest.raises(BufferError, match="CPU"):
        OrtValue.ortvalue_from_numpy(X).__dlpack__(dl_device=(2, 0))
    with pytest.raises(ortlet.InvalidArgument, match="__dlpack__"):
        OrtValue.from_dlpack([1])
