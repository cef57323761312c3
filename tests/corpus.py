"""The files that onnxruntime wrote, in tests/data/ort-files, with their inputs and expected outputs.

@pytest.mark.parametrize("file", corpus.files("gemm", "conv_add"), ids=str)
def test_something(file):
    session = InferenceSession(file.path)
    file.case.check(session.run(file.case.output_names, file.case.inputs))
"""

import tomllib
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).parent / "data" / "ort-files"
READING = Lock()  # NumPy's headers go through Python's parser, which in 3.11 fails when two threads use it at once

TOLERANCES = tomllib.loads((ROOT / "tolerances.toml").read_text())


class Case(NamedTuple):
    """One source model."""

    name: str

    @property
    def onnx_path(self):
        return ROOT / self.name / "model.onnx"

    @property
    def tolerance(self):
        return TOLERANCES.get(self.name, TOLERANCES["default"])

    @property
    def inputs(self):
        return self._arrays("in:")

    @property
    def outputs(self):
        return self._arrays("out:")

    @property
    def output_names(self):
        return list(self.outputs)

    def file(self, stem):
        """`stem` is "fixed", "runtime", "runtime.v4" and so on."""
        return File(self, ROOT / self.name / f"{stem}.ort")

    def check(self, results):
        """Asserts that results, by name or in the order of `output_names`, are the expected ones."""
        if not isinstance(results, dict):
            results = dict(zip(self.output_names, results, strict=True))
        map_keys = self._arrays("keys:")
        for name, expected in self.outputs.items():
            actual = results[name]
            if name in map_keys:
                keys = map_keys[name].tolist()
                assert all(sorted(row) == sorted(keys) for row in actual), f"{self}: the keys of {name}"
                actual = np.array([[row[key] for key in keys] for row in actual], expected.dtype)
            assert_close(np.asarray(actual), expected, self.tolerance, f"{self}: output {name}")

    def _arrays(self, prefix):
        with READING, np.load(ROOT / self.name / "io.npz") as archive:
            return {key.removeprefix(prefix): archive[key] for key in archive if key.startswith(prefix)}

    def __str__(self):
        return self.name


class File(NamedTuple):
    """One conversion of a case."""

    case: Case
    path: Path

    @property
    def style(self):
        return self.path.name.partition(".")[0]

    @property
    def format_version(self):
        return int(self.path.stem.partition(".v")[2] or 6)

    def __str__(self):
        return f"{self.case}/{self.path.name}"


CASES = {path.name: Case(path.name) for path in sorted(ROOT.iterdir()) if path.is_dir()}


def files(*names, style=""):
    """The .ort files of the named cases, or of all, in one style or both."""
    return [File(CASES[name], path) for name in names or CASES for path in sorted((ROOT / name).glob(f"{style}*.ort"))]


def assert_close(actual, expected, tolerance, what):
    assert actual.shape == expected.shape, f"{what} has shape {actual.shape}, not {expected.shape}"
    if expected.dtype.kind == "U":
        assert actual.tolist() == expected.tolist(), what
        return
    assert actual.dtype == expected.dtype, f"{what} is {actual.dtype}, not {expected.dtype}"
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=what)
    elif expected.dtype in (np.int8, np.uint8):
        np.testing.assert_allclose(actual.astype(int), expected.astype(int), rtol=0, atol=1, err_msg=what)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=what)
