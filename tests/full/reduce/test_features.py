"""The bundled Python of a reduced build, with and without its optional features, over this checkout's extension."""

import os
import re
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from tests import corpus
from tests.api.models import parse
from tests.distributions import ROOT
from tests.full.reduce.project import MANIFEST
from tests.full.reduce.test_python_sources import CHECKER
from tests.generate import networks
from tests.ops.harness import Constant, floats, make_model
from tests.runtime import test_caches

from ortlet import _core
from ortlet_full import convert_to_bytes
from ortlet_full.cli.config import read_needs
from ortlet_full.reduce.catalog import ReductionError
from ortlet_full.reduce.tree import PACKAGE, reduce_sources

MODEL = corpus.CASES["gemm"].file("fixed").path
SESSION = f"import ortlet; model, options = {str(MODEL)!r}, ortlet.SessionOptions()\n"
EVERYTHING = ",".join(MANIFEST.features)
INSTALLED = [ROOT / "full", *filter(None, sys.path)]  # an editable ortlet-full is not on the path without `site`
USES = {
    "run": ["-m", "ortlet", "run", MODEL],
    "bench": ["-m", "ortlet", "bench", MODEL, "-n", "1"],
    "inspect": ["-m", "ortlet", "inspect", MODEL],
    "test": ["-m", "ortlet", "test", MODEL.parent],
    "chat": ["-m", "ortlet", "chat", "--help"],
    "generate": "from ortlet.generate import Sampler; Sampler()",
    "devices": "ortlet.OrtMemType.CPU",
    "dumps": "options.add_session_config_entry('debug.dump_nodes', '*'); ortlet.InferenceSession(model, options)",
    "initializers": """
        options.add_session_config_entry("session.model_is_unoptimized", "1")
        options.add_initializer("absent", ortlet.OrtValue.ortvalue_from_shape_and_type([1], 1))
        ortlet.InferenceSession(model, options)
    """,
    "media": ["-m", "ortlet", "run", MODEL, "-i", "inputs.json"],
    "io-binding": "ortlet.InferenceSession(model).io_binding().clear_binding_inputs()",
    "profiling": "options.enable_profiling = True; ortlet.InferenceSession(model, options).end_profiling()",
    "providers": """
        class Idle(ortlet.ExecutionProvider):
            def claims(self, node):
                return False
        ortlet.register_execution_provider("Idle", Idle)
        ortlet.InferenceSession(model, providers=["Idle"])
    """,
    "sparse": "ortlet.OrtSparseFormat(1)",
}


@pytest.fixture
def reduced(made_once, tmp_path):
    """`reduced(without, use)` runs some Python, or Python with some arguments, where only that build is seen."""

    def run(without, use, beside=()):
        def make(folder):
            reduce_sources(ROOT, folder / "tree", [], without=without)
            shutil.copy(_core.__file__, folder / "tree" / PACKAGE)

        folder = made_once(f"without-{without}", make) / "tree" / PACKAGE.parent
        arguments = ["-c", SESSION + textwrap.dedent(use)] if isinstance(use, str) else use
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [folder, *beside]))}
        command = [sys.executable, "-S", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


def test_every_feature_is_tried():
    silent = {"caches", "changing-shapes", "computed-constants", "special-convolutions"}  # which only make it faster
    assert {*USES, *silent} == {name for name, feature in MANIFEST.features.items() if feature.modules}


@pytest.mark.parametrize("feature", USES)
def test_a_feature_works_unless_it_is_left_out_and_then_says_so(reduced, feature, tmp_path):
    (tmp_path / "inputs.json").write_text("{}")
    done = reduced("", USES[feature])
    assert done.returncode == 0, done.stderr
    done = reduced(feature if feature == "media" else EVERYTHING, USES[feature])  # which needs a command
    assert done.returncode == 1 and f"reduced build, made without {feature!r}" in done.stderr
    assert "ORTLET_WITHOUT" in done.stderr and ("Traceback" in done.stderr) == isinstance(USES[feature], str)


@pytest.mark.parametrize(("comment", "is_kept"), [("", False), ("# ortlet features: Generate", True)])
def test_a_wheel_for_some_models_generates_only_on_request(tmp_path, comment, is_kept):
    (tmp_path / "my.config").write_text(f"ai.onnx;14;Relu\n{comment}")
    reduce_sources(ROOT, tmp_path / "tree", [tmp_path / "my.config"])
    python = (tmp_path / "tree" / PACKAGE / "__init__.py").read_text()
    names = ["ortlet.generate.generator", "ortlet.lowering.tokens", "ortlet.cli.chat"]
    assert [name in python for name in names] == [is_kept] * 3
    assert "ortlet.cli.media.pictures" not in python
    assert "ortlet.ops.search" not in python and "def add_coroutine" not in python


@pytest.mark.parametrize(
    ("w", "attributes", "is_special"),
    [
        ((16, 1, 3, 3), {"group": 16, "dilations": [2, 2]}, False),
        ((16, 16, 3, 3), {}, False),
        ((16, 3, 5, 5), {}, False),
        ((16, 16, 5, 5), {}, True),
        ((16, 16, 3, 3), {"dilations": [1, 2]}, True),
        ((16, 1, 3, 3, 3), {"group": 16}, True),
        ((32, 1, 3, 3), {"group": 16}, True),
        ((3, 1, 3, 3), {"group": 3}, True),
        ((16, 4, 3, 3), {"group": 4}, True),
        ((32, 4, 3, 3), {"group": 4}, False),
        ((64, 32, 3, 3), {"group": 2}, True),
    ],
)
def test_only_special_convolutions_ask_for_their_ways(tmp_path, w, attributes, is_special):
    x = floats(1, w[1] * attributes.get("group", 1), *[6] * len(w[2:]))
    model, _ = make_model("Conv", [x, Constant(floats(*w))], **attributes)
    (tmp_path / "conv.onnx").write_bytes(model.SerializeToString())
    assert read_needs([tmp_path / "conv.onnx"]).required.features == {"changing-shapes"} | (
        {"special-convolutions"} if is_special else set()
    )


@pytest.mark.parametrize(("w", "is_special"), [((16, 1, 3, 3), False), ((16, 1, 3, 3, 3), True), ((16, 16, 5), False)])
def test_only_thin_groups_of_bytes_ask_for_special_ways(tmp_path, w, is_special):
    x = np.zeros((1, 16, *[6] * len(w[2:])), np.uint8)
    model, _ = make_model("ConvInteger", [x, Constant(np.ones(w, np.int8))], group=16 // w[1])
    (tmp_path / "conv.onnx").write_bytes(model.SerializeToString())
    assert ("special-convolutions" in read_needs([tmp_path / "conv.onnx"]).required.features) == is_special


@pytest.mark.parametrize(
    ("x", "y", "changes"),
    [
        ("[2,3]", "[2,3]", False),
        ("[n,3]", "[n,3]", False),
        ("[n,m]", "[n,m]", True),
        ("[n]", "[n]", True),
        ("[2,3]", "[2,?]", True),
    ],
)
def test_only_models_whose_shapes_may_change_ask_for_recipes(tmp_path, x, y, changes):
    node = "NonZero" if "?" in y else "Neg"
    (tmp_path / "m.onnx").write_bytes(parse(f"(int64{x} x) => (int64{y} y) {{ y = {node}(x) }}").SerializeToString())
    assert read_needs([tmp_path / "m.onnx"]).required.features == ({"changing-shapes"} if changes else set())


def test_a_special_convolution_runs_without_its_ways(reduced, tmp_path):
    model, _ = make_model("Conv", [floats(1, 1, 4), Constant(np.float32([[[1, 2]]]))])
    (tmp_path / "filter.ort").write_bytes(convert_to_bytes(model))
    use = """
        import numpy
        print(ortlet.InferenceSession("filter.ort").run(None, {"x0": numpy.float32([[[1, 2, 3]]])})[0].tolist())
    """
    done = reduced(EVERYTHING, use, INSTALLED)
    assert done.stdout == "[[[5.0, 8.0]]]\n", done.stderr


def test_a_decoder_asks_for_the_generator(tmp_path):
    (tmp_path / "decoder.onnx").write_bytes(networks.plain())
    config = read_needs([tmp_path / "decoder.onnx"]).required.to_config(with_types=False)
    assert re.search(r"# ortlet features: .*\bgenerate\b", config)
    assert not read_needs([MODEL]).required.features
    with pytest.raises(ReductionError, match="did you mean 'generate'"):
        MANIFEST.unrequested(["generat"])


def test_the_other_commands_stay(reduced):
    assert reduced("run,profiling", USES["bench"]).returncode == 0
    assert "without 'profiling'" in reduced("run,profiling", [*USES["bench"], "--profile"]).stderr
    assert "+reduced." in reduced(EVERYTHING, ["-m", "ortlet", "--version"]).stdout


@pytest.mark.parametrize("without", ["", EVERYTHING], ids=["whole", "least"])
def test_every_module_imports_and_has_the_names_that_it_uses(reduced, without):
    script = f"""{CHECKER}
    for name in ortlet._bundle._modules:
        importlib.import_module(name)
    for name, (code, _) in ortlet._bundle._modules.items():
        check_names(name, sys.modules[name], code)
    """
    done = reduced(without, script, INSTALLED)
    assert (done.stdout, done.stderr) == ("", "")


def test_modules_still_load_on_first_use_and_pickle_under_their_own_names(reduced):
    script = """
        import pickle, sys
        assert "ortlet.ops" not in sys.modules and "ortlet.cli" not in sys.modules
        copy = pickle.loads(pickle.dumps(ortlet.InferenceSession(model)))
        print(type(copy).__module__, type(copy).__qualname__, "ortlet.ops.linear.matmul" in sys.modules)
    """
    assert reduced(EVERYTHING, script).stdout == "ortlet.api.session InferenceSession True\n"


def test_ortlet_full_beside_it_is_refused_with_the_reason(reduced):
    assert reduced("", ["-m", "ortlet", "--help"], INSTALLED).returncode == 0
    onnx = corpus.CASES["gemm"].onnx_path
    for use in ["-m", "ortlet", "convert", onnx], f"ortlet.InferenceSession({str(onnx)!r})":
        assert "is a reduced build, and ortlet-full needs the whole" in reduced("", use, INSTALLED).stderr


def test_a_misspelt_feature_gets_a_suggestion_and_the_list(tmp_path):
    with pytest.raises(ReductionError, match=r"did you mean 'profiling'\? \(there are cli, "):
        reduce_sources(ROOT, tmp_path, [], without="CLI, profilng")


def test_a_decoder_in_plain_onnx_asks_for_caches_and_runs_without_them(reduced, tmp_path):
    (tmp_path / "decoder.ort").write_bytes(convert_to_bytes(test_caches.decoder(test_caches.plain)))
    assert "caches" in read_needs([tmp_path / "decoder.ort"]).required.features
    use = """
        import numpy
        session = ortlet.InferenceSession("decoder.ort")
        feeds = {x.name: numpy.ones([n if type(n) is int else 1 for n in x.shape], "f4") for x in session.get_inputs()}
        _, keys, _ = session.run(None, feeds | {"mask": [[1, 1]]})
        print(keys.shape, keys.flags.writeable)
    """
    done = reduced("caches", use, INSTALLED)
    assert done.stdout == "(1, 2, 2, 16) True\n", done.stderr


def test_a_wheel_without_optimizers_skips_saved_optimizations(tmp_path):
    model = corpus.CASES["conv_bn_act"].file("runtime").path
    config = read_needs([model]).required.to_config(with_types=False)
    (tmp_path / "config").write_text(re.sub(r"(# ortlet optimizers:).*", r"\1", config))
    reduce_sources(ROOT, tmp_path / "tree", [tmp_path / "config"])
    shutil.copy(_core.__file__, tmp_path / "tree" / PACKAGE)
    script = f"""if True:
        import ortlet, ortlet.cli
        stats = ortlet.InferenceSession({str(model)!r}).stats()
        assert not stats.replayed and stats.skipped and "ortlet.optimize.matcher" not in ortlet._bundle._modules
        assert not ortlet.cli.main(["inspect", {str(model)!r}])
    """
    folder = tmp_path / "tree" / PACKAGE.parent
    done = subprocess.run([sys.executable, "-S", "-c", script], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
