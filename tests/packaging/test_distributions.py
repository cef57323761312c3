"""The sdists and the wheels that are built from them."""

import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest
from tests import corpus
from tests.distributions import ROOT, Environment, build

from ortlet_full.targets import source_files

BUILD_PRODUCTS = {".pyc", ".so"}
CHECK_WHEEL = Path(__file__).with_name("check_wheel.py")


@pytest.fixture(scope="module")
def full_wheel(made_once):
    (wheel,) = made_once("full-dist", lambda folder: build(ROOT / "full", folder)).glob("*.whl")
    return wheel


def sources(folder, relative_to):
    files = (path for path in (ROOT / folder).rglob("[!.]*") if path.is_file() and path.suffix not in BUILD_PRODUCTS)
    return {path.relative_to(ROOT / relative_to) for path in files}


def installed_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {Path(name) for name in archive.namelist() if ".dist-info/" not in name}


def test_the_sdist_holds_every_source_and_nothing_compiled(minimal_wheel):
    (sdist,) = minimal_wheel.parent.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        files = {Path(member.name.partition("/")[2]) for member in archive if member.isfile()}
    assert files >= {Path("LICENSE"), *sources("cython_kernels", "."), *sources("minimal/ortlet", ".")}
    assert not {file.suffix for file in files} & BUILD_PRODUCTS


def test_the_minimal_wheel_holds_the_package_and_one_extension(minimal_wheel):
    files = installed_files(minimal_wheel)
    (extension,) = (file for file in files if file.suffix == ".so")
    assert files - {extension} == sources("minimal/ortlet", "minimal")


@pytest.mark.skipif(bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="has no stable ABI")
def test_one_minimal_wheel_serves_every_python(minimal_wheel):
    assert "-cp311-abi3-" in minimal_wheel.name


def test_the_minimal_wheel_is_small(minimal_wheel):
    assert minimal_wheel.stat().st_size <= 1_200_000


def test_the_minimal_wheel_runs_models_with_nothing_else_installed(minimal_wheel, tmp_path):
    environment = Environment.create(tmp_path, "--no-deps", minimal_wheel)
    assert environment.installed() == {"ortlet"}
    assert "gave their stored outputs" in environment.run("python", CHECK_WHEEL)


def test_the_minimal_wheel_runs_models_without_sysfs_or_procfs(minimal_environment, minimal_wheel):
    script = f"""
import runpy, sys

def hide(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith(("/sys", "/proc")):
        raise PermissionError(arguments[0])

sys.addaudithook(hide)
runpy.run_path({str(CHECK_WHEEL)!r}, run_name="__main__")
"""
    assert "gave their stored outputs" in minimal_environment.run("python", "-c", script)
    with zipfile.ZipFile(minimal_wheel) as archive:  # the hook does not see what C opens
        (extension,) = (archive.read(name) for name in archive.namelist() if name.endswith(".so"))
    assert b"/sys/" not in extension and b"/proc/" not in extension


def test_the_full_wheel_is_pure_and_complete(full_wheel):
    assert full_wheel.name.endswith("-py3-none-any.whl")
    assert installed_files(full_wheel) == {*sources("full/ortlet_full", "full"), source_files.ARCHIVE}


def test_both_wheels_convert_and_run_a_model_outside_the_checkout(minimal_wheel, full_wheel, tmp_path):
    environment = Environment.create(tmp_path, minimal_wheel, full_wheel)
    case, source = corpus.CASES["conv_bn_act"], tmp_path / "model.onnx"
    source.write_bytes(case.onnx_path.read_bytes())
    environment.run("ortlet", "convert", source)
    shown = environment.run("ortlet", "run", source.with_suffix(".ort"))
    assert all(name in shown for name in case.output_names)
    assert "onnxruntime" not in environment.installed()

    # `ortlet build` finds the sources.
    environment.run("python", "-c", "from ortlet_full.targets.project_source import *; fetch(installed(), Path())")
    assert source_files.listed_in(tmp_path / "ortlet") == source_files.listed_in(ROOT)
