"""Gates, residual streams, n-grams, embeddings and the attention of generating decoders."""

import numpy as np
import pytest
from onnx import TensorProto
from tests.ops.everywhere import check, run_microsoft
from tests.ops.harness import Constant, floats

from ortlet.errors import InvalidArgument, Unsupported

X, STREAMS, FLAT = floats(2, 3, 8), floats(2, 3, 4, 5), floats(2, 3, 20)
FOUR = {"num_branches": 4}
ENGRAM = [STREAMS, floats(2, 3, 4, 5, seed=1), floats(2, 3, 5), floats(4, 5), floats(4, 5, seed=1)]


def integers(high, *shape, dtype=np.int64):
    return np.random.default_rng([high, *shape]).integers(high, size=shape).astype(dtype)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("GatedAdd", [X, X**2, floats(2, 3, 1)], {}),
        ("ScaledSiLU", [X], {"alpha": 0.3}),
        ("ScaledSiLU", [X, np.float32(2)], {"alpha": 0.3}),
        ("GatedRMSNorm", [X, floats(4), X[::-1]], {}),
        ("GatedRMSNorm", [X, floats(8), X[::-1]], {"activation": "sigmoid", "epsilon": 0.1}),
        ("LinearAttentionGate", [X * 20, floats(8), floats(8, seed=1)], {}),
        ("LinearAttentionGate", [X, floats(8), floats(8, seed=1), X[::-1]], {"outputs": 2}),
        ("BranchwiseRMSNorm", [STREAMS], {"epsilon": 0.1}),
        *[("BranchwiseRMSNorm", [FLAT, floats(*shape)], FOUR) for shape in [(20,), (4, 5), (5,)]],
        ("HyperConnectionPreMix", [STREAMS, floats(2, 3, 4)], {"reduction_scale": 0.25}),
        *[("HyperConnectionPreMix", [FLAT, floats(2, 3, *mix)], FOUR) for mix in [(4, 1), (4, 5), (20,)]],
        ("HyperConnectionPostMix", [STREAMS, floats(2, 3, 5), floats(2, 3, 4)], {}),
        ("HyperConnectionPostMix", [FLAT, floats(2, 3, 5), STREAMS, floats(2, 3, 4, 4)], FOUR),
        ("EngramGate", ENGRAM, {}),
        ("EngramGate", [*ENGRAM, floats(4, 5, seed=2)], {"outputs": 2, "epsilon": 0.1}),
    ],
)
def test_gates_and_streams(op, inputs, attributes):
    check(op, inputs, **attributes)


def test_float16_is_widened_and_comes_back():
    check("GatedRMSNorm", [x.astype(np.float16) for x in (X, floats(4), X[::-1])], tolerance=2e-3)


@pytest.mark.parametrize("layout", [0, 1])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((2, 5, 32), {"num_heads": 2}),
        ((2, 3, 5, 16), {"interleaved": 1, "scale": 0.5}),
        ((2, 5, 40), {"num_heads": 2, "rotary_embedding_dim": 16}),
    ],
)
@pytest.mark.parametrize("sections", [[4, 2, 2], [1, 4, 3], [8, 0, 0]])
def test_multimodal_rotation(layout, shape, attributes, sections):
    inputs = [floats(*shape), integers(9, 3, 2, 5), Constant(floats(9, 8)), Constant(floats(9, 8, seed=1))]
    check("MRotaryEmbedding", inputs, mrope_section=sections, mrope_layout=layout, **attributes)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("is_complete", [False, True])
def test_quantized_embeddings(dtype, is_complete):
    def five(make):
        return [Constant(make(part)) if is_complete or part != 2 else None for part in range(5)]

    shapes = [(11, 8), (7, 8), (2, 8), (8,), (8,)]
    mask = np.int32([[1, 1, 1, 0, 0], [1] * 5])
    inputs = [
        *(integers(11, 2, 5, dtype=np.int32), 1 - mask if is_complete else None),
        *five(lambda part: integers(256 - part, *shapes[part], dtype=dtype)),
        mask if is_complete else None,
        *five(lambda part: np.float32(0.01 * (part + 1))),
        *five(lambda part: dtype(20 * part)),
    ]
    check("QEmbedLayerNormalization", inputs, outputs=2, epsilon=1e-3)


@pytest.mark.parametrize("size", [1, 2, 3, 12, 20])
def test_repeated_ngrams_are_blocked(size):
    check("NGramRepeatBlock", [integers(3, 4, 12), floats(4, 5)], ngram_size=size)


HASHING = {"max_ngram_size": 4, "n_head_per_ngram": 2, "pad_id": 9}


def hash_tables(dtype):
    multipliers = integers(np.iinfo(dtype).max, 4, dtype=dtype)
    return [Constant(multipliers), Constant(np.array([101, 103, 107, 109, 113, 127], dtype))]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("length", [1, 12])
@pytest.mark.parametrize(("given", "resets"), [("", 1), ("po", 0), ("e", 0), ("pe", 1), ("ps", 0), ("poes", 1)])
def test_ngram_hashes(dtype, length, given, resets):
    optional = {
        "p": integers(6, 2, 3, dtype=dtype),
        "o": integers(999, 6, dtype=dtype),
        "e": np.array(2, dtype),
        "s": integers(2, 2, length, dtype=np.int32),
    }
    inputs = [integers(6, 2, length, dtype=dtype), *hash_tables(dtype)]
    inputs += [x if key in given else None for key, x in optional.items()]
    check("NGramHashMapping", inputs, outputs=2, reset_on_eos=resets, **HASHING)


@pytest.mark.parametrize("count", [0, 3, 4, 5])
def test_ngram_hashes_of_packed_sequences(count):
    segments = [integers(2, 12, dtype=np.int32), integers(2, 3, 3, dtype=np.int32)]
    optional = [integers(6, 3, 3), integers(999, 6), np.int64(2), *segments]
    inputs = [integers(6, 12), *hash_tables(np.int64), np.int32([0, 1, 8, 12]), *optional[:count]]
    check("VarlenNGramHashMapping", inputs, outputs=2 + (count > 3), reset_on_eos=1, **HASHING)


DECODER = "DecoderMaskedMultiHeadAttention"
TOKEN = [floats(4, 1, 8, seed=seed) for seed in range(3)]
CACHE = [floats(4, 2, 6, 4, seed=seed) for seed in range(2)]


@pytest.mark.parametrize("has_bias", [False, True])
def test_a_decoder_attends_to_its_encoder(has_bias):
    inputs = [TOKEN[0], *CACHE, integers(2, 4, 6, dtype=np.int32) | np.int32([1, 0, 0, 0, 0, 0]), *[None] * 6]
    check(DECODER, [*inputs, floats(24) if has_bias else None], num_heads=2, scale=0.3)


@pytest.mark.parametrize("has_beams", [False, True])
@pytest.mark.parametrize("length", [0, 3, 5])
@pytest.mark.parametrize("has_biases", [False, True])
def test_a_decoder_attends_to_its_past(has_beams, length, has_biases):
    mask = np.ones((4, length + 1), np.int32)
    mask[1, :length] = 0
    beams = [np.int32([2]), integers(2, 2, 2, 6, dtype=np.int32)] if has_beams else [None, None]
    masks = [mask, floats(1, 2, 1, length + 1)] if has_biases else [None, None]
    inputs = [*TOKEN, *masks, *CACHE, np.int32([length]), *beams, floats(24) if has_biases else None]
    attributes = {"num_heads": 2, "past_present_share_buffer": 1, "output_qk": 1, "mask_filter_value": -50.0}
    check(DECODER, inputs, outputs=4, last_type=TensorProto.FLOAT, **attributes)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "error", "message"),
    [
        ("GatedAdd", [X, X, X, floats(8, 1)], {}, Unsupported, "gate_weight"),
        ("GatedAdd", [X, X, X], {}, InvalidArgument, "a gate for each row"),
        ("GatedRMSNorm", [X, floats(3), X], {}, InvalidArgument, "cannot be normalized in groups"),
        ("BranchwiseRMSNorm", [FLAT], {"num_branches": 3}, InvalidArgument, "does not hold streams"),
        ("HyperConnectionPreMix", [STREAMS, X], {}, InvalidArgument, "do not fit the streams"),
        ("NGramRepeatBlock", [integers(3, 1, 4) + 5, floats(1, 5)], {"ngram_size": 1}, InvalidArgument, "outside"),
        (
            "NGramHashMapping",
            [integers(6, 2, 3), integers(9, 4), np.zeros(6, np.int64)],
            HASHING,
            InvalidArgument,
            "a positive size",
        ),
        (
            "MRotaryEmbedding",
            [X, integers(9, 3, 2, 3), floats(9, 4), floats(9, 4)],
            {"mrope_section": [1, 1, 1]},
            InvalidArgument,
            "4 angles cannot be three sections",
        ),
        (
            DECODER,
            [*TOKEN, None, None, *CACHE, np.int32([6])],
            {"num_heads": 2, "past_present_share_buffer": 1},
            InvalidArgument,
            "no room for a token after 6",
        ),
    ],
)
def test_refusals(op, inputs, attributes, error, message):
    with pytest.raises(error, match=message):
        run_microsoft(op, inputs, **attributes)
