from random import Random

import numpy as np
import pytest
from tests import corpus
from tests.ops.harness import Constant, floats, make_model
from tests.robustness.edits import damage_blindly

import ortlet
import ortlet_full
from ortlet.errors import InvalidGraph, Unsupported
from ortlet.format.checksum import HEADER_END, verify

WEIGHTS, BIAS = floats(16, 8), floats(8)


@pytest.fixture(scope="module")
def data():
    return ortlet_full.convert_to_bytes(make_model("Gemm", [floats(1, 16), Constant(WEIGHTS), Constant(BIAS)])[0])


def flipped(data, position):
    copy = np.frombuffer(data, np.uint8).copy()
    copy[position] ^= 1 << position % 8
    return copy.tobytes()


def test_no_byte_escapes_a_full_check(data):
    verify(data, weights=True)
    for position in range(len(data)):
        with pytest.raises(Unsupported if 8 <= position < 16 else InvalidGraph):
            verify(flipped(data, position), weights=True)


def test_the_quick_check_covers_small_constants_and_leaves_the_weights_unread(data):
    with pytest.raises(InvalidGraph, match="its graph does not match"):
        verify(flipped(data, data.index(BIAS.tobytes())))
    damaged = flipped(data, data.index(WEIGHTS.tobytes()))
    verify(damaged)
    with pytest.raises(InvalidGraph, match="its weights do not match"):
        verify(damaged, weights=True)


def test_a_file_that_is_cut_short_says_by_how_much(data):
    for size in (HEADER_END, len(data) // 2, len(data) - 1):
        with pytest.raises(InvalidGraph, match=f"it has {size} of its {len(data)} bytes"):
            verify(data[:size])


def test_padding_to_a_whole_sector_is_no_damage(data):
    verify(data + b"\xff" * 300, weights=True)


def test_onnxruntimes_files_have_nothing_to_verify():
    data = corpus.CASES["gemm"].file("fixed").path.read_bytes()
    verify(data)
    with pytest.raises(Unsupported, match="no checksums"):
        verify(data, weights=True)


def test_no_damaged_copy_gives_another_answer():
    options = ortlet.SessionOptions()
    options.add_session_config_entry("session.verify_weights", "1")
    for case in corpus.CASES.values():
        sound, random = ortlet_full.convert_to_bytes(case.onnx_path, "runtime"), Random(case.name)
        ortlet.InferenceSession(sound, options)
        for damaged in {damage_blindly(sound, random)[0] for _ in range(40)} - {sound}:
            with pytest.raises(ortlet.OrtletError):
                ortlet.InferenceSession(damaged, options)
