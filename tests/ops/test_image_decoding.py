import sys
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from tests.ops.harness import check, floats, make_model, on_reference, run

from ortlet import InferenceSession, SessionOptions
from ortlet.errors import Fail, InvalidArgument, InvalidGraph, Unsupported
from ortlet_full import convert_to_bytes

PIXELS = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)


def encoded(format, mode="RGB", pixels=PIXELS):
    file = BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, format)
    return np.frombuffer(file.getvalue(), np.uint8)


@pytest.mark.parametrize("pixel_format", ["RGB", "BGR", "Grayscale"])
@pytest.mark.parametrize(
    ("format", "mode"), [("JPEG", "CMYK"), ("PNG", "RGBA"), ("PNG", "P"), ("BMP", "1"), ("TIFF", "L"), ("PPM", "RGB")]
)
def test_pictures_of_any_mode(pixel_format, format, mode):
    check("ImageDecoder", [encoded(format, mode)], pixel_format=pixel_format, oracle=on_reference)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_of_gray_give_their_high_bytes(format):
    stream = encoded(format, "I;16", np.uint16([[0, 255, 256, 40_000, 65_535]]))
    assert run("ImageDecoder", [stream], pixel_format="Grayscale")[0].ravel().tolist() == [0, 0, 1, 156, 255]


@pytest.mark.parametrize("stream", [encoded("PNG")[:0], encoded("PNG")[:200], encoded("JPEG")[:700], encoded("GIF")])
def test_what_cannot_be_decoded_is_an_empty_picture(stream):
    assert run("ImageDecoder", [stream])[0].shape == (0, 0, 3)


def test_a_small_file_cannot_pass_the_memory_limit():
    model, feeds = make_model("ImageDecoder", [encoded("PNG", "L", np.zeros((2000, 2000), np.uint8))])
    options = SessionOptions()
    options.add_session_config_entry("session.memory_limit", str(1 << 20))
    with pytest.raises(Fail, match="a picture of 2000x2000"):
        InferenceSession(convert_to_bytes(model), options).run(None, feeds)


def test_without_pillow_a_model_converts_but_does_not_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    data = convert_to_bytes(make_model("ImageDecoder", [np.uint8([1])])[0])
    with pytest.raises(Unsupported, match=r"ImageDecoder.*needs Pillow.*ortlet\[images\]"):
        InferenceSession(data)


def test_what_is_refused():
    with pytest.raises(InvalidGraph, match="pixel_format is 'HSV'"):
        run("ImageDecoder", [encoded("PNG")], pixel_format="HSV")
    with pytest.raises(InvalidArgument, match="a vector of uint8"):
        run("ImageDecoder", [floats(3)])
