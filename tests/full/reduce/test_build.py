"""`ortlet build`. One wheel is really built, since that takes most of a minute."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from tests import corpus
from tests.api.models import parse
from tests.distributions import ROOT, Environment, run
from tests.ops.harness import Constant, Loaded, floats, make_model, on_onnxruntime

import ortlet_full
from ortlet import InferenceSession
from ortlet_full.reduce.generated import CONFIGURATION
from ortlet_full.reduce.tree import reduce_sources
from ortlet_full.targets import project_source

GEMM = corpus.CASES["gemm"].file("fixed").path
MODELS = [GEMM, corpus.CASES["inverted_residual"].file("runtime").path]


@pytest.fixture(scope="module")
def built(made_once):
    def build(folder):
        command = [sys.executable, "-m", "ortlet", "build", *MODELS, "--source", ROOT, "-o", folder]
        command += ["--without", "Dumps,inspect"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        (folder / "report").write_text(done.stdout)
        Environment.create(folder / "device", "--no-deps", *folder.glob("*.whl"))

    folder = made_once("reduced", build)
    (wheel,) = folder.glob("*.whl")
    return SimpleNamespace(wheel=wheel, report=(folder / "report").read_text(), device=Environment(folder / "device"))


def test_the_wheel_is_marked_small_and_tried(built):
    assert "+reduced." in built.wheel.name and "+reduced." in built.device.run("ortlet", "--version")
    assert built.wheel.stat().st_size <= 310_000  # about the limit for MobileNetV2, whose blocks these models have
    assert built.report.count("results equal to") == len(MODELS) and "kernels" in built.report
    names = built.device.run("python", "-c", "import ortlet; print(*ortlet._bundle._modules)").split()
    assert "ortlet.optimize.actions.conv" in names
    assert not [name for name in names if "qdq" in name or "recurrent" in name or "loops" in name]


def test_it_names_a_feature_that_was_left_out(built):
    with pytest.raises(AssertionError, match="made without 'inspect'"):
        built.device.run("ortlet", "inspect", GEMM)


def test_it_replays_the_saved_optimizations(built):
    script = "import ortlet, sys; stats = ortlet.InferenceSession(sys.argv[1]).stats(); print(stats.replayed > 0)"
    assert built.device.run("python", "-c", script, MODELS[1]).strip() == "True"


def test_it_runs_shapes_that_pick_other_algorithms(built, tmp_path):
    steps = set()
    for index, (image, kernel, groups) in enumerate(
        [((32, 32), (3, 3), 1), ((6, 6), (3, 3), 1), ((400, 1), (7, 1), 1), ((9, 9), (5, 5), 64), ((3, 3), (3, 3), 2)]
    ):
        weights = Constant(floats(64, 64 // groups, *kernel) / 24)
        model, feeds = make_model("Conv", [floats(1, 64, *image), weights], group=groups)
        steps.update(Loaded(model).steps(feeds))
        model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x0", 1, [1, 64, "height", "width"]))
        ortlet_full.convert(model, tmp_path / f"{index}" / "model.ort")
        (expected,) = on_onnxruntime(model, feeds)
        np.savez(tmp_path / f"{index}" / "case.npz", **{"in:x0": feeds["x0"], "out:y0": expected})
    assert steps >= {"Winograd", "WinogradLine", "Window", "Gemm"}
    assert "5 passed" in built.device.run("ortlet", "test", "--atol", "1e-3", tmp_path)


@pytest.mark.parametrize(("width", "stride"), [(5, 1), (5, 2), (7, 1)])
def test_a_depthwise_kernel_of_another_width_gives_the_same_bits(built, tmp_path, width, stride):
    inputs = [floats(1, 35, 17, 19), Constant(floats(35, 1, width, width)), Constant(floats(35))]
    model, feeds = make_model("Conv", inputs, group=35, strides=[stride] * 2, pads=[2] * 4)
    ortlet_full.convert(model, tmp_path / "model.ort")
    (expected,) = InferenceSession(tmp_path / "model.ort").run(None, feeds)
    np.savez(tmp_path / "case.npz", **{"in:x0": feeds["x0"], "out:y0": expected})
    assert "1 passed" in built.device.run("ortlet", "test", "--atol", "0", "--rtol", "0", tmp_path)


@pytest.mark.parametrize(("case", "missing"), [("lstm_gru", "LSTM (version"), ("fp16", "the type float16")])
def test_it_names_what_another_model_needs_and_the_command(built, case, missing):
    with pytest.raises(AssertionError, match="is a reduced build") as failure:
        built.device.run("ortlet", "run", corpus.CASES[case].file("fixed").path)
    assert all(words in str(failure.value) for words in ["reduced build", missing, "ortlet build MODEL"])


def test_it_names_a_type_that_only_inner_values_have(built, tmp_path):
    model = parse("(float[4] x) => (float[4] y) { a = Cast<to=10>(x) b = Add(a, a) y = Cast<to=1>(b) }")
    ortlet_full.convert(model, tmp_path / "model.ort")
    with pytest.raises(AssertionError, match="the type float16"):
        built.device.run("ortlet", "run", tmp_path / "model.ort")


def test_only_the_named_instruction_sets_are_compiled(tmp_path):
    reduce_sources(ROOT, tmp_path, [], "SSE2, dotprod")
    kernels = tmp_path / "cython_kernels"
    assert {path.stem for path in kernels.glob("isa/*.c")} == {"sse2", "neon", "dotprod"}
    offered = run("cc", "-S", "-I.", "-o", "-", "platform/processor.c", cwd=kernels)
    assert set(re.findall(r"ortlet_kernels_(\w+)", offered)) in ({"sse2"}, {"dotprod"})


@pytest.mark.skipif(shutil.which("clang-19") is None, reason="needs clang-19")
def test_clang_accepts_the_reduced_tables(tmp_path):
    """macOS and Android build with clang, which must also take the choice of a kernel for a constant."""
    (tmp_path / "my.config").write_text("ai.onnx;14;Relu\n")
    reduce_sources(ROOT, tmp_path / "reduced", [tmp_path / "my.config"])
    kernels = tmp_path / "reduced" / "cython_kernels"
    run("clang-19", "-fsyntax-only", "-I.", "isa/scalar.c", "ukernels/elementwise_portable.c", cwd=kernels)


def test_the_sdist_can_be_reduced(minimal_wheel, tmp_path):
    (sdist,) = minimal_wheel.parent.glob("*.tar.gz")
    project = project_source.fetch(str(sdist), tmp_path)
    (project / "my.config").write_text("ai.onnx;14;Relu\n")
    reduce_sources(project, tmp_path / "reduced", [project / "my.config"])
    assert (project / "full" / "ortlet_full" / "reduce" / "tree.py").exists()
    assert runpy.run_path(tmp_path / "reduced" / CONFIGURATION)["OPERATORS"] == {"Relu": "elementwise.activations"}
    assert "ortlet.ops.convolution" not in (tmp_path / "reduced/minimal/ortlet/__init__.py").read_text()


def test_an_sdist_must_be_whole(minimal_wheel, ortlet):
    (sdist,) = minimal_wheel.parent.glob("*.tar.gz")
    Path("short.tar.gz").write_bytes(sdist.read_bytes()[:30_000])
    assert "is damaged" in ortlet.message("build", GEMM, "-o", "out", "--source", "short.tar.gz")
