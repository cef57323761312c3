"""`ortlet inspect`."""

import json

from tests import corpus
from tests.api.models import parse

import ortlet_full


def test_report(ortlet, save):
    model = save("(float[N, ?] x, float[1] k) => (float[N, ?] y) <float[1] k = {2}> { y = Mul(x, k) }")
    lines = ortlet.lines("inspect", model)
    assert lines[1].startswith("format ORT, version 6")
    assert lines[lines.index("opsets ai.onnx 20") + 1 :] == [
        "nodes 1",
        "initializers 1 (4 bytes)",
        "Inputs",
        "x tensor(float) [N, ?]",
        "Overridable initializers",
        "k tensor(float) [1]",
        "Outputs",
        "y tensor(float) [N, ?]",
        "Operators",
        "Mul 1",
    ]


def test_a_long_formula_is_left_to_json(ortlet, save):
    formula = "floor(height/8)*floor(width/8) + floor(height/16)*floor(width/16)"
    source = parse("(float[N, M] x) => (float[N, M] y) { y = Relu(x) }")
    source.graph.output[0].type.tensor_type.shape.dim[1].dim_param = formula
    lines = ortlet.lines("inspect", save(source))
    shown, explanation = lines[lines.index("Outputs") + 1 :][:2]
    assert shown == "y tensor(float) [N, <formula>]" and "`ortlet run` shows its value" in explanation
    assert json.loads(ortlet("inspect", "model.ort", "--json").out)["outputs"][0]["shape"] == ["N", formula]


def test_counts_include_subgraphs(ortlet):
    facts = json.loads(ortlet("inspect", corpus.CASES["subgraph_records"].file("runtime").path, "--json").out)
    assert facts["operators"] == {"Conv": 3, "Clip": 1, "If": 1, "Relu": 1, "Sigmoid": 1}
    assert (facts["nodes"], facts["subgraphs"], facts["saved_optimizations"]) == (7, 2, {"ConvAct": 3})


def test_onnx_is_shown_as_converted(ortlet):
    lines = ortlet.lines("inspect", corpus.CASES["conv_bn_act"].onnx_path)
    assert lines[1].startswith("format ONNX, shown as converted")
    assert "com.microsoft.FusedConv 2" in lines


def test_verify(ortlet, tmp_path):
    path = tmp_path / "model.ort"
    ortlet_full.convert(corpus.CASES["gemm"].onnx_path, path)
    assert "checksums the graph and the weights match" in ortlet.lines("inspect", path, "--verify")
    data = bytearray(path.read_bytes())
    data[-100] ^= 1
    path.write_bytes(data)
    assert "its weights do not match their checksum" in ortlet.message("inspect", path)
    data[200] ^= 1
    path.write_bytes(data)
    assert "its graph does not match its checksum" in ortlet.message("run", path)


def test_verify_does_not_pass_what_it_cannot_check(ortlet):
    for path in (corpus.CASES["gemm"].onnx_path, corpus.CASES["gemm"].file("fixed").path):
        assert "no checksums" in ortlet.message("inspect", path, "--verify")
