import sys

from tests.distributions import ROOT, run

UNSEEN = [
    r"ortlet\._core\.\w+\.__buffer__",  # has a name only since Python 3.12
    r"ortlet\._core\.(Table|Tensor)\.__init__",  # only raises
    r"ortlet\._core\.Forest\.__init__",  # is a __cinit__
]


def test_the_stub_of_the_extension_agrees_with_it(tmp_path):
    """Classes that only Cython uses need no stub, and mypy finds any other that lacks one."""
    (tmp_path / "unseen").write_text("\n".join(UNSEEN))
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nmypy_path = {ROOT / 'minimal'}\n")
    options = ["--allowlist=unseen", "--ignore-unused-allowlist", "--ignore-missing-stub", "--ignore-disjoint-bases"]
    run(sys.executable, "-m", "mypy.stubtest", "--mypy-config-file=mypy.ini", *options, "ortlet._core", cwd=tmp_path)
