import numpy as np
import pytest
from onnx import numpy_helper

from ortlet.errors import Fail, InvalidArgument, InvalidProtobuf
from ortlet_full.onnx_io.test_data import read_cases


def save(path, value):
    path.parent.mkdir(exist_ok=True)
    proto = numpy_helper.from_list(value) if isinstance(value, list) else numpy_helper.from_array(value)
    path.write_bytes(proto.SerializeToString())


def test_cases_and_values_come_in_numeric_order(tmp_path):
    for case in (10, 2):
        for index in range(11):
            save(tmp_path / f"test_data_set_{case}" / f"input_{index}.pb", np.array(index))
    cases = list(read_cases(tmp_path))
    assert [name for name, _, _ in cases] == ["test_data_set_2", "test_data_set_10"]
    assert cases[0].inputs == list(range(11))


@pytest.mark.parametrize(
    "value", [np.float32([[1, 2]]), np.array(["é"], object), [np.float32([1]), np.float32([2, 3])], []]
)
def test_tensors_and_sequences(tmp_path, value):
    save(tmp_path / "test_data_set_0" / "output_0.pb", value)
    ((_, _, (output,)),) = read_cases(tmp_path)
    assert type(output) is type(value)
    np.testing.assert_equal(output, value)


def test_a_gap_or_a_bad_file_is_named(tmp_path):
    save(tmp_path / "test_data_set_0" / "input_1.pb", np.array(1))
    with pytest.raises(InvalidArgument, match=r"no input_0\.pb"):
        list(read_cases(tmp_path))
    (tmp_path / "test_data_set_0" / "input_0.pb").write_text("<html>")
    with pytest.raises(InvalidProtobuf, match=r"input_0\.pb"):
        list(read_cases(tmp_path))


def test_a_file_that_cannot_be_read(tmp_path):
    (tmp_path / "test_data_set_0" / "input_0.pb").mkdir(parents=True)
    with pytest.raises(Fail, match=r"input_0\.pb' cannot be read"):
        list(read_cases(tmp_path))
