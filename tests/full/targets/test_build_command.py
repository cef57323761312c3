"""What `ortlet build` decides without compiling. tests/packaging has the real builds for other targets."""

import shutil
import sys
from pathlib import Path

import pytest
from tests import corpus
from tests.api.models import parse
from tests.distributions import ROOT

import ortlet_full
from ortlet.errors import Fail
from ortlet_full.targets import cross, native, project_source, source_files

GEMM = corpus.CASES["gemm"].file("fixed").path


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--isa", "avx-2"], "did you mean 'avx2'?"),
        (["--without", "profile"], "did you mean 'profiling'?"),
        (["--source", "."], "does not hold ortlet's sources"),
        (["--source", "file:///nowhere/at/all"], "git cannot fetch"),
        (["--arch", "aarch64"], "--arch needs --platform"),
        (["--platform", "android"], "ANDROID_HOME"),
        (["--target", "android-arm64_v8a"], "the Android SDK, with ANDROID_HOME set to it"),
        (["--target", "linux-arch64"], "did you mean 'linux-aarch64'?"),
        (["--target", " , "], "--target needs a name"),
        (["--target", "all", "--platform", "linux"], "either --target or --platform"),
        (["--target", "linux-armv7l", "--isa", "dotprod"], "leaves linux-armv7l no kernels: it can have neon, scalar"),
    ],
)
def test_what_stops_a_build_is_named(ortlet, monkeypatch, options, words):
    monkeypatch.delenv("ANDROID_HOME", raising=False)
    assert words in ortlet.message("build", GEMM, "-o", "out", *options)
    assert not Path("out").exists()


def test_a_missing_tool_is_named_with_the_extra_that_has_it(ortlet, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    message = ortlet.message("build", "--target", "all", "-o", "out")
    assert "ziglang" in message and "ortlet-full[build]" in message


@pytest.fixture
def built_already(monkeypatch, minimal_wheel, tmp_path):
    """Each build gives this machine's stock wheel, but for musl's, which fail. No target has a Python."""

    def build(project, target, variables):
        if target.system == "musl":
            raise Fail("the build failed")
        return Path(shutil.copy(minimal_wheel, project / f"{target.name}.whl"))

    monkeypatch.setenv("ORTLET_PYTHONS", str(tmp_path / "pythons"))
    monkeypatch.setattr(cross, "require_tools", lambda: None)
    monkeypatch.setattr(cross, "build", build)
    monkeypatch.setattr(native, "build", lambda project, variables: minimal_wheel)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems emulate nothing")
def test_a_target_that_fails_costs_no_other_wheel(ortlet, built_already):
    targets = ["--target", "Windows-x86_64, musl-armv7l", "--target", "macos-arm64,windows-x86_64"]
    status, out, err = ortlet("build", GEMM, "-o", "out", *targets)
    assert status == 1 and "the build failed for musl-armv7l, but not for the rest" in err
    assert sorted(path.stem for path in Path("out").iterdir()) == ["macos-arm64", "windows-x86_64"]
    assert out.count("Building for") == 3 and "Not run: that needs a Mac" in out
    assert f"Not run: there is no {Path('pythons/windows-x86_64/python.exe').absolute()}" in out


def test_models_of_any_type_are_run_and_compared(ortlet, built_already):
    for name, to in ("bfloat16", 1), ("float", 16):
        ortlet_full.convert(parse(f"({name}[2] x) => (y) {{ y = Cast<to={to}>(x) }}"), f"{name}.ort")
    others = [corpus.CASES[name].file("fixed").path for name in ("strings", "tree_ensemble")]
    lines = ortlet.lines("build", "bfloat16.ort", "float.ort", *others, "-o", "out")
    assert sum("runs, with results equal to" in line for line in lines) == 4


def test_without_models_the_wheel_is_only_started(ortlet, built_already, minimal_wheel):
    assert any(line.startswith("Started on this machine") for line in ortlet.lines("build", "-o", "out"))
    assert Path("out", minimal_wheel.name).exists()


def test_packed_sources_unpack_to_what_a_checkout_gives(tmp_path):
    source_files.pack(ROOT, tmp_path / "sources.tar")
    project = project_source.fetch(str(tmp_path / "sources.tar"), tmp_path)
    listed = source_files.listed_in(project)
    assert listed == source_files.listed_in(ROOT) and Path("cython_kernels", "_core.pyx") in listed
    assert all((project / path).read_bytes() == (ROOT / path).read_bytes() for path in listed)
