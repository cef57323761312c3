"""Reading, merging and writing config files, by way of `ortlet config`."""

import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from tests import corpus
from tests.distributions import ROOT
from tests.ops.harness import Constant, floats, make_model

from ortlet_full.reduce.config import read_config
from ortlet_full.reduce.generated import DEFINES
from ortlet_full.reduce.tree import reduce_sources

CLEAN = """\
# Generated from models
ai.onnx;1;Transpose{"inputs": {"0": ["float"]}}
ai.onnx;13,14;Add,Cast{"inputs": {"0": ["float"]}, "outputs": {"0": ["MLFloat16", "int64_t"]}},Relu
com.microsoft;1;FusedConv
"""
CAST = 'Cast{"inputs": {"0": ["float"]}, "outputs": {"0": ["MLFloat16", "int64_t"]}}'
MEANING = [
    'ai.onnx;1;Transpose{"inputs": {"0": ["float"]}}',
    f"ai.onnx;13;Add,{CAST},Relu",
    f"ai.onnx;14;Add,{CAST},Relu",
    "com.microsoft;1;FusedConv",
]


def write(*texts):
    for index, text in enumerate(texts):
        Path(f"{index}.config").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [f"{index}.config" for index in range(len(texts))]


def merged(ortlet, *texts):
    return ortlet.lines("config", "--types", *write(*texts))[1:]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"\ufeff{CLEAN}",
        "\ufeff" + CLEAN.partition("\n")[2],
        CLEAN.rstrip(),
        CLEAN.replace("\n", " \t\n\n  "),
        CLEAN.replace(";", " ; ").replace(",", " , ").replace('{"inputs', ' {"inputs'),
        CLEAN.replace("Relu", "Relu,  # for the head"),
        CLEAN.replace("ai.onnx", "AI.ONNX"),
        CLEAN.replace("ai.onnx", ""),
        CLEAN + CLEAN,
    ],
)
def test_a_config_means_the_same_however_it_was_saved(ortlet, text):
    assert merged(ortlet, text) == MEANING


def test_types_merge_as_a_union_within_a_file_and_between_files(ortlet):
    lines = [f'ai.onnx;18;ReduceProd{{"inputs": {{"0": ["{name}"]}}}}\n' for name in ("int64_t", "int32_t")]
    both = ['ai.onnx;18;ReduceProd{"inputs": {"0": ["int32_t", "int64_t"]}}', "# ortlet types: int32,int64"]
    assert merged(ortlet, *lines) == merged(ortlet, "".join(lines)) == both
    assert merged(ortlet, *lines, "ai.onnx;18;ReduceProd") == ["ai.onnx;18;ReduceProd"]


def test_global_types_and_all_operators(ortlet):
    everything = "!no_ops_specified_means_all_ops_are_required"
    limited = f"!globally_allowed_types;float,std::string,UInt4x2\n{everything}\n"
    assert merged(ortlet, limited) == [everything, "# ortlet types: float,string,uint4"]
    assert merged(ortlet, f"{everything}\nai.onnx;14;Relu") == ["ai.onnx;14;Relu"]


def test_a_config_that_names_no_optimizers_keeps_them_all(ortlet):
    ours = "ai.onnx;14;Relu\n# ortlet optimizers: ConvActivationFusion\n"
    assert merged(ortlet, ours) == ours.splitlines()
    assert merged(ortlet, ours, "ai.onnx;14;Relu") == ["ai.onnx;14;Relu"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ai.onnx;13;Add,Sofmax", "no operator 'Sofmax'; did you mean 'Softmax'?"),
        ("ai.onnx;13;conv", "did you mean 'Conv'?"),
        ("ai.onnx;1;FusedConv", "did you mean 'com.microsoft.FusedConv'?"),
        ("ai.onnx;thirteen;Add", "expected versions"),
        ("ai.onnx,13,Add", "expected domain;versions;operators"),
        ('ai.onnx;13;Add{"inputs": {"0": ["float"]}', "not valid JSON"),
        ('ai.onnx;13;Add{"inputs": {"0": "float"}}', "expected types"),
        ('ai.onnx;13;Add{"inputs": {"0": ["flaot"]}}', "did you mean 'float'?"),
        ("# ortlet widths: 3x3", "expected widths such as 3,5"),
        ("# ortlet optimizers: ConvActivation", "did you mean 'ConvActivationFusion'?"),
    ],
)
def test_a_fault_gets_its_line_number(ortlet, line, words):
    message = ortlet.message("config", *write(f"# comment\r\n\r\n{line}\r\n"))
    assert "0.config, line 3: " in message and words in message


@pytest.mark.parametrize("text", ["", "\ufeff\r\n", "# Generated from models\n"])
def test_an_empty_file_does_not_pass_unnoticed_among_others(ortlet, text):
    assert "1.config is empty" in ortlet.message("config", *write(CLEAN, text))


def test_utf_16_is_named(ortlet):
    assert "save it as UTF-8" in ortlet.message("config", *write(CLEAN.encode("utf-16")))


def test_a_model_needs_its_operators_before_and_after_replay_and_in_subgraphs(ortlet):
    text = "\n".join(ortlet.lines("config", corpus.CASES["subgraph_records"].file("runtime").path))
    assert all(word in text for word in ["If", ";Conv", "Relu", "FusedConv", "optimizers: ConvActivationFusion"])
    assert "{" not in text and "types" not in text


@pytest.mark.parametrize(
    ("op", "weights", "widths"),
    [
        ("Conv", Constant(floats(4, 1, 3, 5)), ["# ortlet widths: 5"]),
        ("Conv", floats(4, 1, 3, 7), []),  # an input of any shape
        ("Conv", Constant(floats(4, 4, 5, 5)), ["# ortlet widths:"]),
        ("ConvTranspose", Constant(floats(4, 1, 5, 5)), []),
    ],
)
def test_the_widths_of_depthwise_kernels_are_listed_if_they_are_certain(ortlet, op, weights, widths):
    group = 4 // getattr(weights, "array", weights).shape[1]
    onnx.save(make_model(op, [floats(1, 4, 8, 8), weights], group=group)[0], "model.onnx")
    assert [line for line in ortlet.lines("config", "--types", "model.onnx") if "widths" in line] == widths
    assert "widths" not in "".join(ortlet.lines("config", "--types", "model.onnx", *write("ai.onnx;11;Conv")))


@pytest.mark.parametrize(("comment", "kept"), [("", "357"), ("# ortlet widths: 3, 9", "3"), ("# ortlet widths:", "")])
def test_a_build_keeps_the_fast_kernels_of_the_listed_widths(tmp_path, comment, kept):
    (tmp_path / "my.config").write_text(f"ai.onnx;11;Conv\n{comment}")
    reduce_sources(ROOT, tmp_path / "reduced", [tmp_path / "my.config"])
    defines = (tmp_path / "reduced" / DEFINES).read_text()
    assert "".join(width for width in "357" if f"sliding_{width}(...) __VA_ARGS__" in defines) == kept


def test_a_folder_is_the_union_of_its_models(ortlet):
    Path("models/deep").mkdir(parents=True)
    files = [shutil.copy(corpus.CASES["gemm"].file("fixed").path, "models/a.ort")]
    files.append(shutil.copy(corpus.CASES["fp16"].file("fixed").path, "models/deep/B.ORT"))
    ortlet.lines("config", "models", "--types", "-o", "all.config")
    assert Path("all.config").read_text().splitlines() == ortlet.lines("config", "--types", *files)
    assert ortlet.lines("config", "--types", "all.config") == ortlet.lines("config", "--types", *files)
    assert "float16" in Path("all.config").read_text()


def test_a_model_is_not_overwritten(ortlet):
    model = shutil.copy(corpus.CASES["gemm"].file("fixed").path, "m.ort")
    assert "is one of the models" in ortlet.message("config", model, "-o", "./m.ort")


def test_what_onnxruntime_writes_is_read(catalog, tmp_path):
    for name in ("qdq_conv", "control_flow", "transformer", "strings"):
        shutil.copy(corpus.CASES[name].onnx_path, tmp_path / f"{name}.onnx")
    converter = [sys.executable, "-m", "onnxruntime.tools.convert_onnx_models_to_ort", "--enable_type_reduction"]
    subprocess.run([*converter, tmp_path], check=True, capture_output=True)
    required = read_config(tmp_path / "required_operators_and_types.with_runtime_opt.config", catalog)
    assert {"Conv", "QLinearConv", "Loop", "Softmax"} <= {operator.name for operator in required.operators}
    assert any(required.operators.values())


def test_a_model_that_was_never_downloaded_is_named(ortlet):
    Path("model.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in ortlet.message("config", "model.onnx")
