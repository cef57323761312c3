import json

import pytest
from tests.generate import networks
from tests.generate.test_generator import PROMPT, SOURCE, expected
from tests.generate.test_sampler import as_logits

import ortlet_full
from ortlet.errors import InvalidArgument, NoSuchFile
from ortlet.generate import ContextFull, ModelFolder

BROKEN = b"not the file to open"


def fill(folder, files):
    """Settings are saved as on Windows."""
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if isinstance(content, dict):
            content = json.dumps(content, indent=1).replace("\n", "\r\n").encode("utf-8-sig")
        if name.endswith(".ort"):
            ortlet_full.convert(content, folder / name)
        else:
            (folder / name).write_bytes(content)
    return folder


GENAI = {"model": {"decoder": {"filename": "Tiny-int4.onnx", "head_size": networks.SIZE}, "eos_token_id": [2, 3]}}


@pytest.mark.parametrize(
    ("files", "variant"),
    [
        ({"onnx/model.onnx": networks.plain(), "onnx/model_q4.onnx": BROKEN, "onnx/._model.onnx": BROKEN}, ""),
        ({"onnx/model.onnx": BROKEN, "onnx/model_q4.onnx": networks.plain()}, "Q4"),
        ({"MODEL_INT8.ONNX": networks.plain(), "model_int8.onnx_data": BROKEN}, ""),
        ({"model.onnx": BROKEN, "model.with_runtime_opt.ort": networks.plain()}, ""),
        ({"genai_config.json": GENAI, "Tiny-int4.onnx": networks.grouped("size"), "model.onnx": BROKEN}, ""),
        ({"genai_config.json": GENAI, "Tiny-int4.ort": networks.grouped("size")}, ""),
        ({"encoder_model.onnx": networks.encoder(), "decoder_model_merged.ort": networks.merged()}, ""),
        (
            {
                "encoder_model.onnx": networks.encoder(),
                "decoder_model_fp32.onnx": networks.separate(False),
                "decoder_with_past_model_fp32.onnx": networks.separate(True),
            },
            "",
        ),
    ],
)
def test_layouts(tmp_path, files, variant):
    folder = ModelFolder(fill(tmp_path, files), variant)
    generator, source = folder.generator(), SOURCE if "encoder_model.onnx" in files else None
    if folder.has_encoder:
        generator.encode(source)
    assert list(generator.generate(PROMPT, max_tokens=4)) == expected(PROMPT, 4, source)


@pytest.mark.parametrize(
    "files",
    [
        {"config.json": {"n_positions": 3, "eos_token_id": 2}, "generation_config.json": {"eos_token_id": [3]}},
        {"config.json": {"text_config": {"max_position_embeddings": 3, "eos_token_id": [2, 3]}}},
        {"genai_config.json": {"model": {"context_length": 3, "eos_token_id": [2, 3]}}},
    ],
)
def test_the_context_and_the_stop_tokens_come_from_the_settings(tmp_path, files):
    folder = ModelFolder(fill(tmp_path, files | {"model.onnx": networks.plain()}))
    assert folder.stop_tokens == {2, 3}
    with pytest.raises(ContextFull, match="at most 3 tokens"):
        folder.generator().generate(PROMPT)


@pytest.mark.parametrize(
    ("files", "changes", "drawn"),
    [
        ({}, {}, {0}),
        ({}, {"temperature": 1}, {0, 1, 2}),
        ({"generation_config.json": {"do_sample": True, "top_k": 2, "top_p": None}}, {}, {0, 1}),
        ({"generation_config.json": {"do_sample": True}}, {"temperature": 0}, {0}),
        ({"generation_config.json": {"suppress_tokens": [0]}}, {}, {1}),
        (
            {"genai_config.json": {"search": {"do_sample": False, "top_k": 1, "top_p": 0}}},
            {"temperature": 1},
            {0, 1, 2},
        ),
    ],
)
def test_the_recommended_sampler(tmp_path, files, changes, drawn):
    sampler = ModelFolder(fill(tmp_path, files | {"model.onnx": BROKEN})).sampler(seed=0, **changes)
    assert {sampler.choose(as_logits([0.2, 0.1, 0]), [0]) for _ in range(50)} == drawn


@pytest.mark.parametrize(
    ("files", "variant", "error", "message"),
    [
        ({"model.safetensors": b""}, "", NoSuchFile, "has no model.onnx"),
        ({"model_q4.onnx": b"", "model_q8.onnx": b""}, "", InvalidArgument, "needs a variant .* it has q4, q8"),
        ({"model.onnx": b""}, "q4", InvalidArgument, "no variant 'q4'; it has the plain one"),
        ({"config.json": b"{"}, "", InvalidArgument, "config.json is not valid JSON"),
        ({"config.json": b"[]"}, "", InvalidArgument, "must hold a JSON object"),
        ({"genai_config.json": {"model": {"decoder": {"filename": "../m.onnx"}}}}, "", NoSuchFile, "lacks '../m.onnx'"),
        ({"model.onnx": b"", "generation_config.json": {"top_p": "high"}}, "", InvalidArgument, "must be a number"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, files, variant, error, message):
    (tmp_path / "m.onnx").touch()
    with pytest.raises(error, match=message):
        ModelFolder(fill(tmp_path / "folder", files), variant).sampler()
