"""Traces, dumps and logs."""

import json
import logging
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from tests import corpus
from tests.api.models import DENSE, RELU, dense, model, options_with, parse
from tests.api.processes import python

import ortlet
from ortlet.observe import profiler

X = np.float32([[1, 2], [-3, 0.5]])


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def profiled(runtime, source=RELU, prefix="trace"):
    options = runtime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, prefix
    return runtime.InferenceSession(source, options)


def trace(runtime):
    session = profiled(runtime)
    session.run(None, {"x": X})
    name = session.end_profiling()
    assert re.fullmatch(r"trace_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_\d{3}\.json", name)
    session.run(None, {"x": X})
    assert session.end_profiling() == ""
    assert session.get_profiling_start_time_ns() > 1e18
    return {event["name"]: event for event in json.loads(Path(name).read_text())}


def test_the_trace_is_like_onnxruntimes():
    ours, theirs = trace(ortlet), trace(onnxruntime)
    assert list(ours) == [name for name in theirs if name != "SequentialExecutor::Execute"]
    for name, event in ours.items():
        assert list(event) == list(theirs[name])
        assert all(event[key] == theirs[name][key] for key in ("cat", "pid", "tid", "ph"))
    node, run = ours["Relu_0_kernel_time"], ours["model_run"]
    for key in ("op_name", "provider", "node_index", "input_type_shape", "output_type_shape"):
        assert node["args"][key] == theirs["Relu_0_kernel_time"]["args"][key]
    assert run["ts"] <= node["ts"] <= node["ts"] + node["dur"] <= run["ts"] + run["dur"]


def test_a_dropped_session_writes_its_trace(runtime):
    assert runtime.InferenceSession(RELU).end_profiling() == ""
    profiled(runtime)
    (path,) = Path().iterdir()
    assert len(json.loads(path.read_text())) == 2


def test_traces_do_not_overwrite_each_other(monkeypatch):
    monkeypatch.setattr(profiler.time, "time_ns", lambda: 0)
    assert profiled(ortlet).end_profiling() != profiled(ortlet).end_profiling()


def test_a_trace_that_cannot_be_written_is_kept():
    session = profiled(ortlet, prefix="absent/trace")
    with pytest.raises(ortlet.Fail, match="absent/trace"):
        session.end_profiling()
    Path("absent").mkdir()
    assert len(json.loads(Path(session.end_profiling()).read_text())) == 2


def test_a_trace_is_bounded(monkeypatch, caplog):
    monkeypatch.setattr(profiler, "MAX_EVENTS", 6)
    session = profiled(ortlet)
    for _ in range(10):
        session.run(None, {"x": X})
    assert len(json.loads(Path(session.end_profiling()).read_text())) == 6
    assert len(caplog.records) == 1


@pytest.mark.parametrize("name", ["conv_bn_act", "subgraph_records", "qdq_conv", "tree_ensemble"])
@pytest.mark.parametrize("dumped", ["", "*"])
def test_watching_changes_no_result(name, dumped):
    case = corpus.CASES[name]
    options = options_with({"debug.dump_nodes": dumped}, enable_profiling=True)
    session = ortlet.InferenceSession(case.onnx_path, options)
    case.check(session.run(case.output_names, case.inputs))
    assert any(event["cat"] == "Node" for event in json.loads(Path(session.end_profiling()).read_text()))


def dumping(source, patterns):
    level = ortlet.GraphOptimizationLevel.ORT_DISABLE_ALL
    entries = {"debug.dump_nodes": patterns, "debug.dump_folder": "out"}
    return ortlet.InferenceSession(source, options_with(entries, graph_optimization_level=level))


def dumps():
    return {path.name: dict(np.load(path)) for path in sorted(Path("out").iterdir())}


def test_dumping_by_operator_and_by_output():
    session = dumping(DENSE, "MatMul, act*")
    np.testing.assert_allclose(session.run(None, {"x": X})[0], dense(X))
    files = dumps()
    assert list(files)[::3] == ["000001_MatMul.inputs.npz", "000004_Relu.outputs.npz"]
    assert {key: array.tolist() for key, array in files["000001_MatMul.inputs.npz"].items()} == {
        "0_x": X.tolist(),
        "1_w": [[1, 2], [3, -4]],
    }
    np.testing.assert_allclose(files["000004_Relu.outputs.npz"]["0_active"], dense(X) ** 2, rtol=1e-6)
    session.run(None, {"x": X})
    dumping(DENSE, "Sqrt").run(None, {"x": X})
    assert len(dumps()) == 10


def test_dumped_names_stay_in_the_folder():
    source = parse("(float[2, 2] x) => (float[2, 2] y) { y = Relu(x) }")
    source.graph.node[0].name = "../a\n/" + "b" * 300
    dumping(source.SerializeToString(), "Relu").run(None, {"x": X})
    assert next(iter(dumps())) == f"000001____a__{'b' * 94}.inputs.npz"


def test_dumped_random_values_are_those_that_are_used():
    (y,) = dumping(model("() => (float[5] y) { y = RandomUniform<shape = [5]>() }"), "y").run(None, {})
    assert dumps()["000002_RandomUniform.outputs.npz"]["0_y"].tolist() == y.tolist()


def test_a_node_that_fails_has_its_inputs_dumped():
    session = dumping(model("(float[N] a, float[M] b) => (float[N] y) { y = Add(a, b) }"), "Add")
    with pytest.raises(ortlet.InvalidArgument, match=r"^the Add node that makes 'y'"):
        session.run(None, {"a": [1, 2], "b": [1, 2, 3]})
    assert list(dumps()) == ["000001_Add.inputs.npz"]


def test_a_pattern_must_match():
    with pytest.raises(ortlet.InvalidArgument, match="'Conv'"):
        dumping(DENSE, "Relu,Conv")


@pytest.mark.parametrize(("severity", "levels"), [(-1, []), (1, [logging.INFO]), (0, [logging.INFO, logging.DEBUG])])
def test_log_severities(caplog, severity, levels):
    ortlet.InferenceSession(RELU, options_with(log_severity_level=severity, logid="a\nb")).run(None, {"x": X})
    assert [record.levelno for record in caplog.records] == levels
    assert all(record.name == "ortlet" and record.message.startswith("[a\\nb] ") for record in caplog.records)


def test_a_run_has_its_own_id_and_severity(caplog):
    options = ortlet.RunOptions()
    options.logid, options.log_severity_level = "run", 0
    ortlet.InferenceSession(RELU, options_with(logid="session")).run(None, {"x": X}, options)
    assert [record.logid for record in caplog.records] == ["session:run"]


def test_the_default_severity(runtime):
    with pytest.raises(RuntimeError, match="severity"):
        runtime.set_default_logger_severity(7)


def test_the_log_is_seen_without_setting_up_logging():
    printed = python(f"""
        import sys, ortlet
        sys.stderr = sys.stdout
        ortlet.set_default_logger_severity(1)
        ortlet.InferenceSession({str(corpus.CASES["conv_bn_act"].file("runtime").path)!r})
    """)
    assert re.fullmatch(
        r"\[session-1\] loaded \d+ nodes in .* ms; 2 saved optimizations replayed, 0 skipped\n", printed
    )
