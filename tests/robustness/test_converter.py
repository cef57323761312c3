"""What can befall a conversion, beyond the bad sources of tests/full."""

import os
from contextlib import suppress

import onnx
import pytest
from tests import corpus
from tests.api.models import parse
from tests.format import handmade

import ortlet_full
from ortlet import InferenceSession, InvalidGraph, OrtletError, cli


def interrupt(*arguments):
    raise KeyboardInterrupt


@pytest.mark.parametrize("moment", ["fsync", "replace"])
def test_an_interrupt_leaves_the_older_file_and_nothing_else(moment, tmp_path, monkeypatch):
    path = tmp_path / "model.ort"
    path.write_bytes(b"older")
    monkeypatch.setattr(os, moment, interrupt)
    with pytest.raises(KeyboardInterrupt, match=r"^$"):
        ortlet_full.convert(corpus.CASES["gemm"].onnx_path, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"older"]


def test_the_command_says_that_it_was_interrupted(tmp_path, monkeypatch, capsys):
    path, original = tmp_path / "model.onnx", corpus.CASES["gemm"].onnx_path.read_bytes()
    path.write_bytes(original)
    monkeypatch.setattr(os, "fsync", interrupt)
    assert cli.main(["convert", "--in-place", "--discard-originals", str(path)]) == 130
    assert capsys.readouterr().err == "ortlet: interrupted\n"
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [original]


@pytest.mark.parametrize("op", ["Relu,Abs", "Relu#", "Relu\n;1;Abs", 'Relu"); exit(); ("'])
def test_a_models_names_cannot_write_a_config(op, tmp_path, capsys):
    model, config = tmp_path / "model.ort", tmp_path / "model.config"
    model.write_bytes(handmade.file(handmade.graph([handmade.node(op, ["x"], ["y"])], outputs=["y"])))
    assert cli.main(["config", str(model), "-o", str(config)]) == 1
    assert "operator" in capsys.readouterr().err
    assert not config.exists()


@pytest.mark.parametrize(
    ("call", "is_standard"),
    [
        ("Concat<axis=0>(x, x)", True),
        ("MaxPool<kernel_shape=[1, 1]>(x)", True),
        ("LeakyRelu<alpha=0.5>(x)", True),
        ("com.microsoft.QuickGelu<alpha=0.5>(x)", False),
        ("com.microsoft.FusedConv<strides=[1, 1]>(x, x)", False),
        ("Relu<unheard=1>(x)", False),
    ],
)
def test_an_attribute_of_every_other_kind(call, is_standard):
    model = parse(f"(float[1, 1, 2, 2] x) => (float[] y) {{ y = {call} }}")
    model.opset_import.add(domain="com.microsoft", version=1)
    (attribute,) = model.graph.node[0].attribute
    for kind in set(onnx.AttributeProto.AttributeType.values()) - {attribute.type}:
        attribute.type = kind
        refusal = pytest.raises(InvalidGraph, match=f"node.*'{attribute.name}' must be of kind")
        with refusal if is_standard else suppress(OrtletError):
            InferenceSession(model.SerializeToString()).run(None, {"x": [[[[1, 2], [3, 4]]]]})
