import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from tests.full.models import model
from tests.full.quantizer.test_pipeline import CNN, CNN_WEIGHTS, samples, with_a_fragile_layer

from ortlet_full.cli.quantize import print_report
from ortlet_full.quantizer.report import Report


@pytest.fixture
def files(ortlet):
    onnx.save(proto := with_a_fragile_layer(), "model.onnx")
    Path("samples").mkdir()
    for number, feeds in enumerate(samples(proto)):
        np.savez(f"samples/{number}.npz", **feeds)


def test_the_report(ortlet, files):
    lines = ortlet.lines("quantize", "model.onnx", "--to", "INT8", "--calibrate", "samples", "--max-error", "0.05")
    assert lines[:2] == ["model.onnx -> model.int8.ort", "scheme int8, static and per channel"]
    assert [line.split()[0] for line in lines[2:5]] == ["size", "time", "error"]
    assert lines[5:7] == ["measured on 2 of 10 samples, held out from calibration", "left in float 1 of 3 layers"]
    assert lines[8].startswith("b 0.") and lines[8].endswith("left in float")
    assert ortlet("run", "model.int8.ort").status == 0


def test_pictures_calibrate_as_their_pixels_do(ortlet):
    onnx.save(model(CNN.replace("1,3,8,8", "1,3,H,W"), **CNN_WEIGHTS), "model.onnx")
    Path("photos").mkdir(), Path("arrays").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (5, 8, 8, 3), np.uint8)):
        Image.fromarray(pixels).save(f"photos/{number}.PNG")
        np.savez(f"arrays/{number}.npz", x=np.float32(pixels.transpose(2, 0, 1)[None]))
    command = "quantize", "model.onnx", "--to", "int8", "--calibrate"
    lines = ortlet.lines(*command, "photos", "--normalize", "none", "--shape", "1,3,8,8", "-o", "photos.ort")
    assert "last picture 8x8 PNG, RGB as NCHW, left at 0..255" in lines
    ortlet.lines(*command, "arrays", "-o", "arrays.ort")
    assert Path("photos.ort").read_bytes() == Path("arrays.ort").read_bytes()
    Path("photos/5.jpg").write_text("text")
    assert "5.jpg' cannot be a sample: it is not a" in ortlet.message(*command, "photos")


def test_samples_may_only_measure(ortlet, files):
    given = ["--calibrate", "samples/0.npz", "samples/1.npz", "--dynamic", "-o", "out/small.onnx"]
    assert "measured on 2 of 2 samples" in ortlet.lines("quantize", "model.onnx", "--to", "int8", *given)
    assert "DynamicQuantizeLinear" in {node.op_type for node in onnx.load("out/small.onnx").graph.node}


@pytest.mark.parametrize(("output", "message"), [("model.onnx", "is the source itself"), ("samples", "is a folder")])
def test_nothing_is_overwritten(ortlet, files, output, message):
    before = Path("model.onnx").read_bytes()
    assert message in ortlet.message("quantize", "model.onnx", "--to", "int4", "-o", output)
    assert Path("model.onnx").read_bytes() == before


@pytest.mark.parametrize(("seconds", "is_said"), [(0.5, False), (1.01, False), (2, True)])
def test_a_slower_result_is_pointed_out(seconds, is_said, capsys):
    print_report("title", Report("int8", 4, 1, "samples", 0.1, 1, seconds))
    assert ("slower than the float model: it takes 2.00 times as long" in capsys.readouterr().out) == is_said


def test_a_terminal_shows_progress(ortlet, files, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    outcome = ortlet("quantize", "model.onnx", "--to", "int8", "--calibrate", "samples")
    assert outcome.status == 0
    assert "Samples" in outcome.err and "Layers" in outcome.err


def test_onnxruntime_is_not_needed(files):
    program = "import sys; sys.modules['onnxruntime'] = None; import ortlet_full as f; "
    subprocess.run(
        [sys.executable, "-c", program + "f.quantize('model.onnx', 'a.ort', calibrate='samples')"], check=True
    )
    assert Path("a.ort").exists()
