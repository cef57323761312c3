"""The GitHub workflows, as far as they can be checked without GitHub."""

import shutil
import tomllib

import pytest
import yaml
from tests.distributions import ROOT, run

PATHS = sorted((ROOT / ".github" / "workflows").glob("*.yml"))
WORKFLOWS = {path.stem: yaml.safe_load(path.read_bytes()) for path in PATHS}


@pytest.mark.skipif(shutil.which("actionlint") is None, reason="needs actionlint")
def test_actionlint_accepts_them():
    run("actionlint", *PATHS, cwd=ROOT)


def test_only_the_jobs_that_publish_may_write():
    writers = {
        (name, job_name)
        for name, workflow in WORKFLOWS.items()
        for job_name, job in workflow["jobs"].items()
        if "write" in {**workflow["permissions"], **job.get("permissions", {})}.values()
    }
    assert writers == {("docs", "deploy"), ("release", "publish")}


def test_every_configured_architecture_has_a_job():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["cibuildwheel"]
    configured = {(name, arch) for name in ("linux", "macos", "windows", "android") for arch in settings[name]["archs"]}
    jobs = WORKFLOWS["wheels"]["jobs"]["minimal"]["strategy"]["matrix"]["include"]
    assert {(job["platform"], job["arch"]) for job in jobs} == configured
