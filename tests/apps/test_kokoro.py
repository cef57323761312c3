"""Kokoro's vocoder feeds the phase of an STFT to a network, so a wrong turn of it is heard."""

import numpy as np
import onnx
import pytest
from tests.apps import sources
from tests.full.models import onnxruntime_session

import ortlet
import ortlet_full

HELLO_WORLD = [0, 50, 83, 54, 156, 57, 135, 3, 16, 65, 156, 87, 158, 54, 46, 4, 0]


def average_style(source):
    """Random styles give noise. Training moves a layer's weights by about its bias times the mean of its input."""
    graph = onnx.load(source).graph
    constants = {entry.name: entry for entry in graph.initializer}
    halves = {"/decoder/Slice_output_0": [], "/encoder/Slice_output_0": []}
    for node in graph.node:
        if node.op_type == "Gemm" and node.input[0] in halves:
            weights, bias = (onnx.numpy_helper.to_array(constants[name]) for name in node.input[1:])
            halves[node.input[0]].append(bias @ weights / (bias @ bias))
    means = [np.mean(layers, 0) for layers in halves.values()]
    return np.concatenate([0.15 * mean / mean.std() for mean in means])[None]


def spectrum(sound):
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 1024)[::256]
    return np.abs(np.fft.rfft(frames * np.hanning(1024)))


@pytest.mark.slow
def test_speech_has_the_loudness_and_spectrum_that_it_has_in_onnxruntime(tmp_path):
    source, converted = sources.from_hub("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"), tmp_path / "k.ort"
    feeds = {"input_ids": np.array([HELLO_WORLD]), "style": average_style(source), "speed": np.float32([1])}
    (expected,) = onnxruntime_session(source).run(None, feeds)
    with pytest.warns(UserWarning, match="STFT"):
        ortlet_full.convert(source, converted)
    for open_session in (ortlet.InferenceSession, onnxruntime_session):
        (actual,) = open_session(str(converted)).run(None, feeds)
        assert actual.std() == pytest.approx(expected.std(), rel=0.06)
        # onnxruntime is 9% away from itself when its optimizations are on. A phase of -pi is 34% away.
        assert np.linalg.norm(spectrum(actual) - spectrum(expected)) < 0.2 * np.linalg.norm(spectrum(expected))
