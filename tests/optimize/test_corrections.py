import numpy as np
import pytest
from tests.full.models import floats, generated_feeds, model, onnxruntime_session
from tests.optimize import first_release
from tests.optimize.first_release import ATAN2, ATTENTION, PARTS, PHASE, phase

from ortlet import InferenceSession
from ortlet_full import convert_to_bytes

# Frames whose first bin is negative, that are silent, that are constant, and whose real parts are 0.
SOUND = np.float32([floats(8) - 3, [0] * 8, [-1] * 8, [0, 0, 1, 0, 0, 0, -1, 0]]).reshape(1, 32, 1)
STFT = "s = STFT(x, eight, , eight) "
SLICED = "re = Slice(s, i0, i1, last) im = Slice(s, i1, i2, last) "
RESPELLED = ATAN2.replace("Greater(im, zero)", "Less(zero, im)").replace("Less(re, zero)", "Greater(zero, re)")
CAST = "p = Cast<to=1>(wide) " + ATAN2.replace("pi", "p")
MODELS = {
    "stft": PHASE,
    "double": phase(STFT + PARTS + ATAN2, "double"),
    "float16": phase(STFT + PARTS + ATAN2, "float16"),
    "dft": phase("f = Reshape(x, frames) s = DFT<onesided=1>(f) " + PARTS + ATAN2, frames=[4, 8, 1]),
    "sliced": phase(STFT + SLICED + ATAN2, i0=[0], i1=[1], i2=[2], last=[-1]),
    "split and scaled": phase(
        "u = STFT(x, eight, , eight) s = Div(u, pi) re, im = Split<axis=3, num_outputs=2>(s) " + ATAN2
    ),
    "respelled": phase(STFT + PARTS + RESPELLED.replace("Add(t, pi)", "Add(pi, t)")),
    "cast": phase(STFT + PARTS + CAST, wide=np.pi),
    "constant": phase("s = STFT(sound, eight, , eight) " + PARTS + ATAN2, sound=SOUND),
}


def assert_true_phase(data, dtype=np.float32):
    sound = SOUND.astype(dtype)
    (actual,) = InferenceSession(data).run(None, {"x": sound})
    expected = np.angle(np.fft.rfft(np.float64(sound).reshape(4, 8)) + 0j)  # adding 0 turns -0 into +0
    assert expected[0, 0] == np.pi
    np.testing.assert_allclose(actual.reshape(4, 5), expected, atol=4 * np.finfo(dtype).eps + 1e-6)


@pytest.mark.parametrize("level", ["disable", "all"])
@pytest.mark.parametrize("name", MODELS)
def test_the_phase_of_a_spectrum_is_the_true_one(name, level):
    assert_true_phase(convert_to_bytes(MODELS[name], level=level), {"double": "f8", "float16": "f2"}.get(name, "f4"))


def test_a_corrected_file_runs_in_onnxruntime():
    feeds = {"x": floats(1, 32, 1)}
    actual, expected = (onnxruntime_session(m).run(None, feeds)[0] for m in (convert_to_bytes(PHASE), PHASE))
    np.testing.assert_allclose(np.exp(1j * actual), np.exp(1j * expected), atol=1e-5)


def test_the_phase_in_a_file_of_the_first_release():
    assert_true_phase(first_release.read("phase"))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("s = Concat<axis=-1>(x, silence) " + PARTS + ATAN2, -np.pi),
        (STFT + PARTS + ATAN2.replace("Sub(t, pi)", "Sub(t, one)"), -1),
        (STFT + PARTS + ATAN2.replace("Greater(im, zero)", "Greater(im, one)"), -np.pi),
        (STFT + PARTS + ATAN2.replace("Greater(im", "Greater(re"), -np.pi),
    ],
)
def test_anything_else_is_taken_at_its_word(body, expected):
    proto = phase(body, one=np.float32(1), silence=np.zeros_like(SOUND))
    assert InferenceSession(convert_to_bytes(proto)).run(None, {"x": SOUND})[0].flat[0] == pytest.approx(expected)


@pytest.mark.parametrize("hidden", [np.nan, np.inf, 1e35])
@pytest.mark.parametrize("style", ["fixed", "runtime"])
def test_a_hidden_key_has_no_effect(style, hidden):
    feeds = generated_feeds(ATTENTION)
    (expected,) = onnxruntime_session(ATTENTION).run(None, feeds)
    feeds["k"][..., 2] = hidden
    data = convert_to_bytes(ATTENTION, style)
    sessions = InferenceSession(data), InferenceSession(first_release.read(f"attention.{style}"))
    assert sessions[0].stats().replayed == 1
    for session in (*sessions, onnxruntime_session(data, replay=True)):
        np.testing.assert_allclose(session.run(None, feeds)[0], expected, atol=1e-5)


def test_a_mask_that_the_model_adds_is_still_added():
    proto = model(
        """(float[1,1,1,1] q, float[1,1,1,2] k, float[1,1,2,1] v, bool[1,1,1,2] seen) => (y) { s = MatMul(q, k)
        b = Where(seen, zero, one) m = Add(s, b) w = Softmax(m) o = MatMul(w, v) y = Transpose<perm=[0,2,1,3]>(o) }""",
        zero=np.float32(0),
        one=np.float32(1),
    )
    feeds = generated_feeds(proto) | {"seen": np.array([[[[True, False]]]])}
    data = convert_to_bytes(proto)
    assert b"MultiHeadAttention" in data
    np.testing.assert_allclose(
        *(s.run(None, feeds) for s in (InferenceSession(data), onnxruntime_session(proto))), 1e-5
    )
