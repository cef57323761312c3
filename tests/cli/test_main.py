"""What all commands share: finding them, reporting mistakes, and keeping a model's text harmless."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from tests import corpus
from tests.api.models import parse

from ortlet import __version__

CASE = corpus.CASES["conv_bn_act"]
FIXED = CASE.file("fixed").path
COMMANDS = ["run", "bench", "inspect"]


def test_help_and_version(ortlet):
    assert ortlet.lines("--version") == [f"ortlet {__version__}"]
    assert {line.partition(" ")[0] for line in ortlet.lines("--help")} >= {*COMMANDS, "test", "convert", "shim"}
    assert ortlet().status == ortlet("frobnicate").status == ortlet("run").status == 2


def test_convert_then_run(ortlet):
    assert ortlet("convert", CASE.onnx_path, "-o", "m.ort").status == 0
    assert "Outputs" in ortlet.lines("run", "m.ort")


def test_without_the_full_build(ortlet, without_full_build):
    assert "`ortlet convert` comes with ortlet-full" in ortlet.message("convert", "model.onnx")
    assert "ortlet-full" in " ".join(ortlet.lines("--help"))
    quoted = f'"{CASE.onnx_path}"' if os.name == "nt" else shlex.quote(str(CASE.onnx_path))
    assert f"ortlet convert {quoted}" in ortlet.message("run", CASE.onnx_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_files_that_are_no_model(ortlet, command):
    Path("page.ort").write_text("<!DOCTYPE html>")
    Path("half.ort").write_bytes(FIXED.read_bytes()[:1000])
    assert "'absent.ort' does not exist" in ortlet.message(command, "absent.ort")
    assert "folder" in ortlet.message(command, ".")
    assert "HTML" in ortlet.message(command, "page.ort")
    assert "half.ort" in ortlet.message(command, "half.ort")


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unsupported_operator(ortlet, command):
    Path("m.ort").write_bytes(FIXED.read_bytes().replace(b"Softmax", b"Hardmin"))
    assert "Hardmin" in ortlet.message(command, "m.ort")


@pytest.mark.parametrize(
    "words", [["run", "-o", "y.npz"], ["run", "--fetch", "other"], ["bench", "-n", "1"], ["inspect"]]
)
def test_a_models_text_cannot_drive_the_terminal(ortlet, save, words):
    text = "\x1b]0;title\x07\x9b2J\r\n\u202e猫"
    model = parse("(string[N] x) => (string[N] y) { y = Identity(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = f"x{text}"
    model.graph.output[0].name = model.graph.node[0].output[0] = f"y{text}"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = model.producer_name = model.doc_string = text
    onnx.helper.set_model_props(model, {text: text})
    _, out, err = ortlet(*words, save(model))
    assert r"\x1b]0;title\x07\x9b2J\r\n\u202e猫" in (out or err)
    assert (out + err).replace("\n", "").isprintable()


def test_a_terminal_that_has_only_ascii(save, tmp_path):
    model = parse("(float x) => (float y) { y = Relu(x) }")
    model.producer_name = "猫"
    command = [sys.executable, "-m", "ortlet", "inspect", tmp_path / save(model)]
    assert rb"\u732b" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "ortlet", "inspect", FIXED], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    "words",
    [
        ["run", FIXED, "-i", FIXED.with_name("io.npz"), "-o", "out.npz"],
        ["bench", FIXED, "-n", "2"],
        ["inspect", FIXED],
        ["test", FIXED],
    ],
    ids=lambda words: words[0],
)
def test_no_command_needs_numpy(words, tmp_path):
    script = "import sys, ortlet.cli; sys.modules['numpy'] = None; sys.exit(ortlet.cli.main())"
    done = subprocess.run([sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
