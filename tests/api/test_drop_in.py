"""The less common parts of onnxruntime's API. A test that takes `runtime` is run on both."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from tests.api.models import options_with
from tests.api.processes import python
from tests.full.models import model
from tests.ops.harness import Constant, floats, make_model

import ortlet
import ortlet_full
from ortlet.api import shared_settings
from ortlet.base import seeding

X, WEIGHTS = floats(2, 64), floats(64, 32)
PRODUCT = make_model("MatMul", [X, Constant(WEIGHTS)])[0].SerializeToString()
DENSE = np.float32([[0, 1, 0], [2, 0, 3]])


@pytest.fixture
def external(tmp_path):
    """A model whose data is in another folder, and that folder."""
    (tmp_path / "data").mkdir()
    onnx.save(
        onnx.load_from_string(PRODUCT), tmp_path / "data" / "m.onnx", save_as_external_data=True, location="w.bin"
    )
    return (tmp_path / "data" / "m.onnx").rename(tmp_path / "m.onnx"), tmp_path / "data"


def check_product(session):
    np.testing.assert_allclose(session.run(None, {"x0": X})[0], X @ WEIGHTS, atol=1e-4)


def test_the_models_path(runtime, tmp_path):
    (tmp_path / "m.onnx").write_bytes(PRODUCT)
    assert runtime.InferenceSession(tmp_path / "m.onnx")._model_path == str(tmp_path / "m.onnx")
    assert runtime.InferenceSession(PRODUCT)._model_path is None


def test_the_graphs_name(runtime):
    assert runtime.InferenceSession(PRODUCT).get_modelmeta().graph_name == "test"
    converted = runtime.InferenceSession(ortlet_full.convert_to_bytes(PRODUCT))
    assert converted.get_modelmeta().custom_metadata_map == {}
    check_product(converted)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_external_data_in_a_named_folder(runtime, external, as_bytes):
    (path, folder), options = external, runtime.SessionOptions()
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
    check_product(runtime.InferenceSession(path.read_bytes() if as_bytes else path, options))


def test_external_data_must_stay_inside_the_named_folder(external):
    path, folder = external
    proto = onnx.load(path, load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = "../m.onnx"
    options = options_with({"session.model_external_initializers_file_folder_path": str(folder)})
    with pytest.raises(ortlet.InvalidGraph, match="outside the model's folder"):
        ortlet.InferenceSession(proto.SerializeToString(), options)


def test_external_data_in_memory(runtime, errors, external):
    def open_with(name, length):
        options = runtime.SessionOptions()
        options.add_external_initializers_from_files_in_memory([name], [data], [length])
        return runtime.InferenceSession(external[0].read_bytes(), options)

    data = np.fromfile(external[1] / "w.bin", np.uint8)
    check_product(open_with("w.bin", len(data)))
    with pytest.raises(errors.Fail, match=r"w\.bin"):
        open_with("other.bin", len(data))
    with pytest.raises((errors.Fail, errors.InvalidGraph), match=r"too few|out of bounds"):
        open_with("w.bin", len(data) - 1)


def test_an_unknown_operator_is_a_failure(runtime, errors):
    with pytest.raises(errors.Fail, match="Frobnicate"):
        runtime.InferenceSession(model("(float[1] x) => (float[1] y) { y = local.Frobnicate(x) }").SerializeToString())


def test_a_seed_repeats_the_numbers(runtime, monkeypatch):
    def draw(seed):
        runtime.set_seed(seed)
        return np.stack(runtime.InferenceSession(source).run(None, {}))

    monkeypatch.setattr(seeding, "_seeds", None)
    text = "() => (float[9] a, float[9] b) { a = RandomUniform<shape=[9]>() b = RandomUniform<shape=[9]>() }"
    source = model(text).SerializeToString()
    first, again, other = draw(1), draw(1), draw(20)
    assert (first == again).all() and (first != other).all() and (first[0] != first[1]).all()


def test_a_bare_capsule(runtime):
    np.testing.assert_array_equal(runtime.OrtValue.from_dlpack(X.__dlpack__()).numpy(), X)


def sparse_forms(runtime):
    device, values = runtime.OrtDevice.make("cpu", 0), np.float32([1, 2, 3])
    for indices in [1, 3, 5], [[0, 1], [1, 0], [1, 2]], [0, 1, 1, 0, 1, 2]:
        yield runtime.SparseTensor.sparse_coo_from_numpy([2, 3], values, np.int64(indices), device)
    yield runtime.SparseTensor.sparse_csr_from_numpy([2, 3], values, np.int64([1, 0, 2]), np.int64([0, 1, 3]), device)


def test_a_sparse_tensor_describes_itself(runtime):
    flat, _, _, rows = sparse_forms(runtime)
    assert (flat.format(), rows.format()) == tuple(map(runtime.OrtSparseFormat, (1, 2)))
    assert (flat.values().tolist(), flat.dense_shape(), flat.device_name()) == ([1, 2, 3], [2, 3], "cpu")
    assert flat.as_coo_view().indices().tolist() == [1, 3, 5]
    assert (rows.as_csrc_view().inner().tolist(), rows.as_csrc_view().outer().tolist()) == ([1, 0, 2], [0, 1, 3])
    value = runtime.OrtValue.ort_value_from_sparse_tensor(flat)
    assert (value.is_sparse_tensor(), value.is_tensor(), value.shape()) == (True, False, [2, 3])
    assert value.data_type() == value.as_sparse_tensor().data_type() == "sparse_tensor(float)"
    with pytest.raises(RuntimeError, match=r"CSR|compressed rows"):
        flat.as_csrc_view()


def test_a_sparse_input():
    source = model("(float[3, 4] b) => (float[2, 4] y) { y = MatMul(a, b) }")
    source.graph.input.append(helper.make_sparse_tensor_value_info("a", TensorProto.FLOAT, [2, 3]))
    session, b = ortlet.InferenceSession(source.SerializeToString()), floats(3, 4)
    for a in sparse_forms(ortlet):
        (y,) = session.run(None, {"a": ortlet.OrtValue.ort_value_from_sparse_tensor(a), "b": b})
        np.testing.assert_allclose(y, DENSE @ b, atol=1e-5)


def test_sparse_indices_that_do_not_fit():
    make, values = ortlet.SparseTensor, np.float32([1, 2])
    with pytest.raises(ortlet.InvalidArgument, match="cannot place"):
        make.sparse_coo_from_numpy([2, 3], values, np.int64([1]), None)
    with pytest.raises(ortlet.InvalidArgument, match="cannot place"):
        make.sparse_csr_from_numpy([2, 3], values, np.int64([0, 1]), np.int64([0, 3, 2]), None)
    with pytest.raises(ortlet.InvalidArgument, match="index 6 is outside"):
        ortlet.OrtValue.ort_value_from_sparse_tensor(make.sparse_coo_from_numpy([2, 3], values, np.int64([1, 6]), None))


def test_the_device_and_its_memory(runtime):
    device = runtime.OrtDevice.make("cpu", 0)
    assert (device.device_id(), device.device_type(), device.device_vendor_id(), device.device_mem_type()) == (0,) * 4
    session = runtime.InferenceSession(PRODUCT)
    for (info,) in session.get_input_memory_infos(), session.get_output_memory_infos():
        assert (info.name, info.device_id, info.mem_type) == ("Cpu", 0, runtime.OrtMemType.DEFAULT)
    arena = runtime.OrtArenaCfg(1, 0, 3, 4)
    assert (arena.max_mem, arena.initial_chunk_size_bytes, arena.max_power_of_two_extend_bytes) == (1, 3, -1)
    with pytest.raises(RuntimeError, match="colour"):
        runtime.OrtArenaCfg({"colour": 1})


def test_a_shared_allocator_limits_the_sessions_that_ask_for_it(monkeypatch):
    monkeypatch.setattr(shared_settings, "memory_limit", 0)
    info = ortlet.OrtMemoryInfo("Cpu", ortlet.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ortlet.OrtMemType.DEFAULT)
    ortlet.create_and_register_allocator_v2("CPUExecutionProvider", info, {}, ortlet.OrtArenaCfg({"max_mem": 20_000}))
    large = {"x0": floats(1000, 64)}
    assert ortlet.InferenceSession(PRODUCT).run(None, large)[0].shape == (1000, 32)
    with pytest.raises(ortlet.Fail, match="the limit is 20,000"):
        ortlet.InferenceSession(PRODUCT, options_with({"session.use_env_allocators": "1"})).run(None, large)


def test_the_global_threads_are_for_the_sessions_that_ask_for_them(monkeypatch):
    monkeypatch.setattr(shared_settings, "threads", 0)
    ortlet.set_global_thread_pool_sizes(37, 1)
    own, shared = (ortlet.InferenceSession(PRODUCT, options_with(use_per_session_threads=on)) for on in (True, False))
    assert (own._executor._threads, shared._executor._threads) == (ortlet.cpu_info()["threads"], 37)


def test_the_version_and_the_build():
    assert ortlet.get_version_string() == ortlet.__version__
    assert ortlet.__version__ in ortlet.get_build_info() and ortlet.cpu_info()["isa"] in ortlet.get_build_info()


@pytest.mark.parametrize("preamble", ["", "import ortlet; ortlet.compat.install()"])
def test_the_backend(preamble):
    printed = python(f"""
        {preamble}
        import numpy, onnxruntime, onnxruntime.backend as backend
        from onnxruntime.backend.backend import OnnxRuntimeBackend
        source, x = {model("(float[2] x) => (float[2] y) { y = Neg(x) }").SerializeToString()!r}, numpy.float32([1, 2])
        print(backend.supports_device("CPU"), OnnxRuntimeBackend.supports_device("TPU"))
        print(backend.run(source, x)[0], backend.prepare(onnxruntime.InferenceSession(source), "CPU").run([x])[0])
    """)
    assert printed.split("\n")[:2] == ["True False", "[-1. -2.] [-1. -2.]"]
