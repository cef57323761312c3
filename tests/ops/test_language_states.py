"""Linear attention and causal convolutions."""

import numpy as np
import pytest
from tests.ops.everywhere import check, run_microsoft
from tests.ops.harness import Constant, assert_same, floats

from ortlet.errors import InvalidArgument, Unsupported

RULES = ["linear", "gated", "delta", "gated_delta"]
KEY, VALUE = 8, 5


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def linear_inputs(length, rule="gated_delta", heads=(2, 2, 2), decays=1, rates=None, past=True):
    """`heads` are those of the queries, keys and values."""
    q, k = (
        unit(floats(2, length, count, KEY, seed=seed)).reshape(2, length, -1) for seed, count in enumerate(heads[:2])
    )
    decay = -abs(floats(2, length, heads[2] * decays, seed=3)) / 4 if "gated" in rule else None
    rate = sigmoid(floats(2, length, rates or heads[2], seed=4)) if "delta" in rule else None
    return [q, k, floats(2, length, heads[2] * VALUE), floats(2, heads[2], KEY, VALUE) if past else None, decay, rate]


def check_linear(inputs, heads=(2, 2, 2), **attributes):
    return check("LinearAttention", inputs, outputs=2, q_num_heads=heads[0], kv_num_heads=heads[2], **attributes)


@pytest.mark.parametrize("length", [1, 2, 33, 75])
@pytest.mark.parametrize(("rule", "decays"), [*[(rule, 1) for rule in RULES], ("gated", KEY), ("gated_delta", KEY)])
def test_linear_attention(rule, decays, length):
    check_linear(linear_inputs(length, rule, decays=decays), update_rule=rule)


@pytest.mark.parametrize("length", [1, 7])
@pytest.mark.parametrize("decays", [1, KEY])
@pytest.mark.parametrize("heads", [(4, 2, 2), (2, 2, 4), (2, 4, 4), (4, 2, 4)])
def test_heads_are_shared_either_way(heads, decays, length):
    check_linear(linear_inputs(length, heads=heads, decays=decays), heads)


def test_no_past_one_rate_and_a_scale():
    check_linear(linear_inputs(5, rates=1, past=False), scale=0.7, chunk_size=16)


def test_chunks_stay_accurate_where_keys_repeat_and_decays_are_extreme():
    q, k, v, past, decay, rate = linear_inputs(64)
    k[:], rate[:], decay[:] = k[:, :1], 1, -1e-3
    decay[0, 3], decay[0, 40] = -1e6, -np.inf
    check_linear([q, k, v, past, decay, rate])


def test_a_prompt_is_not_planned_token_by_token():
    inputs = linear_inputs(256)
    feeds = {f"x{place}": x for place, x in enumerate(inputs)}
    assert check_linear(inputs).steps(feeds).count("Gemm") < 256 / 2


def delta_inputs(*tokens, batch=2, rule="gated_delta", decays=()):
    q, k = (unit(floats(*tokens, 2, KEY, seed=seed)) for seed in (1, 2))
    decay = -abs(floats(*tokens, 4, *decays)) if "gated" in rule else None
    rate = sigmoid(floats(*tokens, 4, seed=4)) if "delta" in rule else None
    return [q, k, floats(*tokens, 4, VALUE), None, decay, rate, floats(batch, 4, VALUE, KEY)]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("tokens", [(2, 1), (2, 35), (6,)])
def test_gated_delta_net(rule, tokens):
    check("GatedDeltaNet", delta_inputs(*tokens, rule=rule), outputs=2, update_rule=rule, scale=0.4)


@pytest.mark.parametrize("has_past", [False, True])
def test_gated_delta_net_on_packed_sequences(has_past):
    inputs = delta_inputs(9, batch=4)
    inputs[3] = np.int32([0, 1, 6, 6, 9])
    check("GatedDeltaNet", inputs[: 6 + has_past], outputs=3)


@pytest.mark.parametrize("tokens", [(2, 3), (6,)])
def test_gated_delta_net_unpacks_its_inputs(tokens):
    inputs = delta_inputs(*tokens)
    packed = np.concatenate([x.reshape(*tokens, -1) for x in inputs[:3]], -1)
    check("GatedDeltaNet", [packed, None, None, *inputs[3:]], outputs=2)


@pytest.mark.parametrize("activation", ["softplus", "qwen", "sigmoid", "kda"])
@pytest.mark.parametrize(("decays", "bias"), [((), (4,)), ((KEY,), (4,)), ((KEY,), (4, KEY)), ((KEY,), (4 * KEY,))])
def test_gated_delta_net_activates_its_gates(activation, decays, bias):
    q, k, *rest = delta_inputs(2, 5, decays=decays)
    q[0, 0], k[0, 1], k[1, 1] = 0, 0, k[1, 1] * 1e-6
    inputs = [q * 3, k * 2, *rest, Constant(floats(4)), Constant(floats(*bias, seed=5))]
    attributes = {"beta_activation": "sigmoid", "gate_lower_bound": -3.0, "qk_l2_norm": 1}
    check("GatedDeltaNet", inputs, outputs=2, gate_activation=activation, **attributes)


@pytest.mark.parametrize("length", [1, 9])
@pytest.mark.parametrize(("taps", "dilation", "activation"), [(4, 1, "silu"), (3, 2, "none"), (1, 1, "swish")])
@pytest.mark.parametrize("is_first", [False, True])
def test_causal_convolution(length, taps, dilation, activation, is_first):
    others = [] if is_first else [Constant(floats(6)), floats(2, 6, (taps - 1) * dilation)]
    inputs = [floats(2, 6, length), Constant(floats(6, 1, taps)), *others]
    check("CausalConvWithState", inputs, outputs=2, dilation=dilation, activation=activation)


@pytest.mark.parametrize("channels", [(6,), (2, 3)])
def test_causal_convolution_with_channels_last(channels):
    inputs = [floats(2, 5, *channels), floats(6, 1, 3), None, floats(2, 2, *channels)]
    check("CausalConvWithState", inputs, outputs=2, channels_last=1)


def test_causal_convolution_of_packed_sequences():
    inputs = [floats(9, 6), Constant(floats(6, 1, 3)), np.int32([0, 1, 7, 9]), floats(6), floats(3, 6, 4)]
    check("VarlenCausalConvWithState", inputs, outputs=3, dilation=2, activation="silu")


def test_no_tokens_leave_the_states_as_they_were():
    past = floats(2, 6, 2)
    results = run_microsoft("CausalConvWithState", [floats(2, 6, 0), floats(6, 1, 3), None, past], outputs=2)
    assert_same(results, [floats(2, 6, 0), past])
    inputs = [x if place == 3 else x[:, :0] for place, x in enumerate(linear_inputs(1))]
    results = run_microsoft("LinearAttention", inputs, outputs=2, q_num_heads=2, kv_num_heads=2)
    assert_same(results, [inputs[2], inputs[3]])


HEADS = {"q_num_heads": 2, "kv_num_heads": 2}
CONV = [floats(2, 6, 5), floats(6, 1, 3)]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "error", "message"),
    [
        ("LinearAttention", linear_inputs(2), HEADS | {"state_window": 2}, Unsupported, "state_window"),
        ("LinearAttention", linear_inputs(2), HEADS | {"update_rule": "x"}, InvalidArgument, "no update_rule 'x'"),
        ("LinearAttention", linear_inputs(2)[:5], HEADS, InvalidArgument, "needs the input beta"),
        ("LinearAttention", linear_inputs(2, decays=3), HEADS, InvalidArgument, "do not fit the queries"),
        ("LinearAttention", linear_inputs(2, heads=(2, 2, 4)), HEADS, InvalidArgument, "state should have shape"),
        ("GatedDeltaNet", delta_inputs(6), {"state_update_capacity": 1}, Unsupported, "state_update_capacity"),
        ("GatedDeltaNet", delta_inputs(6), {"gate_activation": "kda"}, InvalidArgument, "needs a_log and dt_bias"),
        ("GatedDeltaNet", delta_inputs(6)[:6], {}, InvalidArgument, "cu_seqlens or an initial state"),
        ("CausalConvWithState", CONV, {"ndim": 2}, Unsupported, "ndim"),
        ("CausalConvWithState", CONV, {"state_window": 2}, Unsupported, "state_window"),
        ("CausalConvWithState", CONV, {"activation": "relu"}, InvalidArgument, "no activation 'relu'"),
        ("CausalConvWithState", [CONV[0], floats(5, 1, 3)], {}, InvalidArgument, "do not fit 6 channels"),
        (
            "VarlenCausalConvWithState",
            [floats(4, 6), CONV[1], np.int32([0, 5]), None, floats(1, 6, 2)],
            {},
            InvalidArgument,
            "do not divide 4 tokens",
        ),
    ],
)
def test_refusals(op, inputs, attributes, error, message):
    with pytest.raises(error, match=message):
        run_microsoft(op, inputs, **attributes)
