"""`ortlet shim`."""

import base64
import hashlib
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from tests.api.processes import python

from ortlet.compat import ONNXRUNTIME_VERSION


@pytest.mark.parametrize(
    ("flags", "requirement"),
    [([], f"onnxruntime=={ONNXRUNTIME_VERSION}"), (["--version", "1.19.2"], "onnxruntime>=1.17,<1.20")],
)
def test_satisfies_pip_and_gives_ortlet(ortlet, flags, requirement):
    ortlet.lines("shim", "-o", "new/wheels", *flags)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target", "site"]
    subprocess.run([*pip, "--find-links", "new/wheels", requirement], check=True, capture_output=True)
    printed = python("""
        import sys
        sys.path.insert(0, "site")
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
        import onnxruntime, ortlet
        print(onnxruntime.InferenceSession is ortlet.InferenceSession, InvalidArgument is ortlet.InvalidArgument)
    """)
    assert printed == "True True\n"


def test_the_wheel_is_reproducible_and_its_record_true(ortlet):
    (first,), (second,) = ortlet.lines("shim"), ortlet.lines("shim", "-o", "again")
    assert Path(first).read_bytes() == Path(second).read_bytes()
    with zipfile.ZipFile(first) as wheel:
        *files, record = wheel.namelist()
        for name, line in zip(files, wheel.read(record).decode().splitlines()[:-1], strict=True):
            digest = base64.urlsafe_b64encode(hashlib.sha256(wheel.read(name)).digest()).decode().rstrip("=")
            assert line == f"{name},sha256={digest},{len(wheel.read(name))}"


def test_refuses_what_is_no_version(ortlet):
    assert ortlet("shim", "--version", "../1").status == 2
    assert not list(Path().iterdir())
