"""Every option works, is documented as meaningless, or says that it is not built."""

import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from tests import corpus
from tests.api.models import RELU, options_with, parse

import ortlet

CASE = corpus.CASES["conv_bn_act"]
RUNTIME = CASE.file("runtime").path
CPU, XNNPACK = "CPUExecutionProvider", "XnnpackExecutionProvider"


def fused_nodes(session):
    return sum(node.op == "FusedConv" for node in session._loaded.model.graph.nodes)


def attributes(options):
    values = {name: getattr(options, name) for name in dir(options) if not name.startswith("_")}
    return {name: getattr(value, "name", value) for name, value in values.items() if not callable(value)}


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_the_attributes_and_defaults_are_onnxruntimes(name):
    assert attributes(getattr(ortlet, name)()) == attributes(getattr(onnxruntime, name)())


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_the_enumerations_are_onnxruntimes(name):
    theirs = {key: int(member) for key, member in getattr(onnxruntime, name).__members__.items()}
    assert dict(getattr(ortlet, name).__members__) == theirs


def test_a_misspelt_option_is_an_error(runtime):
    with pytest.raises(AttributeError, match="no attribute 'intra_op_threads'"):
        runtime.SessionOptions().intra_op_threads = 1


def test_configuration_entries(runtime):
    options, run_options = runtime.SessionOptions(), runtime.RunOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert run_options.get_run_config_entry("memory.enable_memory_arena_shrinkage") == "cpu:0"
    with pytest.raises(RuntimeError, match="absent"):
        options.get_session_config_entry("absent")
    with pytest.raises(RuntimeError, match="absent"):
        run_options.get_run_config_entry("absent")
    with pytest.raises(TypeError, match=r"its value are strings|incompatible function arguments"):
        options.add_session_config_entry("session.intra_op.allow_spinning", 0)


def test_a_session_keeps_its_own_copy(runtime):
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(RELU, options)
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert session.get_session_options().intra_op_num_threads == 1
    with pytest.raises(RuntimeError, match=r"(has no|does not have) configuration .*allow_spinning"):
        session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning")


@pytest.mark.parametrize("source", [RUNTIME, CASE.onnx_path], ids=lambda path: path.name)
@pytest.mark.parametrize(
    ("options", "keywords", "fused"),
    [
        (options_with(), {}, 2),
        (options_with(graph_optimization_level=ortlet.GraphOptimizationLevel.ORT_ENABLE_EXTENDED), {}, 2),
        (options_with(graph_optimization_level=ortlet.GraphOptimizationLevel.ORT_ENABLE_BASIC), {}, 0),
        (options_with(graph_optimization_level=ortlet.GraphOptimizationLevel.ORT_DISABLE_ALL), {}, 0),
        (options_with({"optimization.disable_specified_optimizers": "CastElimination;ConvActivationFusion"}), {}, 0),
        (options_with({"optimization.disable_specified_optimizers": "CastElimination"}), {}, 2),
        (options_with(), {"disabled_optimizers": ["ConvActivationFusion"]}, 0),
    ],
)
def test_choosing_optimizations(source, options, keywords, fused):
    session = ortlet.InferenceSession(source, options, **keywords)
    assert fused_nodes(session) == fused
    CASE.check(session.run(CASE.output_names, CASE.inputs))


@pytest.mark.parametrize(("switch", "replayed", "skipped"), [("0", 0, 2), ("1", 2, 0)])
def test_replay_can_be_turned_off(switch, replayed, skipped):
    session = ortlet.InferenceSession(RUNTIME, options_with({"session.enable_saved_runtime_optimizations": switch}))
    assert (fused_nodes(session), session.stats().replayed, session.stats().skipped) == (replayed, replayed, skipped)


@pytest.mark.parametrize(("switch", "disabled"), [("0", set()), ("1", {"QDQSelectorActionTransformer"})])
def test_quantized_fusions_can_be_turned_off(switch, disabled):
    path = corpus.CASES["qdq_conv"].file("runtime").path
    session = ortlet.InferenceSession(path, options_with({"session.disable_quant_qdq": switch}))
    assert session.stats() == ortlet.InferenceSession(path, disabled_optimizers=disabled).stats()
    assert switch == "0" or not any(node.op.startswith("QLinear") for node in session._loaded.model.graph.nodes)


def test_a_switch_takes_only_0_or_1():
    with pytest.raises(ortlet.InvalidArgument, match="must be '0' or '1', not 'false'"):
        options_with({"session.enable_saved_runtime_optimizations": "false"})


def test_an_unmapped_file_may_be_rewritten(tmp_path):
    path = shutil.copy(RUNTIME, tmp_path / "m.ort")
    session = ortlet.InferenceSession(path, options_with({"session.use_memory_mapped_ort_model": "0"}))
    path.write_bytes(bytes(RUNTIME.stat().st_size))
    CASE.check(session.run(CASE.output_names, CASE.inputs))


@pytest.mark.parametrize(("mode", "records"), [("", 0), ("save", 2)])
def test_saving_the_optimized_model(runtime, tmp_path, mode, records):
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "m.ort")
    options.add_session_config_entry("optimization.minimal_build_optimizations", mode)
    runtime.InferenceSession(CASE.onnx_path, options)
    saved = ortlet.InferenceSession(tmp_path / "m.ort")
    assert (saved.stats().replayed, fused_nodes(saved)) == (records, 2)


@pytest.mark.parametrize(("source", "name"), [(CASE.onnx_path, "m.onnx"), (RUNTIME, "m.ort")])
def test_only_onnx_is_saved_and_only_as_ort(tmp_path, source, name):
    with pytest.raises(ortlet.NotImplemented, match="ORT format"):
        ortlet.InferenceSession(source, options_with(optimized_model_filepath=tmp_path / name))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("by", ["name", "denotation"])
def test_free_dimension_overrides(runtime, errors, by):
    source = parse("(float[N, M] x) => (float[N, M] y) { y = Relu(x) }")
    source.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = runtime.SessionOptions()
    getattr(options, f"add_free_dimension_override_by_{by}")("N" if by == "name" else "data_batch", 3)
    session = runtime.InferenceSession(source.SerializeToString(), options)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [3, "M"]
    assert session.run(None, {"x": np.ones((3, 5), "f4")})[0].shape == (3, 5)
    with pytest.raises(errors.InvalidArgument, match=r"but the model needs \[3, \?\]|invalid dimensions"):
        session.run(None, {"x": np.ones((2, 5), "f4")})


def test_an_override_cannot_change_a_fixed_dimension(runtime, errors):
    source = parse("(float[2] x) => (float[2] y) { y = Relu(x) }")
    source.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_denotation("DATA_BATCH", 3)
    with pytest.raises((errors.InvalidArgument, errors.Fail), match=r"DATA_BATCH cannot be 3|Invalid free dimension"):
        runtime.InferenceSession(source.SerializeToString(), options)


def test_what_is_not_built_says_so():
    with pytest.warns(UserWarning, match="'session.unheard_of' has no effect"):
        options_with({"session.unheard_of": "1"})
    with pytest.warns(UserWarning, match="'provider' has no effect"):
        ortlet.InferenceSession(RELU, provider=CPU)
    with pytest.raises(ortlet.NotImplemented, match="custom operators"):
        ortlet.SessionOptions().register_custom_ops_library("ops.so")


def test_what_applications_always_set_is_quiet(runtime):
    with warnings.catch_warnings(action="error"):
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.execution_mode = runtime.ExecutionMode.ORT_SEQUENTIAL
        providers = [(CPU, {"arena_extend_strategy": "kSameAsRequested"})]
        session = runtime.InferenceSession(RELU, sess_options=options, providers=providers)
    assert session.get_provider_options() == {CPU: {}}
    assert runtime.get_device() == "CPU"
    assert runtime.get_available_providers()[-1] == CPU


def test_an_unavailable_provider_warns_and_falls_back(runtime):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider") as caught:
        session = runtime.InferenceSession(RELU, providers=["CUDAExecutionProvider"])
    assert session.get_providers() == [CPU]
    assert runtime is not ortlet or caught[0].filename == __file__


@pytest.mark.parametrize(("providers", "options"), [([1], None), ([CPU], [{}, {}]), ([(CPU, {})], [{}, {}])])
def test_malformed_providers(providers, options):
    with pytest.raises(ValueError, match="provider"):
        ortlet.InferenceSession(RELU, None, providers, options)


def test_thread_counts_reach_the_runtime(monkeypatch):
    counts, executor = [], ortlet.api.session.Executor
    monkeypatch.setattr(ortlet.api.session, "Executor", lambda *given: counts.append(given[1]) or executor(*given))
    ortlet.InferenceSession(RELU, options_with(intra_op_num_threads=-1))
    session = ortlet.InferenceSession(RELU, options_with(intra_op_num_threads=1))
    session.set_providers([XNNPACK], [{"intra_op_num_threads": 3}])
    assert counts == [0, 1, 3]
    assert session.get_provider_options() == {XNNPACK: {"intra_op_num_threads": "3"}, CPU: {}}
    assert session.run(None, {"x": [[-1, 1]]})[0].tolist() == [[0, 1]]


@pytest.mark.parametrize("name", ["execution_mode", "graph_optimization_level"])
def test_an_enumeration_is_not_given_as_text(runtime, name):
    with pytest.raises(TypeError, match=r"must be one of ortlet\.|incompatible function arguments"):
        options = runtime.SessionOptions()
        setattr(options, name, "parallel")
        runtime.InferenceSession(RELU, options)


@pytest.fixture
def without_its_data(tmp_path):
    source = parse("(float[2] x) => (float[2] y) <float k = {2}> { a = Add(x, w) y = Mul(a, k) }")
    source.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([0, 0]), "w"))
    onnx.save(source, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    (tmp_path / "w.bin").unlink()
    return tmp_path / "m.onnx"


def with_external(runtime, name, array):
    options, value = runtime.SessionOptions(), runtime.OrtValue.ortvalue_from_numpy(array)
    options.add_external_initializers([name], [value])
    return options, value  # onnxruntime does not keep the value alive


@pytest.mark.parametrize("opened", [str, Path.read_bytes])
def test_external_initializers(runtime, without_its_data, opened):
    options, _value = with_external(runtime, "w", np.float32([1, 2]))
    session = runtime.InferenceSession(opened(without_its_data), options)
    if runtime is ortlet:
        session = pickle.loads(pickle.dumps(session))
    assert session.run(None, {"x": np.float32([1, 1])})[0].tolist() == [4, 6]


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [("w", np.float32([1]), "of shape"), ("w", np.int32([1, 2]), "of shape"), ("k", np.float32(1), "external data")],
)
def test_an_external_initializer_must_match(without_its_data, name, array, message):
    with pytest.raises(ortlet.InvalidArgument, match=message):
        ortlet.InferenceSession(without_its_data, with_external(ortlet, name, array)[0])


def test_the_ort_format_has_no_external_initializers():
    with pytest.raises(ortlet.InvalidArgument, match="no external data"):
        ortlet.InferenceSession(corpus.CASES["gemm"].file("fixed").path, with_external(ortlet, "w", np.float32(1))[0])
