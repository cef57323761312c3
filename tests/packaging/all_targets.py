"""`ortlet build --target all`, installed from wheels. It takes many minutes, so only `make test-targets` runs this."""

import filecmp
import shutil
import zipfile

import pytest
from tests import corpus
from tests.distributions import ROOT, Environment, build

from ortlet_full.targets.pythons import OutOfReach, python_for
from ortlet_full.targets.table import TARGETS

MODELS = [corpus.CASES["inverted_residual"].file("runtime").path, corpus.CASES["qdq_conv"].file("fixed").path]


@pytest.fixture(scope="module")
def workstation(made_once, minimal_wheel, tmp_path_factory):
    (full,) = made_once("full-dist", lambda folder: build(ROOT / "full", folder)).glob("*.whl")
    return Environment.create(tmp_path_factory.mktemp("work station"), minimal_wheel, f"{full}[build]")


def can_run(target):
    try:
        return bool(python_for(target))
    except OutOfReach:
        return False


@pytest.mark.parametrize("models", [[], MODELS], ids=["stock", "reduced"])
def test_every_wheel_is_built_tried_and_the_same_twice(workstation, tmp_path, monkeypatch, models):
    tools = tmp_path / "tools"  # and no compiler among them
    tools.mkdir()
    for emulator in filter(None, map(shutil.which, ["qemu-aarch64", "qemu-arm", "wine"])):
        (tools / emulator.rpartition("/")[2]).symlink_to(emulator)
    monkeypatch.setenv("PATH", str(tools))

    first, second = tmp_path / "first", tmp_path / "second"
    reports = workstation.run("ortlet", "build", *models, "--target", "all", "-o", first).split("Building for ")[1:]
    for target, report in zip(TARGETS.values(), reports, strict=True):
        (wheel,) = first.glob(f"*-cp311-abi3-{target.tag}.whl")
        assert wheel.stat().st_size < (500_000 if models else 1_200_000)
        assert ("Not run" in report) != can_run(target)
        assert report.count("runs, with results") == len(models) * can_run(target)
        assert "on the sse2 kernels" not in report and "on the scalar kernels" not in report
        with zipfile.ZipFile(wheel) as archive:
            (metadata,) = (archive.read(name) for name in archive.namelist() if name.endswith("/METADATA"))
            assert sum(name.endswith((".so", ".pyd")) for name in archive.namelist()) == 1
        assert (b"Requires-Dist: numpy" in metadata) == (target.machine != "armv7l")

    workstation.run("ortlet", "build", *models, "--target", ",".join(reversed(TARGETS)), "-o", second)
    assert [wheel.name for wheel in first.iterdir() if not filecmp.cmp(wheel, second / wheel.name, False)] == []
