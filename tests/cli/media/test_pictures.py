import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
PLANES = PIXELS.transpose(2, 0, 1)
GREY = np.asarray(Image.fromarray(PIXELS).convert("L"))


@pytest.fixture(autouse=True)
def picture(ortlet):
    Image.fromarray(PIXELS).save("p.png")


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("float[N, 3, 6, 8]", PLANES[None] / 255),
        ("float[N, C, 6, 8]", PLANES[None] / 255),
        ("float[N, 6, 8, 3]", PIXELS[None] / 255),
        ("float16[3, 6, 8]", PLANES / 255),
        ("double[2, 3, 6, 8]", np.stack([PLANES, PLANES]) / 255),
        ("uint8[6, 8, 3]", PIXELS),
        ("int32[1, 6, 8, 3]", PIXELS[None]),
        ("int8[1, 6, 8, 3]", PIXELS[None] - 128.0),
        ("float[1, 1, 6, 8]", GREY[None, None] / 255),
        ("uint8[N, 6, 8]", GREY[None]),
        ("uint8[6, 8]", GREY),
        ("uint8[6, 8, 4]", np.dstack([PIXELS, np.full((6, 8), 255)])),
    ],
)
def test_layouts_and_types(fed, declared, expected):
    actual, _ = fed(declared, "-i", "p.png")
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, atol=5e-4 if "float16" in declared else 1e-6)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("ImageNet", (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        ("signed", PIXELS / 127.5 - 1),
        ("unit", PIXELS / 255),
        ("none", PIXELS),
    ],
)
def test_normalizing(fed, choice, expected):
    assert_allclose(fed("float[6, 8, 3]", "-i", "p.png", "--normalize", choice)[0], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["P.JPG", "p.tiff", "p.webp"])
def test_a_photo_is_turned_and_resized_and_that_is_said(fed, name):
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was on its side: what is stored on the left belongs at the top
    Image.fromarray(np.uint8([[0] * 32 + [255] * 32] * 16)).save(name, exif=exif, quality=100)
    actual, line = fed("float[1, 3, 8, 2]", "-i", name)
    assert actual[0, :, :3].max() < 0.02 and actual[0, :, 5:].min() > 0.98
    assert f"{name}: 16x64" in line
    assert line.endswith("turned by EXIF, resized to 2x8, RGB as NCHW, scaled to 0..1 (see --normalize)")


@pytest.mark.parametrize("name", ["p.bmp", "p.TIF", "p.ppm", "p.gif"])
def test_other_formats(fed, name):
    Image.fromarray(PIXELS).save(name)
    assert_array_equal(fed("uint8[6, 8, 3]", "-i", name)[0], PIXELS)


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("p.png", Image.fromarray(GREY)),
        ("p.png", Image.fromarray(GREY).convert("LA")),
        ("p.png", Image.fromarray(GREY).convert("P")),
        ("p.tif", Image.fromarray(GREY).convert("CMYK")),
        *((f"p.{kind}", Image.fromarray(GREY * np.uint16(257))) for kind in ("png", "tif", "pgm")),
    ],
)
def test_every_kind_of_pixel_gives_the_same(fed, name, picture):
    picture.save(name)
    assert_array_equal(fed("uint8[3, 6, 8]", "-i", name)[0], [GREY] * 3)


def test_what_is_transparent_is_white(fed):
    Image.fromarray(np.uint8([[[9, 9, 9, 0], [9, 9, 9, 255]]])).save("alpha.png")
    Image.fromarray(np.uint8([[7, 9]])).convert("P").save("palette.png", transparency=7)
    for name in ("alpha.png", "palette.png"):
        actual, line = fed("uint8[1, 1, 1, 2]", "-i", name)
        assert actual.ravel().tolist() == [255, 9] and "laid on white" in line


@pytest.mark.parametrize(
    ("size", "declared", "words", "shape"),
    [
        ((451, 300), "float[N, 3, H, W]", [], (1, 3, 288, 448)),
        ((4000, 100), "float[N, 3, H, W]", [], (1, 3, 32, 1024)),
        ((200, 24), "float[N, 3, 48, W]", [], (1, 3, 48, 384)),
        ((200, 100), "float[N, 3, H, W]", ["--dim", "W=64"], (1, 3, 32, 64)),
        ((200, 100), "float[N, 3, H, W]", ["--shape", "2,3,5,7"], (2, 3, 5, 7)),
    ],
)
def test_free_sizes(fed, size, declared, words, shape):
    Image.new("RGB", size).save("p.png")
    assert fed(declared, "-i", "p.png", *words)[0].shape == shape


@pytest.mark.parametrize(
    ("declared", "words", "message"),
    [
        ("float[1, 784]", ["-i", "p.png"], "p.png, for input 'x': the shape [1, 784] is not that of a picture"),
        ("float[1, 5, 6, 8]", ["-i", "p.png"], "with 1, 3 or 4 channels"),
        ("string[1]", ["-i", "p.png"], "only a JSON or NumPy file can give a tensor(string)"),
        ("float[6, 8, 3]", ["-i", "cut.png"], "cannot be decoded"),
        ("float[6, 8, 3]", ["-i", "floats.tif"], "of no known range"),
        ("float[6, 8, 1]", ["-i", "p.png", "--normalize", "imagenet"], "is for 3 channels, and the input has 1"),
        ("uint8[6, 8, 3]", ["-i", "p.png", "--normalize", "imagenet"], "for an input that takes floats"),
        ("float[6, 8, 3]", ["--normalize", "imagenet"], "--normalize needs a picture"),
    ],
)
def test_refusals(refusal, declared, words, message):
    Path("cut.png").write_bytes(Path("p.png").read_bytes()[:100])
    Image.new("F", (2, 2)).save("floats.tif")
    assert message in refusal(declared, *words)


def test_without_pillow(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert "pip install 'ortlet[images]'" in refusal("float[6, 8, 3]", "-i", "p.png")
