import json
from pathlib import Path

import pytest
from onnx.helper import set_model_props
from tests.api.models import parse

SCORES = ["-i", "[[0.25, 0.5, 0.125]]"]
RANKED = ["index 1 0.5 café, bar", "index 0 0.25 ant", "index 2 0.125 dog"]
NAMES = ["ant", "café, bar", "dog"]
FORMS = [
    "ant\ncafé, bar\ndog",
    "ant \r\ncafé, bar\r\ndog\r\n\r\n\r\n",
    json.dumps(NAMES),
    str(dict(enumerate(NAMES))),
    json.dumps({"2": "dog", "0": "ant", "1": "café, bar"}),
    json.dumps({"id2label": dict(enumerate(NAMES)), "model_type": "resnet"}),
    json.dumps({number: [f"n0{number}", name] for number, name in enumerate(NAMES)}),
    json.dumps({"dog": 2, "ant": 0, "café, bar": 1}),
]


@pytest.fixture
def model(save):
    def make(shape="[N, 3]", **metadata):
        source = parse(f"(float{shape} x) => (float{shape} y) {{ y = Identity(x) }}")
        set_model_props(source, metadata)
        return save(source)

    return make


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", FORMS)
def test_names_from_a_file(ortlet, model, text, encoding):
    Path("labels").write_bytes(text.encode(encoding))
    assert ortlet.lines("run", model(names="a,b,c"), *SCORES, "--labels", "labels")[-3:] == RANKED


@pytest.mark.parametrize("metadata", [{"names": FORMS[3]}, {"id2label": FORMS[4]}, {"Labels": "ant, bee, dog"}])
def test_names_from_the_metadata(ortlet, model, metadata):
    assert ortlet.lines("run", model(**metadata), *SCORES, "--top", "2")[-1] == RANKED[1]


@pytest.mark.parametrize("metadata", [{"names": "a,b"}, {"names": "{1: 2"}, {"names": "a,b,c", "task": "detect"}])
def test_names_that_do_not_fit_are_not_shown(ortlet, model, metadata):
    assert ortlet.lines("run", model(**metadata), *SCORES, "--top", "1")[-1] == "index 1 0.5"


def test_classes_along_an_inner_axis(ortlet, model):
    lines = ortlet.lines("run", model("[1, 3, 2]", names="a,b,c"), "-i", "[[[0, 0], [0, 9], [8, 0]]]", "--top", "2")
    assert lines[-2:] == ["index 3 9 b", "index 4 8 c"]


def test_a_detector_shows_each_class_once_and_no_box(ortlet, model):
    columns = [[640] * 7] * 4 + [[0.25, 0.125, 0, 0, 0, 0, 0], [0, 0, 0.75, 0.5, 0, 0, 0]]
    detector = model("[1, 6, 7]", names="{0: 'person', 1: 'cat'}", task="detect")
    lines = ortlet.lines("run", detector, "-i", json.dumps([columns]), "--top", "5")
    assert lines[-2:] == ["index 37 0.75 cat", "index 28 0.25 person"]


def test_a_detector_with_few_boxes(ortlet, model):
    detector = model("[1, 5, 1]", names="{0: 'cat'}", task="detect")
    assert ortlet.lines("run", detector, "-i", "[[[9], [9], [9], [9], [0.5]]]", "--top", "1")[-1] == "index 4 0.5 cat"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"background\na\nb\nc", "has 4 names, which fits no output: [1, 3]"),
        (b"\n", "has no names"),
        (b'{"1": "a", "2": "b", "3": "c"}', "numbers from 0"),
        (b"caf\xe9\nb\nc", "not text in UTF-8"),
    ],
)
def test_refusals(ortlet, model, data, message):
    Path("labels").write_bytes(data)
    assert message in ortlet.message("run", model(), *SCORES, "--labels", "labels")
