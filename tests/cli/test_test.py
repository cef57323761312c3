"""`ortlet test`."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from tests import corpus
from tests.api.models import SUM_AND_PRODUCT

CASE = corpus.CASES["conv_bn_act"]


def write_data_set(folder, inputs, outputs):
    folder.mkdir(parents=True)
    for role, arrays in ("input", inputs), ("output", outputs):
        for number, array in enumerate(arrays):
            onnx.save_tensor(onnx.numpy_helper.from_array(np.float32(array)), folder / f"{role}_{number}.pb")


def test_every_model_beside_a_case(ortlet):
    assert ortlet.lines("test", CASE.onnx_path.parent)[-1] == "7 passed"


def test_onnx_is_skipped_without_the_full_build(ortlet, without_full_build):
    assert ortlet.lines("test", CASE.onnx_path.parent)[-1] == "6 passed, 1 skipped"
    assert ortlet("test", CASE.onnx_path).status == 1


def test_onnx_folders(ortlet):
    write_data_set(Path("suite/pair/test_data_set_0"), [[1, 2], [3, 4]], [[4, 6], [3, 8]])
    write_data_set(Path("suite/pair/test_data_set_1"), [[1, 2], [3, 4]], [[4, 6], [3, 9]])
    Path("suite/pair/model.onnx").write_bytes(SUM_AND_PRODUCT)
    status, out, _ = ortlet("test", "suite")
    assert status == 1
    assert out.replace("\\", "/").splitlines() == [
        "ok    suite/pair/model.onnx test_data_set_0",
        "FAIL  suite/pair/model.onnx test_data_set_1: "
        "output 'p' differs in 1 of 2 elements, first at index 1: 8.0, not 9.0",
        "1 passed, 1 failed",
    ]


def test_onnx_folders_need_the_full_build(ortlet, without_full_build):
    write_data_set(Path("test_data_set_0"), [], [[1]])
    status, out, _ = ortlet("test", shutil.copy(CASE.file("fixed").path, "m.ort"))
    assert status == 1
    assert "needs ortlet-full" in out


@pytest.mark.parametrize(
    ("name", "x", "y", "flags", "fault"),
    [
        ("float", np.float32([1, np.nan, np.inf]), np.float32([1.0005, np.nan, np.inf]), [], ""),
        ("float", np.float32([1]), np.float32([1.0005]), ["--rtol", "1e-4"], "differs"),
        ("float", np.float32([0]), np.float32([0.01]), ["--atol", "0.1"], ""),
        ("float", np.float32([np.nan]), np.float32([1]), [], "differs"),
        ("float", np.float32([1]), np.float32([np.nan]), [], "differs"),
        ("float", np.float32([1]), np.float32([np.inf]), [], "differs"),
        ("float", np.float32([1]), np.float32([[1]]), [], "not a tensor(float) of shape [1, 1]"),
        ("float", np.float32([1]), np.float64([1]), [], "not a tensor(double)"),
        ("float", np.float64([1]), np.float32([1]), [], "input 'x'"),
        ("int64", np.int64([30000]), np.int64([30001]), [], "differs"),
        ("string", np.array(["a", "é"]), np.array(["a", "é"]), [], ""),
        ("string", np.array(["a"]), np.array(["b"]), [], "'a', not 'b'"),
    ],
)
def test_comparison(ortlet, save, name, x, y, flags, fault):
    np.savez("case.npz", **{"in:x": x, "out:y": y})
    status, out, _ = ortlet("test", save(f"({name}[N] x) => ({name}[N] y) {{ y = Identity(x) }}"), *flags)
    assert status == bool(fault)
    assert fault in out


def test_a_broken_model_does_not_stop_the_rest(ortlet):
    shutil.copy(CASE.onnx_path.with_name("io.npz"), ".")
    shutil.copy(CASE.file("fixed").path, "good.ORT")
    Path("broken.ort").touch()
    status, out, _ = ortlet("test", ".")
    assert (status, out.splitlines()[-1]) == (1, "1 passed, 1 failed")


def test_finding_nothing_is_a_failure(ortlet):
    assert "absent does not exist" in ortlet.message("test", "absent")
    shutil.copy(CASE.file("fixed").path, "m.ort")
    assert "no model with .npz files" in ortlet.message("test", ".")
    np.savez("case.npz", x=[1])
    assert "no array named out:NAME" in ortlet("test", ".").out


def test_a_file_that_is_no_case_does_not_hide_the_rest(ortlet, save):
    np.savez("a.npz", x=np.float32([1]))
    np.savez("b.npz", **{"in:x": np.float32([1]), "out:y": np.float32([-1])})
    assert ortlet("test", save("(float[1] x) => (float[1] y) { y = Neg(x) }")).out.endswith("1 passed, 1 failed\n")
