"""Prints what is said in a WAV file: python transcribe.py FOLDER speech.wav

FOLDER is an ONNX export of Whisper, such as Xenova/whisper-tiny. It needs NumPy and `ortlet[chat]`.
"""

import argparse
import sys
import wave

import numpy as np
from tokenizers import Tokenizer

import ortlet
from ortlet.generate import ModelFolder, Sampler

RATE, WINDOW, HOP, CLIP = 16_000, 400, 160, 30 * 16_000  # in samples; Whisper hears 30 seconds at a time
LONGEST_TEXT = 224  # tokens for one clip


def read_wav(path):
    """One channel at Whisper's rate, from whole numbers of any width."""
    with wave.open(path) as file:
        channels, width, rate = file.getparams()[:3]
        data = file.readframes(file.getnframes())
    frames = len(data) // (channels * width)
    if frames * RATE < rate:
        return np.zeros(0)
    digits = np.frombuffer(data, np.uint8, frames * channels * width).reshape(frames, channels, width)
    top = digits[..., -1] - 128.0 if width == 1 else digits[..., -1].view(np.int8)  # only single bytes have no sign
    sound = (top + digits[..., :-1] @ 256.0 ** np.arange(1 - width, 0)).mean(1) / 128
    length = frames * RATE // rate
    return np.fft.irfft(np.fft.rfft(sound), length) * length / frames


def mel_filters(bands):
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz, its mel 15, and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    bins = np.fft.rfftfreq(WINDOW, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(bins, three, [0, 2 / (three[2] - three[0]), 0]) for three in corners])


def log_mel(clip, bands):
    padded = np.pad(np.pad(clip, (0, CLIP - len(clip))), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[:CLIP:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(mel_filters(bands) @ power.T, 1e-10))
    return np.float32(np.maximum(levels, levels.max() - 8) / 4 + 1)[None]


def transcribe(folder, sound):
    """Yields the text of each 30 seconds."""
    generator, settings = folder.generator(), folder.read_json("generation_config.json")
    tokenizer = Tokenizer.from_file(folder.path / "tokenizer.json").compile()
    config = folder.read_json("config.json")
    bands, others = config["num_mel_bins"], {*range(config["vocab_size"])} - {*settings.get("lang_to_id", {}).values()}
    only_languages = Sampler(temperature=0, banned=others)
    for start in range(0, len(sound), CLIP):
        generator.encode({"input_features": log_mel(sound[start : start + CLIP], bands)})
        prompt = [settings["decoder_start_token_id"]]
        if settings.get("is_multilingual"):
            prompt += [next(generator.generate(prompt, sampler=only_languages)), settings["task_to_id"]["transcribe"]]
        prompt.append(settings["no_timestamps_token_id"])
        tokens = generator.generate(prompt, max_tokens=LONGEST_TEXT, stop=folder.stop_tokens, sampler=folder.sampler())
        yield tokenizer.decode(list(tokens)).strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("folder")
    parser.add_argument("wav")
    parser.add_argument("--variant", default="", help="such as quantized, for encoder_model_quantized.onnx")
    args = parser.parse_args()
    try:
        sound = read_wav(args.wav)
        for text in transcribe(ModelFolder(args.folder, args.variant), sound):
            print("".join(filter(str.isprintable, text)))
    except (wave.Error, EOFError) as error:
        sys.exit(f"{args.wav} is not a WAV file of whole numbers (PCM): {error}")
    except (OSError, ortlet.OrtletError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
