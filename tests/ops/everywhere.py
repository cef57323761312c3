"""For operators outside today's standard, whose schemas ortlet has to know by itself."""

import tempfile
from pathlib import Path

import onnxruntime
from tests.ops.harness import assert_same, check_model, make_model, on_onnxruntime, run

import ortlet
from ortlet_full import convert_to_bytes

MICROSOFT = "com.microsoft"


def check(op, inputs, *, tolerance=1e-5, domain=MICROSOFT, last_type=None, **options):
    """As the harness does; then our file of it must run in both runtimes, and onnxruntime's file of it in ours."""
    model, feeds = make_model(op, inputs, domain=domain, **options)
    if last_type:  # which onnxruntime cannot infer
        model.graph.output[-1].type.tensor_type.elem_type = last_type
    expected = on_onnxruntime(model, feeds)
    loaded = check_model(model, feeds, oracle=lambda *_: expected, rtol=tolerance, atol=tolerance)
    ours = convert_to_bytes(model)
    for session in (ortlet.InferenceSession(ours), _session(ours), ortlet.InferenceSession(_their_file(model))):
        assert_same(session.run(None, feeds), expected, tolerance, tolerance)
    return loaded


def run_microsoft(op, inputs, **options):
    return run(op, inputs, domain=MICROSOFT, **options)


def _session(data, saved_to=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level, options.optimized_model_filepath = 1, 4, saved_to
    return onnxruntime.InferenceSession(data, options)


def _their_file(model):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.ort")
        _session(model.SerializeToString(), str(path))
        return path.read_bytes()
