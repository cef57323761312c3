"""32-bit Raspberry Pi OS, as Debian's Python for armhf under qemu. `make test-armv7` makes what this needs."""

import pytest
from tests.distributions import ROOT
from tests.packaging.on_target import run_on

PIP_ON_KERNEL = """
import os, runpy, sys
real, machine = os.uname(), sys.argv.pop(1)
os.uname = lambda: os.uname_result((*real[:4], machine))
runpy.run_module("pip", run_name="__main__")
"""


@pytest.mark.parametrize("machine", ["armv7l", "aarch64"], ids=["Pi 3", "Pi 4 and 5"])
def test_pip_takes_the_wheel_and_asks_for_nothing_more(tmp_path, machine):
    (wheel,) = ROOT.glob("build/cross/armv7l/*.whl")
    install = ["install", "--no-index", "--no-compile", "--target", tmp_path, wheel]
    status, output = run_on("linux-armv7l", "-c", PIP_ON_KERNEL, machine, *install)
    assert status == 0, output
    assert [path.name.partition("-")[0] for path in tmp_path.glob("*.dist-info")] == ["ortlet"]
