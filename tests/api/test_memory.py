"""What sessions share, and what the memory options do."""

import gc
import shutil
import weakref

import numpy as np
import pytest
from tests import corpus
from tests.api.models import DENSE, RELU, dense, options_with

import ortlet
import ortlet_full
from ortlet.cli import main

CASE = corpus.CASES["conv_bn_act"]
X = np.float32([[1, 2], [-3, 0.5]])


@pytest.fixture
def path(tmp_path):
    return shutil.copy(CASE.file("runtime").path, tmp_path / "m.ort")


def used(source, options=None):
    session = ortlet.InferenceSession(source, options)
    CASE.check(session.run(CASE.output_names, CASE.inputs))
    return session


def packings(session):
    return session.stats().prepacked, session.stats().shared_prepacked


def test_sessions_of_one_file_share_their_weights_until_the_last_goes(path):
    gc.disable()
    try:
        first, second = used(path), used(str(path), options_with(intra_op_num_threads=1))
        count = first.stats().prepacked
        assert (packings(first), packings(second)) == ((count, 0), (0, count)) != ((0, 0), (0, 0))
        file = weakref.ref(first._loaded.stored.data)
        del first
        assert packings(used(path)) == (0, count)
        del second
        assert file() is None
        assert packings(used(path)) == (count, 0)
    finally:
        gc.enable()


def test_sessions_of_one_bytes_object_share(path):
    data = path.read_bytes()
    first = used(data)
    assert packings(used(data)) == packings(first)[::-1] != packings(used(path.read_bytes()))


@pytest.mark.parametrize("tool", ["function", "command", "option"])
def test_converting_over_a_file_does_not_disturb_its_sessions(path, tmp_path, tool):
    session = ortlet.InferenceSession(path)
    (source := tmp_path / "other.onnx").write_bytes(DENSE)
    if tool == "function":
        ortlet_full.convert(source, path)
    elif tool == "command":
        assert main(["convert", str(source), "-o", str(path)]) == 0
    else:
        ortlet.InferenceSession(source, options_with(optimized_model_filepath=path))
    np.testing.assert_allclose(ortlet.InferenceSession(path).run(None, {"x": X})[0], dense(X))
    CASE.check(session.run(CASE.output_names, CASE.inputs))


@pytest.mark.parametrize("key", ["directly", "for_initializers"])
def test_the_callers_buffer_is_used_and_kept(path, key):
    data = bytearray(path.read_bytes())
    session = used(data, options_with({f"session.use_ort_model_bytes_{key}": "1"}))
    with pytest.raises(BufferError, match="cannot be re-sized"):
        data.clear()
    del session
    session = ortlet.InferenceSession(data)
    data.clear()
    CASE.check(session.run(CASE.output_names, CASE.inputs))


def with_initializer(runtime, name, array):
    options = runtime.SessionOptions()
    options.add_initializer(name, value := runtime.OrtValue.ortvalue_from_numpy(array))
    return options, value


def test_an_added_initializer_takes_the_place_of_the_models(runtime):
    options, value = with_initializer(runtime, "w", np.eye(2, dtype="f4"))
    session = runtime.InferenceSession(DENSE, options)
    np.testing.assert_allclose(session.run(None, {"x": X})[0], np.sqrt(np.maximum(X + 1, 0)))
    with pytest.raises(RuntimeError, match="already"):
        options.add_initializer("w", value)


def test_an_added_initializer_is_packed_once_and_reaches_no_other_session(tmp_path):
    ortlet_full.convert(DENSE, tmp_path / "m.ort", level="disable")
    options, _ = with_initializer(ortlet, "w", np.eye(2, dtype="f4"))
    sessions = [ortlet.InferenceSession(source, options) for source in (tmp_path / "m.ort", DENSE)]
    assert sessions[0].run(None, {"x": X})[0].tolist() == sessions[1].run(None, {"x": X})[0].tolist()
    assert [packings(session) for session in sessions] == [(1, 0), (0, 1)]
    np.testing.assert_allclose(ortlet.InferenceSession(tmp_path / "m.ort").run(None, {"x": X})[0], dense(X))


def test_an_added_initializer_must_fit(caplog):
    options, _ = with_initializer(ortlet, "w", np.eye(2))
    with pytest.raises(ortlet.InvalidArgument, match=r"'w' is a tensor\(float\) .* not a tensor\(double\)"):
        ortlet.InferenceSession(DENSE, options)
    ortlet.InferenceSession(RELU, options)
    assert "none of that name" in caplog.text


@pytest.mark.parametrize(
    ("options", "setting"),
    [
        (options_with(enable_cpu_mem_arena=False), {"keep_memory": False}),
        (options_with(enable_mem_pattern=False), {"one_block": False}),
        (options_with(enable_mem_reuse=False), {"reuse_memory": False}),
        (options_with({"session.disable_prepacking": "1"}), {"prepack": False}),
        (options_with(execution_mode=ortlet.ExecutionMode.ORT_PARALLEL), {"parallel": True}),
    ],
)
def test_options_reach_the_runtime(path, options, setting):
    session = used(path, options)
    assert session._executor._planning.settings == ortlet.runtime.settings.Settings(**setting)
    assert bool(session.stats().prepacked) == setting.get("prepack", True)


def test_a_run_may_give_the_arena_back(path, monkeypatch):
    session, options, releases = used(path), ortlet.RunOptions(), []
    monkeypatch.setattr(session._executor, "release_memory", lambda: releases.append(1))
    session.run(None, CASE.inputs, options)
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    session.run(None, CASE.inputs, options)
    assert releases == [1]
