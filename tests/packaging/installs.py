"""Every way to install, with pip and with uv. Most compile ortlet, so only `make test-installs` runs this file."""

import platform
import shutil
import sys
import venv

import pytest
from tests import corpus
from tests.distributions import ROOT, Environment, build, run
from tests.prerequisites import require_tools


def requirements(way, request):
    if way == "git":
        return [f"git+{ROOT.as_uri()}", f"git+{ROOT.as_uri()}#subdirectory=full"]  # the last commit
    full = request.getfixturevalue("made_once")("full-dist", lambda folder: build(ROOT / "full", folder))
    pattern = "*.whl" if way == "wheels" else "*.tar.gz"
    return [*request.getfixturevalue("minimal_wheel").parent.glob(pattern), *full.glob(pattern)]


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("way", ["wheels", "sdists", "git"])
def test_both_distributions_install_and_then_convert_and_run(request, tmp_path, way, installer):
    if installer == "pip":
        environment = Environment.create(tmp_path, *requirements(way, request))
    else:
        venv.create(tmp_path, symlinks=True)
        uv = [sys.executable, "-m", "uv", "pip", "install", "--python", tmp_path]
        run(*uv, *requirements(way, request), cwd=tmp_path)
        environment = Environment(tmp_path)
    case, folder = corpus.CASES["conv_bn_act"], tmp_path / "case"
    folder.mkdir()
    shutil.copy(case.onnx_path.with_name("io.npz"), folder)
    environment.run("ortlet", "convert", case.onnx_path, "-o", folder / "model.ort")
    assert "1 passed" in environment.run("ortlet", "test", "--atol", case.tolerance, folder)

    # `ortlet build` finds the sources.
    environment.run("python", "-c", "from ortlet_full.targets.project_source import *; fetch(installed(), Path())")
    assert (tmp_path / "ortlet" / "setup.py").exists()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="builds for AVX2")
def test_pip_takes_a_reduction_from_the_environment(minimal_wheel, monkeypatch, tmp_path):
    require_tools("qemu-x86_64")
    (sdist,), model = minimal_wheel.parent.glob("*.tar.gz"), corpus.CASES["gemm"].file("fixed").path
    run(sys.executable, "-m", "ortlet", "config", "--types", model, "-o", "my.config", cwd=tmp_path)
    monkeypatch.setenv("ORTLET_OPS_CONFIG", str(tmp_path / "my.config"))
    monkeypatch.setenv("ORTLET_ISA", "avx2")
    Environment.create(tmp_path / "device", "--no-deps", "--no-cache-dir", sdist)

    def on(cpu, *arguments):
        return run("qemu-x86_64", "-cpu", cpu, tmp_path / "device" / "bin" / "python", *arguments, cwd=tmp_path)

    shown = on("Haswell", "-c", "import ortlet; print(ortlet.__version__, ortlet.cpu_info()['available'])")
    assert "+reduced." in shown and "['avx2']" in shown
    on("Haswell", "-m", "ortlet", "run", model)
    with pytest.raises(AssertionError, match="no kernels that the processor can run"):
        on("Nehalem", "-m", "ortlet", "run", model)
