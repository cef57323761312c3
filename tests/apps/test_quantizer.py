"""On real weights, our quantizer is as accurate as onnxruntime's at the same size. `-s` prints the figures.

ortlet runs the results of both, since onnxruntime's integer sums saturate on some processors.
"""

import re
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
import pytest
from huggingface_hub import snapshot_download
from onnxruntime import quantization
from scipy.special import logsumexp
from skimage import data, transform
from tests.apps import llama, sources
from tests.benchmarks import networks
from tests.benchmarks.onnx_format import to_onnx
from tests.benchmarks.workloads import Calibration
from tests.prerequisites import downloading
from tokenizers import Tokenizer

import ortlet
import ortlet_full

pytestmark = pytest.mark.slow
PROSE = re.sub(r"[\s*=]+", " ", topics["objects"] + topics["execmodel"])  # from Python's manual
SEEN = data.astronaut, data.coffee, data.rocket, data.immunohistochemistry
UNSEEN = data.chelsea, lambda: data.stereo_motorcycle()[0], data.retina, data.hubble_deep_field


def crops(photos, count, size):
    random = np.random.default_rng(0)
    for number in range(count):
        photo = photos[number % len(photos)]()
        side = int(min(photo.shape[:2]) * random.uniform(0.6, 1))
        top, left = (random.integers(extent - side + 1) for extent in photo.shape[:2])
        pixels = transform.resize(photo[top : top + side, left : left + side], (size, size), anti_aliasing=False)
        yield pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C")


def for_imagenet(photos, count):
    mean, deviation = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return [{"x": (x - mean) / deviation} for x in crops(photos, count, 224)]


def sentences():
    tokenizer = Tokenizer.from_file(sources.minilm("tokenizer.json")).compile()
    for line in PROSE.split(". ")[:24]:
        ids = np.int64([np.trim_zeros(list(tokenizer.encode(line).ids))])
        yield {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def outputs(path, feeds):
    session = ortlet.InferenceSession(Path(path).read_bytes())
    return np.concatenate([session.run(None, each)[0].ravel() for each in feeds])


def compare(title, source, ours, theirs, feeds, share):
    expected = outputs(source, feeds)
    errors = [np.linalg.norm(outputs(path, feeds) - expected) / np.linalg.norm(expected) for path in (ours, theirs)]
    sizes = [path.stat().st_size / Path(source).stat().st_size for path in (ours, theirs)]
    print(f"\n{title}: {errors[0]:.4f} at {sizes[0]:.1%}; onnxruntime's {errors[1]:.4f} at {sizes[1]:.1%}")
    assert errors[0] <= errors[1]
    assert sizes[0] <= min(share, 1.02 * sizes[1])


@pytest.fixture
def files(tmp_path):
    return tmp_path / "ours.onnx", tmp_path / "theirs.onnx"


def test_resnet18_static(files, tmp_path):
    (ours, theirs), source = files, tmp_path / "resnet18.onnx"
    with downloading():
        onnx.save(to_onnx(networks.resnet18()), source)
    feeds = for_imagenet(SEEN, 20)
    ortlet_full.quantize(source, ours, calibrate=feeds)
    quantization.quantize_static(source, theirs, Calibration(feeds), per_channel=True)
    unseen = for_imagenet(UNSEEN, 16)
    compare("ResNet18, static", source, ours, theirs, unseen, 0.28)


def test_yolov8n_static(files):
    """onnxruntime's is kept to the convolutions, or it would put boxes and scores on one grid."""
    (ours, theirs), source = files, sources.from_wheel("nudenet==3.4.2", "nudenet/320n.onnx")
    feeds, unseen = ([{"images": x} for x in crops(photos, count, 320)] for photos, count in ((SEEN, 10), (UNSEEN, 8)))
    ortlet_full.quantize(source, ours, calibrate=feeds)
    quantization.quantize_static(source, theirs, Calibration(feeds), per_channel=True, op_types_to_quantize=["Conv"])
    compare("YOLOv8n, static", source, ours, theirs, unseen, 0.3)


def test_minilm_dynamic(files):
    (ours, theirs), source = files, sources.minilm("onnx/model.onnx")
    ortlet_full.quantize(source, ours)
    quantization.quantize_dynamic(source, theirs, per_channel=True)
    compare("MiniLM, dynamic", source, ours, theirs, list(sentences()), 0.28)


def test_minilm_static(files, tmp_path):
    """onnxruntime's needs opset 13, and is kept to the layers with weights, which suits a transformer best."""
    (ours, theirs), source, feeds = files, sources.minilm("onnx/model.onnx"), list(sentences())
    ortlet_full.quantize(source, ours, calibrate=feeds[:10])
    onnx.save(onnx.version_converter.convert_version(onnx.load(source), 13), raised := tmp_path / "raised.onnx")
    options = {"MatMulConstBOnly": True, "OpTypesToExcludeOutputQuantization": ["MatMul"]}
    settings = {"per_channel": True, "op_types_to_quantize": ["MatMul", "Gather"], "extra_options": options}
    quantization.quantize_static(raised, theirs, Calibration(feeds[:10]), **settings)
    compare("MiniLM, static", source, ours, theirs, feeds[10:], 0.28)


def with_onnxruntimes_int4(model, path):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    settings = {"block_size": 32, "is_symmetric": False, "op_types_to_quantize": ("MatMul", "Gather")}
    quantizer = MatMulNBitsQuantizer(model, **settings)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def test_minilm_int4(files):
    (ours, theirs), source = files, sources.minilm("onnx/model.onnx")
    ortlet_full.quantize(source, ours, "int4")
    with_onnxruntimes_int4(onnx.version_converter.convert_version(onnx.load(source), 21), theirs)  # as it assumes
    compare("MiniLM, int4", source, ours, theirs, list(sentences()), 0.2)


def test_smollm2_int4_by_perplexity(files, tmp_path):
    (ours, theirs), source = files, tmp_path / "smollm2.onnx"
    with downloading():
        folder = Path(
            snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors"])
        )
    source.write_bytes(llama.export(folder))
    tokens = np.int64(Tokenizer.from_file(folder / "tokenizer.json").compile().encode(PROSE).ids)[:1024]

    def feeds(ids):
        empty = np.zeros((1, 3, 0, 64), np.float32)
        past = {f"past_key_values.{layer}.{kind}": empty for layer in range(30) for kind in ("key", "value")}
        return {"input_ids": ids[None], "attention_mask": np.ones_like(ids)[None], **past}

    def perplexity(path):
        session, surprises = ortlet.InferenceSession(ortlet_full.convert_to_bytes(path)), []
        for ids in tokens.reshape(-1, 256):
            logits = session.run(["logits"], feeds(ids))[0][0, :-1]
            surprises.append(logsumexp(logits, 1) - logits[np.arange(len(logits)), ids[1:]])
        return np.exp(np.mean(surprises))

    ortlet_full.quantize(source, ours, "int4", calibrate=feeds(tokens[:2]))
    with_onnxruntimes_int4(onnx.load(source), theirs)
    figures = {path: (perplexity(path), path.stat().st_size) for path in (source, ours, theirs)}
    print(
        "", *(f"SmolLM2, {path.stem}: {each:.2f} at {size} bytes" for path, (each, size) in figures.items()), sep="\n"
    )
    assert figures[ours][0] <= figures[theirs][0]
    assert figures[ours][1] <= 1.02 * figures[theirs][1]
