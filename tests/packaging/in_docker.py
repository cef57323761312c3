"""What needs a Docker engine, in the images of tools/image.sh: `make test-cibuildwheel` and `make test-container`."""

import json
import shutil
import subprocess
import sys

import pytest
from tests import corpus
from tests.distributions import ROOT, run
from tests.docs.examples import blocks, commands

import ortlet_full
from ortlet_full.targets import project_source

PAGE = blocks(ROOT / "docs" / "containers.md")


@pytest.fixture
def local_images(monkeypatch):
    """All that differs from the project's own configuration."""
    for machine, name, architecture in ("X86_64", "manylinux", "amd64"), ("AARCH64", "foreign", "arm64"):
        image = f"ortlet-test-{name}"
        found = run("docker", "image", "inspect", "--format={{.Architecture}}", image, cwd=ROOT)
        assert found.strip() == architecture  # or cibuildwheel would pull whatever has that name
        monkeypatch.setenv(f"CIBW_MANYLINUX_{machine}_IMAGE", image)
    monkeypatch.setenv("CIBW_SKIP", "*-musllinux_*")
    monkeypatch.setenv("CIBW_CONTAINER_ENGINE", "docker; create_args: --network=none; disable_host_mount: true")
    monkeypatch.setenv("CIBW_AUDIT_COMMAND", "")  # cibuildwheel would fetch its environment from GitHub


def audit(wheel):
    assert "-cp311-abi3-manylinux_" in wheel.name
    run(sys.executable, "-m", "abi3audit", "--strict", wheel, cwd=wheel.parent)


def test_cibuildwheel_builds_repairs_and_tests_the_stock_wheel(local_images, tmp_path):
    project = project_source.fetch(str(ROOT), tmp_path)  # since it copies its whole folder into the container
    shutil.copytree(ROOT / "tests", project / "tests")
    log = run(sys.executable, "-m", "cibuildwheel", "--platform", "linux", "--archs", "x86_64", cwd=project)
    assert log.count("files gave their stored outputs") == 2  # on Python 3.11 and 3.14
    audit(*project.glob("wheelhouse/*.whl"))


def test_cibuildwheel_makes_a_reduced_wheel_though_another_architecture_fails(local_images, tmp_path):
    model = corpus.CASES["inverted_residual"].file("runtime").path
    options = ["--platform", "linux", "--arch", "aarch64,x86_64", "-o", tmp_path]
    done = subprocess.run([sys.executable, "-m", "ortlet", "build", model, *options], capture_output=True, text=True)
    assert done.returncode == 1 and "failed for linux aarch64, but not for the rest" in done.stderr, done.stderr
    assert "--target linux-aarch64" in done.stderr and done.stdout.count("ran 0.ort") == 2
    (wheel,) = tmp_path.iterdir()
    assert "+reduced." in wheel.name
    audit(wheel)


def test_the_recipe_of_the_manual(tmp_path):
    ortlet_full.convert(ROOT / "examples" / "demo" / "digits.onnx", tmp_path / "digits.ort")
    (tmp_path / "handler.py").write_text(next(block.text for block in PAGE if block.language == "python"))
    (tmp_path / "Dockerfile").write_text(next(block.text for block in PAGE if block.language == "dockerfile"))
    (command,) = (words for block in PAGE for words, _ in commands(block) if "musl-x86_64" in words)
    run(sys.executable, "-m", "ortlet", *command, cwd=tmp_path)
    options = ["--quiet", "--network=none", "--build-arg=BASE=ortlet-test-alpine"]
    image = run("docker", "build", *options, ".", cwd=tmp_path).strip()
    script = """
import handler, json, ortlet
print(json.dumps([handler.handler({"pictures": [[[[0.0] * 8] * 8]]}, None), ortlet.cpu_info()["threads"]]))"""
    limits = ["--rm", "--network=none", "--read-only", "--cpus=1", "--memory=64m"]
    try:
        (row,), threads = json.loads(run("docker", "run", *limits, image, "python", "-c", script, cwd=tmp_path))
    finally:
        run("docker", "rmi", image, cwd=tmp_path)
    assert len(row) == 10 and sum(row) == pytest.approx(1, abs=1e-5) and threads == 1
