"""Mixtures of experts, and the weights of bitsandbytes."""

import numpy as np
import pytest
from tests.ops.everywhere import check, run_microsoft
from tests.ops.harness import Constant, assert_same, floats

from ortlet.errors import InvalidArgument, Unsupported
from ortlet.ops.quantized import codebooks

EXPERTS, WIDTH, INNER = 5, 64, 32
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
BNB4 = {"K": 16, "N": 4, "block_size": 16, "quant_type": 1}
CLAMPED = SWIGLU | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.7}


def random_bytes(*shape):
    return np.random.default_rng(shape).integers(256, size=shape, dtype=np.uint8)


def float_inputs(*tokens, sides=1, has_biases=True):
    x = floats(*tokens, WIDTH)
    inputs = [x, floats(x.size // WIDTH, EXPERTS)]
    for rows, depth in (sides * INNER, WIDTH), (WIDTH, INNER):
        inputs += [Constant(floats(EXPERTS, rows, depth) / 8), Constant(floats(EXPERTS, rows)) if has_biases else None]
    return inputs


@pytest.mark.parametrize("activation", ["relu", "gelu", "silu", "identity"])
@pytest.mark.parametrize(("k", "normalizes"), [(1, 0), (2, 0), (3, 1)])
def test_experts(activation, k, normalizes):
    check("MoE", float_inputs(2, 7), activation_type=activation, k=k, normalize_routing_weights=normalizes)


@pytest.mark.parametrize("attributes", [SWIGLU, CLAMPED])
@pytest.mark.parametrize("tokens", [1, 9])
def test_gated_experts(attributes, tokens):
    check("MoE", float_inputs(tokens, sides=2, has_biases=tokens > 1), k=2, **attributes)


def test_gates_in_halves_are_gates_in_turns():
    x, scores, w, bias, *rest = float_inputs(9, sides=2)
    halves = [np.concatenate([part.array[:, 0::2], part.array[:, 1::2]], 1) for part in (w, bias)]
    assert_same(
        run_microsoft("MoE", [x, scores, *halves, *rest], k=2, **CLAMPED | {"swiglu_fusion": 2}),
        run_microsoft("MoE", [x, scores, w, bias, *rest], k=2, **CLAMPED),
    )


def test_each_call_follows_its_own_routing():
    x, scores, *weights = float_inputs(6)
    loaded = check("MoE", [x, scores, *weights], k=2)
    for other in (-scores, scores[::-1], scores):
        assert_same(loaded.run({"x0": x, "x1": other}), run_microsoft("MoE", [x, other, *weights], k=2))


def test_only_the_chosen_experts_work():
    x, scores, *weights = float_inputs(1)
    assert check("MoE", [x, scores, *weights], k=2).steps({"x0": x, "x1": scores}).count("Gemm") == 4


def test_no_tokens():
    assert run_microsoft("MoE", float_inputs(0))[0].shape == (0, WIDTH)


def quantized_inputs(tokens, bits=(4, 4), block=0, has_zeros=False):
    inputs, zeros = [floats(tokens, WIDTH), floats(tokens, EXPERTS)], []
    for own, (rows, depth) in zip(bits, [(2 * INNER, WIDTH), (WIDTH, INNER)]):
        shape = (EXPERTS, rows, depth // block) if block else (EXPERTS, rows)
        scales = (abs(floats(*shape)) + 1) / 2**own / 8
        inputs += map(Constant, [random_bytes(EXPERTS, rows, depth * own // 8), scales, floats(EXPERTS, rows)])
        zeros.append(Constant(random_bytes(*shape[:-1], -(-shape[-1] * own // 8))) if has_zeros else None)
    return [*inputs, None, None, None, *zeros]


def dequantized(inputs, bits, block):
    """The inputs of MoE."""

    def unpack(packed, own):
        codes = packed[..., None] >> np.arange(0, 8, own, dtype=np.uint8) & 2**own - 1
        return codes.reshape(*packed.shape[:-1], -1).astype(np.float32)

    result = inputs[:2]
    for own, (w, scales, bias), zeros in zip(bits, (inputs[2:5], inputs[5:8]), inputs[11:13]):
        middle = unpack(zeros.array, own)[..., : scales.array.shape[-1], None] if zeros else 2 ** (own - 1)
        codes = unpack(w.array, own).reshape(*scales.array.shape, -1)
        result += [((codes - middle) * scales.array[..., None]).reshape(*w.array.shape[:2], -1), bias]
    return result


@pytest.mark.parametrize("bits", [(4, 4), (8, 8), (2, 2), (2, 4)])
@pytest.mark.parametrize("block", [0, 16, 32])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_quantized_experts_are_the_floats_that_they_stand_for(bits, block, has_zeros):
    inputs = quantized_inputs(7, bits, block, has_zeros)
    sizes = {"expert_weight_bits": bits[0], "fc2_expert_weight_bits": bits[1], "block_size": block}
    assert_same(
        run_microsoft("QMoE", inputs, k=2, **sizes, **CLAMPED),
        run_microsoft("MoE", dequantized(inputs, bits, block), k=2, normalize_routing_weights=1, **CLAMPED),
    )


@pytest.mark.parametrize(("bits", "block"), [(4, 0), (4, 16), (8, 0), (2, 16)])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("normalizes", [0, 1])
def test_quantized_experts(bits, block, has_zeros, normalizes):
    sizes = {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    inputs = quantized_inputs(7, (bits, bits), block, has_zeros)
    check("QMoE", inputs, k=2, normalize_routing_weights=normalizes, **sizes, **CLAMPED)


def test_weights_that_are_declared_raw():
    check("QMoE", quantized_inputs(3), weights_prepacked=0, **SWIGLU)


@pytest.mark.parametrize("normalizes", [0, 1])
def test_other_numbers_may_weigh_the_experts_than_choose_them(normalizes):
    weights = floats(7, EXPERTS, seed=1) + 3
    weights[2] = 0
    check("QMoE", [*quantized_inputs(7), None, weights], k=3, normalize_routing_weights=normalizes, **SWIGLU)


@pytest.mark.parametrize("groups", [{}, {"n_group": 4, "topk_group": 2}, {"n_group": 2, "group_topk": 9}])
def test_group_router(groups):
    check("MoEGroupRouter", [floats(2, 3, 12) * 3, floats(12)], top_k=3, router_sentinel=-99.0, **groups)


def bnb4_inputs(K, N, block):
    scales = abs(floats(-(-N * K // block)))
    return [floats(2, 3, K), Constant(random_bytes(-(-N * K // 2))), Constant(scales)]


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize(("K", "N", "block"), [(64, 24, 32), (37, 29, 16), (5, 3, 64)])
@pytest.mark.parametrize("band", [200, codebooks.BAND])
def test_bitsandbytes(monkeypatch, kind, K, N, block, band):
    monkeypatch.setattr(codebooks, "BAND", band)
    check("MatMulBnb4", bnb4_inputs(K, N, block), K=K, N=N, block_size=block, quant_type=kind)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "error", "message"),
    [
        ("MoE", float_inputs(2), {"use_sparse_mixer": 1}, Unsupported, "use_sparse_mixer"),
        ("MoE", [*float_inputs(2), floats(EXPERTS, INNER, WIDTH)], {}, Unsupported, "fc3"),
        ("MoE", float_inputs(2), {"activation_type": "relu2"}, Unsupported, "activation 'relu2'"),
        ("MoE", float_inputs(2), SWIGLU, InvalidArgument, "layers of shapes .* do not fit"),
        ("MoE", float_inputs(2), {"k": 6}, InvalidArgument, "6 elements cannot be chosen"),
        ("QMoE", quantized_inputs(2), SWIGLU | {"quant_type": "fp4"}, Unsupported, "integers of 2, 4 or 8 bits"),
        ("QMoE", quantized_inputs(2), SWIGLU | {"block_size": 16}, InvalidArgument, "its scales should be"),
        ("QMoE", quantized_inputs(2), SWIGLU | {"weights_prepacked": 1}, Unsupported, "weights_prepacked"),
        ("MatMulBnb4", bnb4_inputs(16, 4, 16), BNB4 | {"N": 5}, InvalidArgument, "its weights should be 40"),
        ("MatMulBnb4", bnb4_inputs(16, 4, 16), BNB4 | {"transB": 0}, Unsupported, "backward pass"),
    ],
)
def test_refusals(op, inputs, attributes, error, message):
    with pytest.raises(error, match=message):
        run_microsoft(op, inputs, **attributes)
