"""Applications that were written for onnxruntime give its answers on ortlet, unedited."""

import json
import re
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy.signal import resample_poly
from tests.apps import programs, sources
from tests.distributions import ROOT, Environment

import ortlet

LINES = ["The quick brown fox", "jumps over the lazy dog.", "Invoice 2048: 17.50 EUR"]
SPEECH = "A rainbow is an arc of light. It appears opposite the sun."
VOICE_RATE, VAD_RATE = 22050, 16000


def python(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run(runtime, program, *arguments):
    return json.loads(python(programs.__file__, runtime, program.__name__, *arguments).splitlines()[-1])


def on_both(program, *arguments):
    return run("ortlet", program, *arguments), run("onnxruntime", program, *arguments)


@pytest.fixture
def page(tmp_path):
    """Its second line is upside down."""
    picture = Image.new("RGB", (640, 480), "white")
    for index, text in enumerate(LINES):
        line = Image.new("RGB", (560, 60), "white")
        ImageDraw.Draw(line).text((10, 8), text, "black", ImageFont.load_default(36))
        picture.paste(line.rotate(180 * (index == 1)), (40, 60 + 120 * index))
    picture.save(tmp_path / "page.png")
    return tmp_path / "page.png"


@pytest.fixture
def files(page, tmp_path):
    """By their types."""
    Image.open(page).save(tmp_path / "page.jpg")
    with zipfile.ZipFile(tmp_path / "pages.zip", "w") as archive:
        archive.write(page, page.name)
    return {
        "png": page,
        "jpeg": tmp_path / "page.jpg",
        "zip": tmp_path / "pages.zip",
        "python": programs.__file__,
        "toml": ROOT / "pyproject.toml",
        "c": ROOT / "cython_kernels" / "platform" / "thread_pool.c",
    }


def assert_identified(answers, files):
    labels, scores = zip(*answers)
    expected_labels, expected_scores = zip(*run("onnxruntime", programs.identify, *files.values()))
    assert labels == expected_labels == tuple(files)
    assert scores == pytest.approx(expected_scores, abs=1e-3)


def test_magika(files):
    assert_identified(run("ortlet", programs.identify, *files.values()), files)


def test_magika_on_a_device(files, minimal_wheel, tmp_path):
    python("-m", "ortlet", "shim", "-o", tmp_path)
    (shim,) = tmp_path.glob("onnxruntime-*.whl")
    device = Environment.create(tmp_path / "device", minimal_wheel, shim, f"magika=={version('magika')}")
    (packages,) = device.folder.glob("lib/*/site-packages")
    assert device.installed() == {"click", "magika", "numpy", "onnxruntime", "ortlet"}
    assert not list(packages.glob("onnxruntime/capi/*.so"))

    python(
        "-m", "ortlet", "convert", "--in-place", "--discard-originals", packages / "magika" / "models" / "standard_v3_3"
    )

    assert_identified(json.loads(device.run("python", programs.__file__, "shim", "identify", *files.values())), files)


def test_rapidocr(page):
    ours, theirs = on_both(programs.read_page, page)
    assert ours["lines"] == theirs["lines"] == LINES
    assert ours["boxes"] == theirs["boxes"]
    assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-3)


@pytest.fixture(scope="module")
def speech():
    """Sentence by sentence, as ortlet speaks it."""
    return run("ortlet", programs.speak, sources.voice(), SPEECH)


def test_piper(speech):
    expected = run("onnxruntime", programs.speak, sources.voice(), SPEECH)
    assert len(expected) == 2
    for ours, theirs in zip(speech, expected, strict=True):
        assert len(ours) == len(theirs) > VOICE_RATE
        assert np.linalg.norm(np.subtract(ours, theirs)) < 1e-3 * np.linalg.norm(theirs)


def test_pipers_arabic_and_hebrew():
    texts = ["ذهب الولد إلى المدرسة في الصباح", "הילד הלך לבית הספר בבוקר"]
    ours, theirs = on_both(programs.add_vowels, *texts)
    assert ours == theirs
    assert all(len(marked) > 1.3 * len(bare) for marked, bare in zip(ours, texts))


def chances_of_speech(runtime, sound, rate):
    """Streams as silero-vad does: 32 ms at a time, each after the last 4 ms of the one before."""
    session, size, overlap = runtime.InferenceSession(sources.silero()), rate * 32 // 1000, rate * 4 // 1000
    state, chances = np.zeros((2, 1, 128), np.float32), []
    for start in range(overlap, len(sound) - size, size):
        feeds = {"input": sound[None, start - overlap : start + size], "state": state, "sr": np.array(rate)}
        chance, state = session.run(None, feeds)
        chances.append(chance.item())
    return np.array(chances)


@pytest.mark.parametrize("rate", [VAD_RATE, VAD_RATE // 2])
def test_silero_vad(speech, rate):
    second = np.zeros(VOICE_RATE)
    sound = resample_poly(np.concatenate([second, *speech, second]), rate, VOICE_RATE).astype(np.float32)
    chances = chances_of_speech(ortlet, sound, rate)
    np.testing.assert_allclose(chances, chances_of_speech(onnxruntime, sound, rate), atol=1e-4)
    assert chances[:25].max() < 0.5 < np.median(chances[35:-35])
    assert chances[-15:].max() < 0.5


def embed(runtime, model, sentences):
    """Each word must be a whole token."""
    vocabulary = json.loads(Path(sources.minilm("tokenizer.json")).read_bytes())["model"]["vocab"]
    ids = np.zeros((len(sentences), 16), np.int64)
    for row, sentence in zip(ids, sentences):
        words = ["[CLS]", *re.findall(r"\w+|\S", sentence.lower()), "[SEP]"]
        row[: len(words)] = [vocabulary[word] for word in words]
    mask = np.sign(ids)
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    (tokens,) = runtime.InferenceSession(model).run(None, feeds)
    sums = (tokens * mask[..., None]).sum(1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def with_unsigned_weights(path):
    """The same model for onnxruntime, whose sums of unsigned by signed bytes saturate on x86 without VNNI."""
    model = onnx.load(path)
    for stored in model.graph.initializer:
        if stored.data_type == onnx.TensorProto.INT8:  # weights and their zero points
            unsigned = onnx.numpy_helper.to_array(stored).view(np.uint8) ^ np.uint8(128)
            stored.CopyFrom(onnx.numpy_helper.from_array(unsigned, stored.name))
    model.graph.ClearField("value_info")
    return model.SerializeToString()


# Where activations are quantized as they are made, a difference in the last bit can move one by a whole step.
@pytest.mark.parametrize(("file", "distance"), [("model.onnx", 1e-5), ("model_quantized.onnx", 0.15)])
def test_minilm(file, distance):
    sentences = ["A cat sleeps on the sofa.", "The kitten is asleep on a couch.", "Interest rates rose again in May."]
    path = sources.minilm(f"onnx/{file}")
    ours, theirs = embed(ortlet, path, sentences), embed(onnxruntime, with_unsigned_weights(path), sentences)
    assert np.linalg.norm(ours - theirs, axis=1).max() < distance
    assert ours[0] @ ours[1] > 0.5 > 0.2 > ours[0] @ ours[2]
