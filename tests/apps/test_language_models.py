"""The guide's chat and its transcription, on real weights."""

import io
import runpy
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from tests.apps import llama, sources
from tests.distributions import ROOT
from tests.full.models import onnxruntime_session
from tests.prerequisites import downloading
from tokenizers import Tokenizer

from ortlet import cli
from ortlet.generate import ModelFolder

EXAMPLE = ROOT / "examples" / "whisper" / "transcribe.py"
SPOKEN = "The weather is very nice today, and we are going to the park."


def fetch(repository, *patterns):
    with downloading():
        return Path(snapshot_download(repository, allow_patterns=["*.json", *patterns]))


def onnxruntimes_tokens(session, prompt, count, feeds):
    """Greedily, with a cache that is passed on by hand."""
    shapes = {value.name: value.shape for value in session.get_inputs()}
    feeds |= {name: np.zeros((1, x[1], 0, x[3]), np.float32) for name, x in shapes.items() if name.startswith("past")}
    pasts = [value.name.replace("present", "past_key_values") for value in session.get_outputs()[1:]]
    tokens = []
    for step in range(count):
        feeds |= {"input_ids": [tokens[-1:] or prompt], "use_cache_branch": [step > 0]}
        feeds |= {"attention_mask": [[1] * (len(prompt) + step)]}
        logits, *cache = session.run(None, {name: np.asarray(feeds[name]) for name in shapes})
        feeds |= {name: x for name, x in zip(pasts, cache) if not (step and "encoder" in name)}
        tokens.append(int(logits[0, -1].argmax()))
    return tokens


@pytest.mark.slow
def test_a_chat_says_what_onnxruntimes_greedy_tokens_say(tmp_path, capsys, monkeypatch):
    checkpoint = fetch("HuggingFaceTB/SmolLM2-135M-Instruct", "*.safetensors")
    for file in checkpoint.glob("*.json"):
        (tmp_path / file.name).symlink_to(file)
    (tmp_path / "model.onnx").write_bytes(llama.export(checkpoint))
    session = onnxruntime_session(tmp_path / "model.onnx")
    tokenizer = Tokenizer.from_file(tmp_path / "tokenizer.json").compile()
    questions, replies = ["What is the capital of France?", "Describe it."], []
    text = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n"
    for question in questions:
        text += f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        tokens = [*onnxruntimes_tokens(session, tokenizer.encode(text).ids, 40, {}), 2]
        replies.append(tokenizer.decode(tokens[: tokens.index(2)]))
        text += f"{replies[-1]}<|im_end|>\n"
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(questions)))
    assert cli.main(["chat", str(tmp_path), "--max-tokens", "40", "--threads", "1"]) == 0
    assert capsys.readouterr().out == "".join(f"{reply}\n" for reply in replies)
    assert "Paris" in replies[0]


@pytest.mark.slow
def test_whisper_gives_its_text_and_onnxruntimes_tokens(tmp_path):
    from piper import PiperVoice, SynthesisConfig

    folder = fetch("Xenova/whisper-tiny", "onnx/encoder_model.onnx", "onnx/decoder_model_merged.onnx")
    speech = str(tmp_path / "speech.wav")
    with wave.open(speech, "wb") as file:
        PiperVoice.load(sources.voice()).synthesize_wav(SPOKEN, file, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    printed = subprocess.run([sys.executable, EXAMPLE, folder, speech], stdout=subprocess.PIPE, text=True).stdout
    assert printed == f"{SPOKEN}\n"

    example = runpy.run_path(str(EXAMPLE))
    heard = {"input_features": example["log_mel"](example["read_wav"](speech), 80)}
    (states,) = onnxruntime_session(folder / "onnx" / "encoder_model.onnx").run(["last_hidden_state"], heard)
    decoder, prompt = onnxruntime_session(folder / "onnx" / "decoder_model_merged.onnx"), [50258, 50259, 50359, 50363]
    generator = ModelFolder(folder).generator()
    generator.encode(heard)
    tokens = [*generator.generate(prompt, max_tokens=50, stop=[50257]), 50257]
    assert tokens == onnxruntimes_tokens(decoder, prompt, len(tokens), {"encoder_hidden_states": states})


@pytest.mark.parametrize(("width", "channels", "rate"), [(1, 1, 8000), (2, 2, 44100), (3, 1, 48000), (4, 2, 16000)])
def test_the_example_reads_any_width_and_rate(tmp_path, width, channels, rate):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate // 10) / rate)

    numbers = np.repeat(tone(rate) * 2 ** (8 * width - 1) + 128 * (width == 1), channels).round().astype("<i8")
    with wave.open(str(tmp_path / "tone.wav"), "wb") as file:
        file.setparams((channels, width, rate, 0, "NONE", ""))
        file.writeframes(numbers.view(np.uint8).reshape(-1, 8)[:, :width].tobytes())
    sound = runpy.run_path(str(EXAMPLE))["read_wav"](str(tmp_path / "tone.wav"))
    np.testing.assert_allclose(sound, tone(16000), atol=max(4 / 256**width, 1e-6))
