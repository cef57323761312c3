"""What users stored with a released ortlet opens, whole, in this one."""

import re
import shutil
import textwrap

import pytest
from tests import corpus
from tests.api.models import options_with
from tests.distributions import ROOT

import ortlet
from ortlet.cli import main

RELEASED = ROOT / "tests" / "data" / "released"
MODELS = sorted(RELEASED.glob("*/*.ort"))
REPLAYED = {
    "conv_bn_act": 2,
    "dq_matmul_int4": 0,
    "dynamic_quant": 3,
    "qdq_conv": 6,
    "qdq_drop": 7,
    "qdq_elementwise": 7,
    "qdq_matmul": 5,
    "qdq_variadic": 2,
    "subgraph_records": 3,
    "transformer": 5,
}


def named(path):
    return f"{path.parent.name}-{path.name}"


def check(session, name):
    case = corpus.CASES[name]
    case.check(session.run(case.output_names, case.inputs))


@pytest.mark.parametrize("path", MODELS, ids=named)
def test_a_model_verifies_replays_and_gives_its_answers(path):
    name, style = path.stem.split(".")
    session = ortlet.InferenceSession(path, options_with({"session.verify_weights": "1"}))
    check(session, name)
    assert session.stats().replayed == (REPLAYED[name] if style == "runtime" else 0)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/*.config")), ids=named)
def test_a_config_loses_nothing(path, tmp_path):
    types = ["--types"] * ("types" in path.name)
    assert main(["config", str(path), *types, "-o", str(tmp_path / "again.config")]) == 0
    assert (tmp_path / "again.config").read_text().splitlines()[1:] == path.read_text().splitlines()[1:]


def test_the_changelog_upgrades_a_pickled_session(tmp_path, monkeypatch):
    recipe = re.search(r"```python\n( *import pickle\n.*?) *```", (ROOT / "CHANGELOG.md").read_text(), re.DOTALL)[1]
    shutil.copy(RELEASED / "0.1.0" / "conv_bn_act.session.pickle", tmp_path / "session.pickle")
    monkeypatch.chdir(tmp_path)
    exec(textwrap.dedent(recipe), names := {})
    check(names["session"], "conv_bn_act")
    assert names["session"].get_session_options().intra_op_num_threads == 1
    assert names["session"].get_providers() == ["XnnpackExecutionProvider", "CPUExecutionProvider"]
