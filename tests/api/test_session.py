"""Loading and describing a model."""

import gc
import shutil
import sys
import tempfile
import weakref

import numpy as np
import onnx
import pytest
from tests import corpus
from tests.api.models import RELU, identity, model, parse
from tests.api.processes import python

import ortlet

CASE = corpus.CASES["conv_bn_act"]
FIXED, RUNTIME = CASE.file("fixed").path, CASE.file("runtime").path


def check(session):
    CASE.check(session.run(CASE.output_names, CASE.inputs))


def described(values):
    return [(value.name, value.type, value.shape) for value in values]


@pytest.mark.parametrize("path", [FIXED, RUNTIME, CASE.onnx_path], ids=lambda path: path.name)
@pytest.mark.parametrize("given_as", [str, lambda path: path, lambda path: path.read_bytes()])
def test_loads_a_path_or_bytes(runtime, path, given_as):
    check(runtime.InferenceSession(given_as(path)))


def test_formats_are_told_by_content(tmp_path):
    check(ortlet.InferenceSession(shutil.copy(FIXED, tmp_path / "model.onnx")))
    check(ortlet.InferenceSession(shutil.copy(CASE.onnx_path, tmp_path / "model.ort")))


def test_a_buffer_may_be_reused_after_loading():
    data = bytearray(FIXED.read_bytes())
    session = ortlet.InferenceSession(data)
    data[:] = bytes(len(data))
    check(session)


def test_external_data_is_found_beside_the_model(runtime, tmp_path):
    onnx.save(onnx.load(CASE.onnx_path), tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    check(runtime.InferenceSession(tmp_path / "m.onnx"))


@pytest.mark.parametrize("exists", [True, False])
def test_conversion_leaves_no_file_and_needs_no_temporary_folder(tmp_path, monkeypatch, exists):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path if exists else tmp_path / "absent"))
    session = ortlet.InferenceSession(CASE.onnx_path)
    assert not list(tmp_path.iterdir())
    check(session)


def test_onnx_without_the_full_build_says_what_to_run(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ortlet_full", None)
    with pytest.raises(ortlet.NotImplemented, match=r"ortlet-full.*ortlet convert '.*my model.onnx'$"):
        ortlet.InferenceSession(shutil.copy(CASE.onnx_path, tmp_path / "my model.onnx"))


def test_bad_sources(runtime, errors, tmp_path):
    with pytest.raises(errors.NoSuchFile, match=r"absent\.onnx"):
        runtime.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(errors.InvalidProtobuf, match=r"is not an ONNX model|protobuf parsing failed"):
        runtime.InferenceSession(b"not a model")
    with pytest.raises(TypeError, match=r"as a path or as bytes, not as int|Unable to load from type"):
        runtime.InferenceSession(7)


@pytest.mark.parametrize("has_full_build", [True, False])
@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"version https://git-lfs.github.com", "Git LFS")])
def test_says_what_a_file_is_instead(monkeypatch, tmp_path, has_full_build, content, cause):
    if not has_full_build:
        monkeypatch.setitem(sys.modules, "ortlet_full", None)
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(ortlet.InvalidProtobuf, match=rf"m\.onnx.*{cause}"):
        ortlet.InferenceSession(tmp_path / "m.onnx")


def test_inputs_and_outputs(runtime):
    session = runtime.InferenceSession(model("(float[N, -1, ?, 3] x, int64 k) => (int64 y) { y = Identity(k) }"))
    assert described(session.get_inputs()) == [("x", "tensor(float)", ["N", None, None, 3]), ("k", "tensor(int64)", [])]
    assert str(session.get_outputs()[0]) == "NodeArg(name='y', type='tensor(int64)', shape=[])"


def test_a_shape_may_be_filled_in(runtime):
    (x,) = runtime.InferenceSession(RELU).get_inputs()
    x.shape[0] = 1
    assert x.shape == ["N", 2]


def test_a_sequence_has_no_shape(runtime):
    session = runtime.InferenceSession(identity("seq(float[N])"))
    assert described(session.get_inputs()) == [("x", "seq(tensor(float))", [])]


def test_overridable_initializers(runtime):
    session = runtime.InferenceSession(
        model("(float[2] x, float[2] gain) => (float[2] y) <float[2] gain = {2, 3}> { y = Mul(x, gain) }")
    )
    assert [value.name for value in session.get_inputs()] == ["x"]
    assert described(session.get_overridable_initializers()) == [("gain", "tensor(float)", [2])]
    assert session.run(None, {"x": [1, 1], "gain": np.float32([5, 6])})[0].tolist() == [5, 6]
    assert session.run(None, {"x": [1, 1]})[0].tolist() == [2, 3]


def test_metadata(runtime):
    source = parse("(float x) => (float y) { y = Relu(x) }")
    source.producer_name, source.domain, source.model_version = "tests", "org.example", 7
    source.doc_string, source.graph.doc_string = "a model", "a graph"
    onnx.helper.set_model_props(source, {"character": "一\n二"})
    meta = runtime.InferenceSession(source.SerializeToString()).get_modelmeta()
    assert (meta.producer_name, meta.domain, meta.version) == ("tests", "org.example", 7)
    assert (meta.description, meta.graph_description) == ("a model", "a graph")
    meta.custom_metadata_map.clear()
    assert meta.custom_metadata_map == {"character": "一\n二"}


def test_stats_count_the_load_and_the_runs():
    session = ortlet.InferenceSession(RUNTIME)
    check(session)
    check(session)
    stats = session.stats()
    assert (stats.replayed, stats.skipped, stats.initializers_removed) == (2, 0, 2)  # the bounds of a Clip
    assert (stats.plan_misses, stats.plan_hits) == (1, 1)
    assert stats.prepacked > 0
    assert stats.arena_bytes > 0
    assert all(type(count) is int for count in stats)


@pytest.mark.parametrize("name", ["conv_bn_act", "subgraph_records"])
def test_a_dropped_session_frees_its_weights_at_once(monkeypatch, name):
    files = []

    def open_and_watch(source, **options):
        data = ortlet.format.source.open_model(source, **options)
        files.append(weakref.ref(data))
        return data

    monkeypatch.setattr(ortlet.api.loading, "open_model", open_and_watch)
    case = corpus.CASES[name]
    gc.disable()
    try:
        session = ortlet.InferenceSession(case.file("runtime").path)
        results = session.run(case.output_names, case.inputs)
        assert files[0]() is not None
        del session
        assert files[0]() is None
    finally:
        gc.enable()
    case.check(results)


def test_a_file_may_be_replaced_under_a_session(tmp_path):
    session = ortlet.InferenceSession(shutil.copy(FIXED, tmp_path / "m.ort"))
    (tmp_path / "new").write_bytes(b"something else")
    (tmp_path / "new").replace(tmp_path / "m.ort")
    check(session)


def test_loading_and_running_import_nothing_heavy():
    loaded = python(f"""
        import sys
        before = set(sys.modules)
        import ortlet
        session = ortlet.InferenceSession({str(FIXED)!r})
        x = ortlet.OrtValue.ortvalue_from_shape_and_type({next(iter(CASE.inputs.values())).shape}, 1)
        session.run_with_ort_values(None, {{session.get_inputs()[0].name: x}})[0].tolist()
        print(*set(sys.modules) - before)
    """).split()
    heavy = {"numpy", "onnx", "flatbuffers", "ortlet_full", "logging", "dataclasses", "argparse", "pathlib"}
    assert not heavy.intersection(loaded)


def test_cpu_info():
    info = ortlet.cpu_info()
    assert info["isa"] in info["available"]
    assert info["threads"] >= 1


def test_a_subclass_works(runtime):
    class Named(runtime.InferenceSession):
        def __init__(self, name):
            self.name = name
            super().__init__(RELU)

    assert Named("relu").run(None, {"x": np.float32([[-1, 1]])})[0].tolist() == [[0, 1]]
