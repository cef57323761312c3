"""The reader and writer of NumPy's files, against NumPy."""

import numpy as np
import pytest

import ortlet
from ortlet.interop import npy
from ortlet.interop.arrays import from_array, to_lists

TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", "c8", "c16", "U3"]
SHAPES = [(), (0, 2), (2, 3, 4)]


def sample(dtype, shape):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


@pytest.mark.parametrize("dtype", [*TYPES, ">f4", ">i8", ">c8", ">U3"])
def test_reads(tmp_path, dtype):
    arrays = {f"{shape}{order}": sample(dtype, shape).copy(order) for shape in SHAPES for order in "CF"}
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    tensors = npy.read(tmp_path / "a.npz")
    for name, array in arrays.items():
        assert (tensors[name].dtype, tensors[name].shape) == (from_array(array).dtype, array.shape)
        assert to_lists(tensors[name]) == array.tolist()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_reads_every_version(tmp_path, version):
    with (tmp_path / "a").open("wb") as file:
        np.lib.format.write_array(file, np.array(["é".encode(), b""]), version)
    assert npy.read(tmp_path / "a").values() == ["é", ""]


@pytest.mark.parametrize("dtype", TYPES)
def test_writes(tmp_path, dtype):
    arrays = {f"a/{shape}": sample(dtype, shape) for shape in SHAPES}
    npy.write(tmp_path / "a.npz", {name: from_array(array) for name, array in arrays.items()})
    for name, written in np.load(tmp_path / "a.npz").items():
        np.testing.assert_array_equal(written, arrays.pop(name), strict=dtype != "U3")
    assert not arrays


@pytest.mark.parametrize(("array", "message"), [(np.array([{}]), "pickle"), (np.zeros(1, "i4,f4"), "does not read")])
def test_refuses_what_is_no_tensor(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ortlet.InvalidArgument, match=rf"a\.npy.*{message}"):
        npy.read(tmp_path / "a.npy")


@pytest.mark.parametrize("write", [np.save, np.savez_compressed])
@pytest.mark.parametrize("dtype", ["f4", "U3"])
def test_a_file_that_is_cut_short(tmp_path, write, dtype):
    path = tmp_path / "a"
    with path.open("wb") as file:
        write(file, sample(dtype, (2, 3)))
    data = path.read_bytes()
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(ortlet.InvalidArgument, match=r"is damaged|takes 24 bytes|cut short"):
            npy.read(path)


@pytest.mark.parametrize("write", [np.save, np.savez_compressed])
def test_a_damaged_file_is_read_or_refused(tmp_path, write):
    path = tmp_path / "a"
    with path.open("wb") as file:
        write(file, sample("U3", (2, 3)))
    data, refusals = path.read_bytes(), 0
    for position in range(len(data)):
        for byte in b"\x00\x0e9\xff":
            path.write_bytes(data[:position] + bytes([byte]) + data[position + 1 :])
            try:
                npy.read(path)
            except ortlet.InvalidArgument as error:
                refusals += str(path) in str(error)
    assert refusals > len(data)
