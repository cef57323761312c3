import sys

import pytest

from ortlet_full.targets import pythons
from ortlet_full.targets.table import TARGETS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems emulate nothing")


@pytest.mark.parametrize(
    ("name", "python", "emulator"),
    [("musl-armv7l", "usr/bin/python3", "qemu-arm"), ("windows-x86_64", "python.exe", "wine")],
)
def test_a_run_needs_both_a_python_and_an_emulator(monkeypatch, tmp_path, name, python, emulator):
    monkeypatch.setenv("ORTLET_PYTHONS", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(pythons.OutOfReach, match=f"there is no .*{name}/{python}"):
        pythons.python_for(TARGETS[name])
    (tmp_path / name / python).parent.mkdir(parents=True)
    (tmp_path / name / python).touch()
    with pytest.raises(pythons.OutOfReach, match=f"{emulator} is not installed"):
        pythons.python_for(TARGETS[name])
    (tmp_path / emulator).touch(0o755)
    first, *_, last = pythons.python_for(TARGETS[name]).command
    assert (first, last) == (str(tmp_path / emulator), str(tmp_path / name / python))
