import cProfile
import os
import pstats
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from tests import corpus
from tests.distributions import ROOT
from tests.full.models import model

import ortlet
from ortlet.errors import Fail, InvalidArgument, Unsupported
from ortlet_full import convert, convert_to_bytes

SOURCE = corpus.CASES["inverted_residual"].onnx_path


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, check=True
    ).stdout


def test_the_versions_agree():
    project = tomllib.loads((ROOT / "full" / "pyproject.toml").read_text())["project"]
    assert project["version"] == ortlet.__version__
    assert f"ortlet=={ortlet.__version__}" in project["dependencies"]


def test_the_commands_can_be_listed_without_onnx():
    assert python("import sys, ortlet_full.cli; print('onnx' in sys.modules)").strip() == b"False"


def test_another_process_writes_the_same_bytes():
    code = f"import sys, ortlet_full; sys.stdout.buffer.write(ortlet_full.convert_to_bytes({str(SOURCE)!r}, 'runtime'))"
    data = convert_to_bytes(SOURCE, "runtime")
    assert python(code, PYTHONHASHSEED="1") == data
    assert SOURCE.parent.name.encode() + b"/model" not in data


def test_a_failure_leaves_the_older_file(tmp_path, monkeypatch):
    path = tmp_path / "m.ort"
    path.write_bytes(b"older")
    with pytest.raises(Unsupported, match=r"does not have: local\.Unheard"):
        convert(model("(float[2] x) => (float[2] y) { y = local.Unheard(x) }"), path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(Fail, match=r"m\.ort' cannot be written: No space"):
        convert(SOURCE, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"older"]


def test_unknown_operators_can_be_kept(tmp_path):
    path, options = tmp_path / "m.ort", ortlet.SessionOptions()
    convert(model("(float[2] x) => (float[2] y) { y = local.Double(x) }"), path, allow_unknown_operators=True)
    options.add_custom_op("local", "Double", lambda x: x * 2)
    assert ortlet.InferenceSession(path, options).run(None, {"x": [1, 2]})[0].tolist() == [2, 4]


def test_an_open_session_outlives_its_file(tmp_path):
    case, path = corpus.CASES["inverted_residual"], tmp_path / "m.ort"
    convert(case.onnx_path, path)
    session = ortlet.InferenceSession(path)
    convert(corpus.CASES["gemm"].onnx_path, path)
    case.check(session.run(case.output_names, case.inputs))


def test_the_source_is_not_overwritten(tmp_path):
    path = tmp_path / "m.onnx"
    path.write_bytes(SOURCE.read_bytes())
    with pytest.raises(InvalidArgument, match="the source itself"):
        convert(path, path)


def test_styles_and_levels_are_checked():
    assert convert_to_bytes(SOURCE, "Runtime") == convert_to_bytes(SOURCE, "runtime")
    with pytest.raises(InvalidArgument, match="style must be one of fixed, runtime, not 'fast'"):
        convert_to_bytes(SOURCE, "fast")
    with pytest.raises(InvalidArgument, match="level must be one of"):
        convert_to_bytes(SOURCE, level="max")


def chain(n):
    return f"(float[2] v0) => (v{n}) {{ {' '.join(f'i{i} = Identity(v{i}) v{i + 1} = Neg(i{i})' for i in range(n))} }}"


def fan(n):
    nodes = " ".join(f"k{i} = Constant<value_float={i}.5>() v{i} = Mul(x, k{i})" for i in range(n))
    return f"(float[2] x) => ({', '.join(f'v{i}' for i in range(n))}) {{ {nodes} }}"


def branches(n):
    step = "v{1} = If<then_branch=t() => (t) {{ t = Neg(v{0}) }}, else_branch=e() => (e) {{ e = Abs(v{0}) }}>(c)"
    return f"(float[2] v0, bool c) => (v{n}) {{ {' '.join(step.format(i, i + 1) for i in range(n))} }}"


@pytest.mark.parametrize("graph", [chain, fan, branches])
def test_work_is_linear(graph):
    def calls(proto):
        with cProfile.Profile() as profile:
            convert_to_bytes(proto)
        return pstats.Stats(profile).total_calls

    calls(model(graph(2)))
    assert calls(model(graph(200))) < 4.2 * calls(model(graph(50)))


def test_a_pinned_shape_is_of_any_whole_numbers():
    source = model("(float[N] x) => (y) { y = Neg(x) }")
    pinned = convert_to_bytes(source, input_shapes={"x": np.array([3])})
    assert ortlet.InferenceSession(pinned).get_inputs()[0].shape == [3]
    for shape in ([None], [3.0], 3, [2**63]):
        with pytest.raises(InvalidArgument, match="input 'x'"):
            convert_to_bytes(source, input_shapes={"x": shape})
