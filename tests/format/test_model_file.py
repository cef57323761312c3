"""Nothing that happens to a file changes the answers of a session that has it open."""

import errno
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from tests.api.models import options_with
from tests.api.processes import python
from tests.full.models import onnxruntime_session
from tests.ops.harness import Constant, floats, make_graph_model, make_model

import ortlet
import ortlet_full
from ortlet.format.model_file import ModelFile

ROWS, WIDTH = 5000, 100  # rows straddle the blocks in which a table is read
TABLE = floats(ROWS, WIDTH)
BYTES = (floats(300, 200) * 40).astype(np.int8)
BALLAST = " " * 2**20  # a smaller file is simply kept whole
CHANGED = "m.ort' has been rewritten or damaged since it was opened"


def overwrite(path):
    with path.open("r+b") as file:
        file.write(bytes(range(256)) * (path.stat().st_size // 256 + 1))


CHANGES = [overwrite, lambda path: os.truncate(path, 0), lambda path: os.truncate(path, 5000), Path.unlink]
# For each model, shapes that choose different algorithms, and so different packings of the same weights.
LAYERS = {
    "gemm": ("Gemm", [floats(300, 256)], {"transB": 1}, [(7, 256), (1, 256)]),
    "pointwise": ("Conv", [floats(260, 256, 1, 1)], {}, [(1, 256, 5, 5), (1, 256, 1, 1)]),
    "winograd": ("Conv", [floats(70, 64, 3, 3)], {}, [(1, 64, 3, 3), (1, 64, 40, 40), (1, 64, 8, 8)]),
    "lines": ("Conv", [floats(64, 64, 7)], {}, [(1, 64, 7), (1, 64, 300)]),
    "lines of one piece": ("Conv", [floats(70, 64, 5)], {}, [(1, 64, 5), (1, 64, 300)]),
    "transposed": ("ConvTranspose", [floats(64, 64, 4, 4)], {"strides": [2, 2]}, [(1, 64, 1, 1), (1, 64, 20, 20)]),
    "lstm": ("LSTM", [floats(1, 256, 64), floats(1, 256, 64)], {"hidden_size": 64}, [(1, 1, 64), (5, 3, 64)]),
    "integers": ("MatMulInteger", [BYTES], {}, [(1, 300), (9, 300)]),
    "small table": ("Gather", [], {}, [(2,), (3, 5)]),
    "elementwise": ("Add", [floats(20000)], {}, [(1,), (2, 20000)]),
}


def feed(layer, shape):
    if layer == "small table":
        return np.arange(np.prod(shape)).reshape(shape) * 60
    return (floats(*shape) * 40).astype(np.int8) if layer == "integers" else floats(*shape)


def stored(model, folder, writer="ortlet"):
    path = folder / "m.ort"
    if writer == "ortlet":
        ortlet_full.convert(model, path)
    else:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path)
        onnxruntime.InferenceSession(model.SerializeToString(), options)
    return path


def run(session, x):
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def lookup(table=TABLE, **attributes):
    return make_model("Gather", [Constant(table), np.int64([0])], **attributes)[0]


@pytest.mark.parametrize("writer", ["ortlet", "onnxruntime"])
@pytest.mark.parametrize("layer", LAYERS)
def test_a_session_outlives_its_file(tmp_path, layer, writer):
    op, weights, attributes, shapes = LAYERS[layer]
    feeds = [feed(layer, shape) for shape in shapes]
    model = make_model(op, [feeds[0], *map(Constant, weights)], **attributes)[0] if weights else lookup(TABLE[:1000])
    model.doc_string = BALLAST
    sound = stored(model, tmp_path, writer).read_bytes()
    expected = [run(ortlet.InferenceSession(sound), x) for x in feeds]
    for change in CHANGES:
        for order in (slice(None), slice(None, None, -1)):
            for calls_before in (0, 1):
                (path := tmp_path / "m.ort").write_bytes(sound)
                session = ortlet.InferenceSession(path)
                for call, (x, y) in enumerate(zip(feeds[order], expected[order])):
                    if call == calls_before:
                        change(path)
                    np.testing.assert_array_equal(run(session, x), y)


@pytest.mark.parametrize("writer", ["ortlet", "onnxruntime"])
@pytest.mark.parametrize("change", CHANGES[:3])
def test_a_large_table_keeps_the_rows_that_were_read_and_refuses_the_others(tmp_path, change, writer):
    path, read = stored(lookup(), tmp_path, writer), np.int64([2000, -1, 10, 2000, 0])
    session = ortlet.InferenceSession(path)
    np.testing.assert_array_equal(run(session, read), TABLE[read])
    change(path)
    with pytest.raises(ortlet.Fail, match=CHANGED):
        run(session, np.int64([10, 3000]))
    np.testing.assert_array_equal(run(session, read[1:]), TABLE[read[1:]])


def test_a_row_that_is_damaged_after_loading_is_refused_and_the_others_are_not(tmp_path):
    path = stored(lookup(), tmp_path)
    session, data = ortlet.InferenceSession(path), bytearray(path.read_bytes())
    data[data.index(TABLE[3000].tobytes()) + 7] ^= 0x40
    path.write_bytes(data)
    with pytest.raises(ortlet.Fail, match=CHANGED):
        run(session, np.int64([3000]))
    np.testing.assert_array_equal(run(session, np.arange(2900)), TABLE[:2900])


def test_a_file_that_is_read_whole_has_no_unread_rows(tmp_path):
    path = stored(lookup(), tmp_path)
    session = ortlet.InferenceSession(path, options_with({"session.use_memory_mapped_ort_model": "0"}))
    overwrite(path)
    np.testing.assert_array_equal(run(session, np.arange(ROWS)), TABLE)


@pytest.mark.parametrize(
    ("axis", "indices"),
    [(0, 4000), (0, [7, 7]), (0, [4000, 3000, 2000]), (1, [99, 0, 5]), (0, [[1, 4999, 17]]), (0, [])],
)
@pytest.mark.parametrize("constant", [False, True])
def test_every_way_of_picking_from_a_large_table(tmp_path, axis, indices, constant):
    indices = np.array(indices, np.int64)
    nodes = [make_node("Gather", ["table", "i"], ["y"], axis=axis)]
    feeds, constants = ({}, {"i": indices}) if constant else ({"i": indices}, {})
    ortlet_full.convert(
        make_graph_model(nodes, feeds, ["y"], {"table": TABLE, **constants}), tmp_path / "m.ort", level="disable"
    )
    (y,) = ortlet.InferenceSession(tmp_path / "m.ort").run(None, feeds)
    np.testing.assert_array_equal(y, TABLE.take(indices, axis))


def test_an_index_outside_a_large_table(tmp_path):
    with pytest.raises(ortlet.InvalidArgument, match=f"index {ROWS} is outside"):
        run(ortlet.InferenceSession(stored(lookup(), tmp_path)), np.int64([0, ROWS]))


def test_a_table_that_is_also_multiplied_by_outlives_its_file(tmp_path):
    nodes = [make_node("Gather", ["table", "i"], ["x"]), make_node("Gemm", ["x", "table"], ["y"], transB=1)]
    model = make_graph_model(nodes, {"i": np.int64([0])}, ["y"], {"table": TABLE})
    session = ortlet.InferenceSession(path := stored(model, tmp_path))
    overwrite(path)
    for i in np.int64([3, 4000]), np.int64([2500]):
        np.testing.assert_allclose(run(session, i), run(onnxruntime_session(model), i), atol=1e-4)


def test_threads_read_rows_at_once(tmp_path):
    session = ortlet.InferenceSession(stored(lookup(), tmp_path))
    picks = np.random.default_rng(0).integers(0, ROWS, (64, 30))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(lambda i: run(session, i), picks)), TABLE[picks])


def test_threads_pack_and_unpack_one_weight_at_once(tmp_path):
    op, weights, _, shapes = LAYERS["winograd"]
    feeds = [floats(*shape) for shape in shapes] * 2
    model = make_model(op, [feeds[0], *map(Constant, weights)])[0]
    model.doc_string = BALLAST
    path = stored(model, tmp_path)
    expected = [run(ortlet.InferenceSession(path.read_bytes()), x) for x in feeds]
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            session = ortlet.InferenceSession(path)
            for actual, y in zip(pool.map(run, [session] * len(feeds), feeds), expected):
                np.testing.assert_array_equal(actual, y)
            del session


def test_a_new_session_sees_the_new_file_even_with_the_old_times(tmp_path):
    path = stored(lookup(TABLE[:10]), tmp_path)
    old, status = ortlet.InferenceSession(path), path.stat()
    path.write_bytes(ortlet_full.convert_to_bytes(lookup(TABLE[10:20])))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    np.testing.assert_array_equal(run(ortlet.InferenceSession(path), np.arange(10)), TABLE[10:20])
    np.testing.assert_array_equal(run(old, np.arange(10)), TABLE[:10])


def test_a_pickle_is_of_the_model_that_was_loaded(tmp_path):
    path = stored(lookup(), tmp_path)
    session = ortlet.InferenceSession(path)
    np.testing.assert_array_equal(run(pickle.loads(pickle.dumps(session)), np.arange(ROWS)), TABLE)
    overwrite(path)
    with pytest.raises(ortlet.Fail, match=CHANGED):
        pickle.dumps(session)


def test_a_file_without_checksums_that_changes_while_it_loads(tmp_path, monkeypatch):
    path, read_into = stored(lookup(), tmp_path, "onnxruntime"), ModelFile.read_into

    def read_and_change(file, buffer, position):
        read_into(file, buffer, position)
        os.utime(path, ns=(0, position))

    monkeypatch.setattr(ModelFile, "read_into", read_and_change)
    with pytest.raises(ortlet.Fail, match=CHANGED):
        ortlet.InferenceSession(path)


@pytest.mark.skipif(not hasattr(os, "preadv"), reason="replaces the system call")
def test_a_failing_disk_is_an_error_that_the_session_survives(tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.EIO, "Input/output error")

    session = ortlet.InferenceSession(stored(lookup(), tmp_path))
    with monkeypatch.context() as patch, pytest.raises(ortlet.Fail, match="cannot be read: Input/output error"):
        patch.setattr(os, "preadv", fail)
        run(session, np.int64([3000]))
    np.testing.assert_array_equal(run(session, np.int64([3000])), TABLE[[3000]])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_packed_weights_and_unread_rows_take_no_memory(tmp_path):
    """The file has a table of 32 MiB and 32 MiB of matrices, and a session needs only the packing of the latter."""
    weights = {f"w{i}": floats(1024, 1024, seed=i) for i in range(8)}
    nodes = [make_node("Gather", ["table", "i"], ["x0"])]
    nodes += [make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(8)]
    model = make_graph_model(nodes, {"i": np.int64([0])}, ["x8"], {"table": floats(8192, 1024), **weights})
    grown = python(f"""
        import ortlet, pickle
        def resident():
            return int(open("/proc/self/status").read().split("VmRSS:")[1].split()[0]) >> 10
        before = resident()
        session = ortlet.InferenceSession({str(stored(model, tmp_path))!r})
        session.run_with_ort_values(None, {{"i": [1, 4000, 8000]}})
        pickle.dumps(session)
        print(resident() - before)
    """)
    assert 32 <= int(grown) < 48
