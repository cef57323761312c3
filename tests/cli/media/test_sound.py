import struct
import wave
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

SAMPLES = np.array([0, 0.5, -1, 0.25, -0.125])
STEREO = np.stack([SAMPLES, SAMPLES[::-1]])
PCM_GUID = bytes.fromhex("0100000000001000800000aa00389b71")
BYTES_24 = b"".join(int(sample * 2**23).to_bytes(3, "little", signed=True) for sample in SAMPLES)


def riff(header, body, size=None):
    chunks = b"LIST\3\0\0\0odd\0fmt " + struct.pack("<I", len(header)) + header
    chunks += b"data" + struct.pack("<I", len(body) if size is None else size) + body
    Path("s.wav").write_bytes(b"RIFF" + struct.pack("<I", 4 + len(chunks)) + b"WAVE" + chunks)


@pytest.mark.parametrize(
    ("kind", "scale", "zero"), [("u1", 128, 128), ("i2", 2**15, 0), ("i4", 2**31, 0), ("f4", 1, 0), ("f8", 1, 0)]
)
def test_every_type_of_sample(fed, kind, scale, zero):
    wavfile.write("S.WAV", 10, (SAMPLES * scale + zero).astype(kind))
    actual, line = fed("float[N, T]", "-i", "S.WAV")
    assert actual.tolist() == [SAMPLES.tolist()] and line.endswith("S.WAV: 0.50 s at 10 Hz (not resampled)")


def test_24_bits(fed):
    with wave.open("s.wav", "wb") as file:
        file.setparams((1, 3, 8000, 0, "NONE", ""))
        file.writeframes(BYTES_24)
    assert fed("float[T]", "-i", "s.wav")[0].tolist() == SAMPLES.tolist()


@pytest.mark.parametrize("size", [None, 0, 0xFFFFFFFF])
def test_the_extensible_form_with_other_chunks_and_as_written_to_a_pipe(fed, size):
    riff(struct.pack("<HHIIHHHHI", 0xFFFE, 1, 8000, 24000, 3, 24, 22, 24, 4) + PCM_GUID, BYTES_24, size)
    assert fed("float[T]", "-i", "s.wav")[0].tolist() == SAMPLES.tolist()


@pytest.mark.parametrize(
    ("declared", "expected", "said"),
    [
        ("float[N, 1, T]", STEREO.mean(0)[None, None], "2 channels mixed into one"),
        ("float[1, 2, T]", STEREO[None], "stereo"),
        ("float[T, 2]", STEREO.T, "stereo"),
        ("float[N, 3]", STEREO.mean(0)[None, :3], "cut to 3 samples"),
        ("float[2, 7]", np.pad(STEREO, [(0, 0), (0, 2)]), "padded with silence to 7 samples"),
        ("int16[2, T]", STEREO * 32768, "stereo"),
    ],
)
def test_shapes(fed, declared, expected, said):
    wavfile.write("s.wav", 8000, (STEREO.T * 32768).astype("i2"))
    actual, line = fed(declared, "-i", "s.wav")
    assert actual.tolist() == expected.tolist() and line.endswith(said)


@pytest.mark.parametrize(
    ("declared", "encoding", "channels", "body", "message"),
    [
        ("float[N, 80, 3000]", 1, 1, b"12", "give features as a .npy file"),
        ("float[N, T, 80]", 1, 1, b"12", "give features as a .npy file"),
        ("int64[T]", 1, 1, b"12", "floats or int16"),
        ("float[T]", 7, 1, b"12", "(format 7) are compressed or damaged"),
        ("float[T]", 1, 0, b"12", "compressed or damaged"),
        ("float[T]", 1, 1, b"", "no samples"),
    ],
)
def test_refusals(refusal, declared, encoding, channels, body, message):
    riff(struct.pack("<HHIIHH", encoding, channels, 8000, 16000, 2, 16), body)
    assert message in refusal(declared, "-i", "s.wav")
