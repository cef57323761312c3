import weakref

import numpy as np
import pytest

from ortlet.errors import OrtletError
from ortlet_full.quantizer.measuring import error_of
from ortlet_full.quantizer.pictures import Pictures
from ortlet_full.quantizer.samples import Reserve, Sample, listed, read_samples


def read(samples):
    return read_samples(listed(samples), Pictures([], None, None))


@pytest.mark.parametrize("count", [4, 5, 84, 85, 1000])
def test_each_sample_is_either_passed_on_or_kept(count):
    def refilling(x=np.zeros(1)):  # noqa: B008 (one array for all)
        for x[0] in range(count):
            yield Sample("", {"x": x})

    reserve = Reserve(5)
    passed = [sample.feeds["x"].item() for sample in reserve.sift(refilling())]
    kept = [sample.feeds["x"].item() for sample in reserve.kept]
    assert sorted(passed + kept) == list(range(count))
    assert min(count // 5, 8) <= len(kept) <= 16
    assert len(set(np.diff(kept))) <= 1


def test_samples_are_streamed():
    references = []

    def feeds():
        for _ in range(50):
            assert sum(reference() is not None for reference in references) <= 2
            references.append(weakref.ref(x := np.zeros(1)))
            yield {"x": x}

    assert sum(1 for _ in Reserve(5).sift(read(feeds()))) == 40


def test_folders_hold_plain_files_and_test_cases(tmp_path):
    (tmp_path / "inner").mkdir()
    np.savez(tmp_path / "a.npz", x=1)
    np.savez_compressed(tmp_path / "inner" / "b.npz", **{"in:x": 2, "out:y": 0})
    (tmp_path / "inner" / "b.npz").rename(tmp_path / "inner" / "b.NPZ")
    (tmp_path / "._a.npz").write_bytes(b"\0")
    (tmp_path / "notes.txt").write_text("")
    assert [sample.feeds for sample in read(tmp_path)] == [{"x": 1}, {"x": 2}]


def test_bad_samples_are_named(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "a.png").touch()
    (tmp_path / "text.npz").write_text("text")
    np.savez(tmp_path / "pickle.npz", x=np.array([{}]))
    for samples, message in [
        (tmp_path / "empty", r"there is no \.npz file or picture in .*empty"),
        (tmp_path / "absent", r"there is no file or folder .*absent"),
        (tmp_path / "text.npz", r"text\.npz' cannot be read as a \.npz file"),
        (tmp_path / "pickle.npz", r"pickle\.npz' cannot be read as a \.npz file"),
        ([{}, np.zeros(1)], "sample 2 should be a dict of inputs or a path, not ndarray"),
        (tmp_path / "a.png", r"a\.png' cannot be a sample: a picture needs a model with one input"),
        (iter(()), "there are no samples"),
    ]:
        with pytest.raises(OrtletError, match=message):
            list(read(samples))


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([np.float32([3, 5])], [np.float32([3, 4])], 0.2),
        ([np.float32([1]), np.int64([1, 2])], [np.float32([1]), np.int64([1, 3])], 0.5),
        ([[{"a": 3.0, "b": 5.0}]], [[{"a": 3.0, "b": 4.0}]], 0.2),
        ([np.float32([-np.inf, np.nan, 0])], [np.float32([-np.inf, np.nan, 0])], 0),
        ([np.float32([np.nan])], [np.float32([1])], np.inf),
        ([np.float32([1, 1])], [np.float32([1])], np.inf),
    ],
)
def test_the_error_is_that_of_the_worst_output(actual, expected, error):
    assert error_of([actual], [expected]) == pytest.approx(error)
