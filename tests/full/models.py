"""Small models in ONNX's text syntax, and onnxruntime as the judge of what conversion makes of them."""

import numpy as np
import onnx
import onnxruntime

from ortlet.format.reader import read_model
from ortlet_full import convert_to_bytes


def model(text, opset=18, ir_version=10, **initializers):
    """`text` is a graph from its inputs on, as in "(float[2] x) => (float[2] y) { y = Neg(x) }", and any functions."""
    imports = f'"": {opset}, "com.microsoft": 1, "ai.onnx.ml": 3, "local": 1'
    proto = onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{imports}]> g {text}")
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), k) for k, v in initializers.items())
    return proto


def floats(*shape, dtype=np.float32):
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(dtype)


def onnxruntime_session(source, *, optimize=False, replay=False):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.add_session_config_entry("session.enable_saved_runtime_optimizations", str(int(replay)))
    if not (optimize or replay):
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(source.SerializeToString() if hasattr(source, "graph") else source, options)


def generated_feeds(proto):
    """Free dimensions get sizes that differ with their names."""
    feeds = {}
    for entry in proto.graph.input:
        tensor = entry.type.tensor_type
        shape = [
            d.dim_value if d.HasField("dim_value") else 2 + sum(d.dim_param.encode()) % 3 for d in tensor.shape.dim
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feeds[entry.name] = np.asarray(floats(*shape, dtype=np.float64) * 3).astype(dtype)
    return feeds


def assert_same(actual, expected, tolerance=1e-5):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(
            ours, theirs, rtol=0, atol=tolerance * max(1, np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
        )


def converted(proto, feeds=None, *, tolerance=1e-5, level="basic", **options):
    """The converted graph, once onnxruntime has found that it gives the source's answers."""
    data = convert_to_bytes(proto, level=level, **options)
    feeds = generated_feeds(proto) | (feeds or {})
    assert_same(onnxruntime_session(data).run(None, feeds), onnxruntime_session(proto).run(None, feeds), tolerance)
    return read_model(data).graph


def ops(graph):
    """The operators at any depth, in alphabetical order."""
    return " ".join(sorted(node.op for part in graph.walk() for node in part.nodes))
