from pathlib import Path

import pytest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "argument"), [("[1,\r\n2]\r\n\r\n", "X.JSON"), ('{"x": [1, 2]}', "X.JSON"), ('{"x": [1, 2]}', "x=X.JSON")]
)
def test_json(fed, encoding, text, argument):
    Path("X.JSON").write_bytes(text.encode(encoding))
    assert fed("float[N]", "-i", argument)[0].tolist() == [1, 2]


def test_an_object_gives_several_inputs(ortlet, save):
    Path("both.json").write_text('{"b": [5], "a": [7]}')
    model = save("(int64[1] a, int64[1] b) => (int64[1] y) { y = Sub(a, b) }")
    assert ortlet.lines("run", model, "-i", "both.json")[-1] == "2"


def test_an_object_is_the_value_of_a_map(ortlet, save):
    Path("row.json").write_text('{"b": 5}')
    node = 'ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)'
    model = save(f"(map(string, float) x) => (float[1, 2] y) {{ y = {node} }}")
    assert ortlet.lines("run", model, "-i", "row.json")[-1] == "0 5"


@pytest.mark.parametrize(("text", "message"), [("[1,", "x.json is not valid JSON"), ('{"z": [1]}', "no input 'z'")])
def test_refusals(refusal, text, message):
    Path("x.json").write_text(text)
    assert message in refusal("float[N]", "-i", "x.json")
