"""Both distributions under wine, installed by Windows's own pip. `make test-windows` makes what this needs."""

import os
import shutil
import subprocess
import sys
import textwrap
import tomllib

import pytest
from tests import corpus
from tests.distributions import ROOT, build, run

from ortlet_full.targets.pythons import python_for
from ortlet_full.targets.table import TARGETS

WINE = python_for(TARGETS["windows-x86_64"])
# Of the others, many need POSIX, or symbolic links, which wine lacks, or errors from onnxruntime, which crash it there.
SUITE = "@tests/packaging/windows.txt"


def under_wine(*command, cwd, status=0):
    variables = {**os.environ, **WINE.variables, "PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}
    command = [WINE.command[0], *map(str, command)]
    done = subprocess.run(command, cwd=cwd, env=variables, input=b"", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = done.stdout.decode("cp1252", "replace")
    assert done.returncode == status, output
    return output


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The folder with python.exe and ortlet.exe."""
    folder = tmp_path_factory.mktemp("windows")
    build(ROOT / "full", folder)
    shutil.copy(*ROOT.glob("build/cross/windows-x86_64/*.whl"), folder)
    under_wine(WINE.command[1], "-m", "venv", "env", cwd=folder)
    _, *needs = tomllib.loads((ROOT / "full" / "pyproject.toml").read_text())["project"]["dependencies"]
    foreign = ["--platform=win_amd64", "--python-version=3.11", "--only-binary=:all:", "--target=env/Lib/site-packages"]
    group = f"--group={ROOT / 'pyproject.toml'}:windows"
    run(
        sys.executable, "-m", "pip", "install", "--no-compile", *foreign, *needs, group, cwd=folder
    )  # faster than there
    install = ["-m", "pip", "install", "--no-index", "--no-compile", *(path.name for path in folder.glob("*.whl"))]
    under_wine("env/Scripts/python.exe", *install, cwd=folder)
    return folder / "env" / "Scripts"


@pytest.fixture
def python(scripts, tmp_path):
    for name in "gemm", "conv_add":
        shutil.copytree(corpus.ROOT / name, tmp_path / name)
    return lambda script: under_wine(scripts / "python.exe", "-c", textwrap.dedent(script), cwd=tmp_path)


def test_the_commands_take_windows_paths(scripts, tmp_path):
    def ortlet(*arguments, status=0):
        return under_wine(scripts / "ortlet.exe", *arguments, cwd=tmp_path, status=status)

    shutil.copy(ROOT / "examples" / "demo" / "digits.onnx", tmp_path / "my model.ONNX")
    model = "Z:" + str(tmp_path / "modèles 模型" / "digits.ort").replace("/", "\\")
    ortlet("convert", "my model.ONNX", "-o", model)
    assert "probabilities" in ortlet("run", model, "--output", r".\answer.npz")
    assert "Conv" in ortlet("inspect", model) and "Conv" in ortlet("config", model)
    assert "peak memory" in ortlet("bench", model, "-n", "3", "--threads", "2", "--profile")
    assert "is a folder, not a model file" in ortlet("run", ".", status=1)
    assert (tmp_path / "answer.npz").exists()


def test_a_session_outlives_whatever_happens_to_its_file(python):
    python("""
        import os, shutil, numpy, ortlet, ortlet_full

        with numpy.load("gemm/io.npz") as arrays:
            feeds = {name[3:]: arrays[name] for name in arrays if name.startswith("in:")}
        (expected,) = ortlet.InferenceSession("gemm/fixed.ort").run(None, feeds)
        for change in (
            lambda: ortlet_full.convert("conv_add/model.onnx", "model.ort"),
            lambda: os.replace("conv_add/runtime.ort", "model.ort"),
            lambda: shutil.copy("conv_add/fixed.ort", "model.ort"),
            lambda: os.remove("model.ort"),
        ):
            shutil.copy("gemm/fixed.ort", "model.ort")
            session = ortlet.InferenceSession("model.ort")
            change()
            assert (session.run(None, feeds)[0] == expected).all()
        assert sorted(os.listdir()) == ["conv_add", "gemm"]
    """)


def test_ctrl_c_stops_a_run_that_would_never_end(python):
    shown = python("""
        import _thread, threading, onnx, ortlet

        session = ortlet.InferenceSession(onnx.parser.parse_model('''<ir_version: 9, opset_import: ["": 17]>
            g (bool yes, float x) => (float y) {
                y = Loop<body = b (int64 i, bool go, float a) => (bool on, float b) { on = Identity(go) b = Neg(a) }>("", yes, x)
            }''').SerializeToString())
        try:
            threading.Timer(0.5, _thread.interrupt_main).start()
            session.run(None, {"yes": True, "x": 1.0})
        except KeyboardInterrupt:
            print("stopped")
    """)  # noqa: E501
    assert "stopped" in shown


def test_a_model_cannot_name_another_drive(python):
    shown = python(r"""
        import onnx, ortlet, ortlet_full

        model = onnx.load("gemm/model.onnx")
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], r"C:\weights.bin")
        model.graph.initializer[0].ClearField("raw_data")
        with open("model.onnx", "wb") as file:
            file.write(model.SerializeToString())
        try:
            ortlet_full.convert("model.onnx", "model.ort")
        except ortlet.InvalidGraph as error:
            print(error)
    """)
    assert "outside the model's folder" in shown


def test_the_suite_passes_where_it_needs_nothing_of_posix(scripts):
    under_wine(scripts / "python.exe", "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", SUITE, cwd=ROOT)
