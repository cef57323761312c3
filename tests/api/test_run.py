"""What `run` takes and gives."""

import array
import collections
import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from tests.api.models import RELU, SUM_AND_PRODUCT, identity, model

import ortlet

X = np.float32([[-1, 2], [3, -4]])
Y = np.maximum(X, 0)
AB = {"a": np.float32([1, 2]), "b": np.float32([3, 4])}
TYPES = {"float": "f4", "double": "f8", "float16": "f2", "bool": "?"} | {
    name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")
}


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (None, [[4, 6], [3, 8]]),
        ([], [[4, 6], [3, 8]]),
        (["p", "s"], [[3, 8], [4, 6]]),
        (("p",), [[3, 8]]),
        (["s", "s"], [[4, 6], [4, 6]]),
    ],
)
def test_output_names(runtime, names, expected):
    results = runtime.InferenceSession(SUM_AND_PRODUCT).run(names, AB)
    assert type(results) is list
    assert [result.tolist() for result in results] == expected


def test_bad_output_names(runtime, errors):
    session = runtime.InferenceSession(SUM_AND_PRODUCT)
    with pytest.raises(errors.InvalidArgument, match="other"):
        session.run(["other"], AB)
    session.run(["s"], AB)
    with pytest.raises(TypeError, match=r"is a list of names|incompatible function arguments"):
        session.run("sum", AB)


def test_only_what_the_outputs_need_is_run():
    session = ortlet.InferenceSession(
        model("(float[N] a, float[M] b) => (float[N] y, float[N] z) { y = Relu(a) z = Add(a, b) }")
    )
    feeds = {"a": [1, 2], "b": [1, 2, 3]}
    assert session.run(["y"], feeds)[0].tolist() == [1, 2]
    with pytest.raises(ortlet.InvalidArgument, match=r"shapes \[2\] and \[3\] do not broadcast"):
        session.run(None, feeds)


def test_results_are_fresh_and_writable(runtime):
    session = runtime.InferenceSession(RELU)
    (first,) = session.run(None, {"x": X})
    first[0, 0] = 9
    assert_same(session.run(None, {"x": X})[0], Y)
    assert type(first) is np.ndarray
    assert first.flags.c_contiguous
    assert first[0, 0] == 9


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_numpy_type(runtime, name, shape):
    x = np.arange(np.prod(shape)).astype(TYPES[name]).reshape(shape)
    session = runtime.InferenceSession(identity(f"{name}{list(shape) or ''}"))
    assert_same(session.run(None, {"x": x})[0], x)
    assert_same(session.run(None, {"x": x.copy("F")})[0], x)


@pytest.mark.parametrize("name", TYPES)
def test_lists_take_the_declared_type(runtime, name):
    (y,) = runtime.InferenceSession(identity(f"{name}[2, 2]")).run(None, {"x": [[0, 1.0], [True, 7]]})
    assert_same(y, np.array([[0, 1], [1, 7]], TYPES[name]))


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(X),
        X[::-1].copy()[::-1],
        np.repeat(X, 2, axis=1)[:, ::2],
        np.frombuffer(b"-" + X.tobytes(), "f4", offset=1).reshape(2, 2),
        list(X),
        list(X.astype("f8")),
        [list(row) for row in X],
    ],
    ids=["columns", "reversed", "gaps", "misaligned", "rows", "rows of doubles", "numpy scalars"],
)
def test_any_layout(runtime, x):
    assert_same(runtime.InferenceSession(RELU).run(None, {"x": x})[0], Y)


@pytest.mark.parametrize(
    ("declared", "x", "expected"),
    [
        ("float[2, 2]", X.astype(">f4"), X),
        ("float[2, 2]", memoryview(np.asfortranarray(X)), X),
        ("float[2, 2]", ((-1, 2), (3, -4)), X),
        ("int32[2]", array.array("i", [1, 2]), np.int32([1, 2])),
        ("int64", 16000, np.array(16000)),
        ("int64", np.int64(16000), np.array(16000)),
        ("bfloat16[2, 2]", X.T.astype(ml_dtypes.bfloat16), X.T.astype(ml_dtypes.bfloat16)),
        ("string[1]", np.array(["é".encode()]), np.array(["é"], object)),
    ],
)
def test_takes_more_than_onnxruntime_does(declared, x, expected):
    assert_same(ortlet.InferenceSession(identity(declared)).run(None, {"x": x})[0], expected)


@pytest.mark.parametrize("x", [["", "é猫"], np.array(["", "é猫"]), np.array(["", "é猫"], object)])
def test_strings(runtime, x):
    assert_same(runtime.InferenceSession(identity("string[N]")).run(None, {"x": x})[0], np.array(["", "é猫"], object))


@pytest.mark.parametrize("x", [[], [X[0], X[1, :1]]])
def test_sequences(runtime, x):
    (y,) = runtime.InferenceSession(identity("seq(float[?])")).run(None, {"x": x})
    assert type(y) is list
    assert [tensor.tolist() for tensor in y] == [tensor.tolist() for tensor in x]


def test_maps():
    def passed_through(declared, x):
        return ortlet.InferenceSession(model(f"({declared} x) => ({declared} x) {{}}")).run(None, {"x": x})[0]

    assert passed_through("map(string, float)", {"a": 1, "b": 0.5}) == {"a": 1.0, "b": 0.5}
    assert passed_through("seq(map(int64, float))", [{1: 2}, {}]) == [{1: 2.0}, {}]
    with pytest.raises(ortlet.InvalidArgument, match=r"input 'x'.*int64"):
        passed_through("map(int64, float)", {"a": 1})


@pytest.mark.parametrize("mapping", [collections.OrderedDict, collections.UserDict])
def test_feeds_may_be_any_mapping(runtime, mapping):
    assert_same(runtime.InferenceSession(RELU).run(None, mapping(x=X))[0], Y)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"x": X.astype("f8")}, r"tensor\(double\)"),
        ({"x": X[0]}, "x"),
        ({"x": np.ones((2, 3), "f4")}, "x"),
        ({"x": X, "other": X}, "other"),
    ],
    ids=["type", "rank", "size", "name"],
)
def test_invalid_inputs(runtime, errors, feeds, message):
    session = runtime.InferenceSession(RELU)
    with pytest.raises(errors.InvalidArgument, match=message):
        session.run(None, feeds)
    assert_same(session.run(None, {"x": X})[0], Y)


def test_a_missing_input_is_a_value_error(runtime):
    with pytest.raises(ValueError, match=r"'b'.*'misspelt'"):
        runtime.InferenceSession(SUM_AND_PRODUCT).run(None, {"a": AB["a"], "misspelt": AB["b"]})


@pytest.mark.parametrize("x", [[[1, 2], [3]], [[1, 2], 3], [[1, [2]]], [["a", "b"]], object()])
def test_what_makes_no_tensor_is_a_runtime_error(runtime, x):
    with pytest.raises(RuntimeError, match=r"input 'x': (a tensor|the list)|Unable to handle|Could not create tensor"):
        runtime.InferenceSession(RELU).run(None, {"x": x})


def test_a_list_that_overflows_names_the_input():
    with pytest.raises(ortlet.InvalidArgument, match=r"input 'x'.*300.*uint8"):
        ortlet.InferenceSession(identity("uint8[1]")).run(None, {"x": [300]})


def test_terminate(runtime, errors):
    session, options = runtime.InferenceSession(RELU), runtime.RunOptions()
    options.terminate = True
    with pytest.raises(errors.Fail, match="terminate"):
        session.run(None, {"x": X}, options)
    options.terminate = False
    assert_same(session.run(None, {"x": X}, options)[0], Y)


def test_concurrent_calls():
    session = ortlet.InferenceSession(RELU)
    inputs = [np.full((1 + i % 7, 2), i, "f4") for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for x, (y,) in zip(inputs, pool.map(lambda x: session.run(None, {"x": x}), inputs)):
            assert_same(y, x)


def run_async(session, feeds):
    replies = queue.SimpleQueue()
    session.run_async(None, feeds, lambda *reply: replies.put((*reply, threading.get_ident())), "mine")
    return replies.get(timeout=60)


def test_run_async(runtime):
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 2  # onnxruntime needs a thread to spare
    session = runtime.InferenceSession(RELU, options)

    (y,), user_data, error, thread = run_async(session, {"x": X})
    assert_same(y, Y)
    assert (user_data, error) == ("mine", "")
    assert thread != threading.get_ident()

    results, _, error, _ = run_async(session, {"x": X.astype("f8")})
    assert results == []
    assert "tensor(double)" in error
    with pytest.raises(ValueError, match="'x'"):
        run_async(session, {})


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_run_async_after_a_fork():
    session = ortlet.InferenceSession(RELU)
    run_async(session, {"x": X})
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = int(run_async(session, {"x": X})[0][0].tolist() != Y.tolist())
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
