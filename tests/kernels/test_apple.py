"""The code for macOS, built for Linux with a stand-in for sysctl."""

from pathlib import Path

import pytest
from tests.distributions import ROOT, run
from tests.prerequisites import require_tools

M2_PRO = ["hw.optional.arm.FEAT_I8MM", 1, "hw.perflevel0.physicalcpu", 8]


@pytest.mark.parametrize(
    ("known", "found"), [([], "i8mm=0 cores=4"), (M2_PRO, "i8mm=1 cores=8")], ids=["M1 with macOS 11", "M2 Pro"]
)
def test_kernels_and_cores_are_found_and_pages_given_back(tmp_path, known, found):
    require_tools("aarch64-linux-gnu-gcc", "qemu-aarch64")
    (tmp_path / "sys").mkdir()
    (tmp_path / "sys" / "sysctl.h").write_text("int sysctlbyname(const char *, void *, size_t *, void *, size_t);")
    kernels = ROOT / "cython_kernels"
    sources = [Path(__file__).with_name("apple.c"), kernels / "platform/features.c", kernels / "platform/posix.c"]
    run("aarch64-linux-gnu-gcc", "-static", "-D__APPLE__", "-U__linux__", "-I.", "-I", kernels, *sources, cwd=tmp_path)
    assert run("qemu-aarch64", "a.out", *known, cwd=tmp_path) == f"dotprod=1 {found} pages=101\n"
