import numpy as np
import pytest
from tests.ops.harness import floats

import ortlet
from ortlet.errors import Fail, InvalidArgument
from ortlet.generate import Sampler
from ortlet.lowering.tokens.choice import BLOCK


def as_logits(scores, dtype=np.float32):
    return ortlet.OrtValue.ortvalue_from_numpy(np.asarray(scores, dtype).reshape(1, 1, -1))


def probabilities(scores, seen, temperature=1, top_k=0, top_p=1, repetition_penalty=1, banned=()):
    """The plain way, by sorting."""
    scores = scores.astype(float)
    scores[seen] = np.where(scores[seen] < 0, scores[seen] * repetition_penalty, scores[seen] / repetition_penalty)
    scores[list(banned)] = -np.inf
    order = np.argsort(-scores)[: top_k or None]
    shares = np.exp((scores[order] - scores.max()) / temperature)
    shares /= shares.sum()
    shares[shares.cumsum() - shares >= top_p] = 0
    return np.bincount(order, shares / shares.sum(), len(scores))


@pytest.mark.parametrize("size", [7, 2 * BLOCK, 2 * BLOCK + 37])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"temperature": 0.5, "repetition_penalty": 1.5},
        {"top_k": 4, "banned": [0, 6]},
        {"top_p": 0.6, "temperature": 2},
        {"top_k": 6, "top_p": 0.7, "temperature": 3},
    ],
    ids=str,
)
def test_draws_follow_the_probabilities(size, settings):
    scores, draws = 3 * floats(size), 1000
    seen = [int(scores.argmax())] * 2 + [1]
    sampler, logits, expected = Sampler(seed=0, **settings), as_logits(scores), probabilities(scores, seen, **settings)
    shares = np.bincount([sampler.choose(logits, seen) for _ in range(draws)], minlength=size) / draws
    assert not shares[expected == 0].any()
    assert np.abs(shares.cumsum() - expected.cumsum()).max() < 1.95 / draws**0.5  # Kolmogorov's bound at 0.1%


@pytest.mark.parametrize(
    "settings", [{"temperature": 0}, {"temperature": 1e-20}, {"top_k": 1}, {"top_p": 1e-9}], ids=str
)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_narrowest_settings_are_greedy(settings, dtype):
    scores = floats(150_000)
    scores[-1] = 6
    assert Sampler(**settings).choose(as_logits(scores, dtype), [1]) == len(scores) - 1


def test_the_penalty_lowers_scores_of_either_sign_once():
    greedy = Sampler(temperature=0, repetition_penalty=2)
    assert [greedy.choose(as_logits(scores), [0, 0]) for scores in ([4, 3], [4, 1.5], [-2, -3], [-2, -5])] == [
        1,
        0,
        1,
        0,
    ]


@pytest.mark.parametrize("scores", [[1, np.nan], [np.inf, 1], [-np.inf, -np.inf]])
@pytest.mark.parametrize("temperature", [0, 1])
def test_logits_that_allow_no_choice(scores, temperature):
    with pytest.raises(Fail, match="no token can be chosen"):
        Sampler(temperature=temperature).choose(as_logits(scores), [0])


@pytest.mark.parametrize(
    ("name", "value"),
    [("temperature", -1), ("temperature", np.nan), ("top_k", 1.5), ("top_p", 0), ("repetition_penalty", 0)],
)
def test_a_wrong_setting_is_named(name, value):
    with pytest.raises(InvalidArgument, match=f"{name} must be"):
        Sampler(**{name: value})


def test_a_token_beyond_the_vocabulary_is_named():
    with pytest.raises(InvalidArgument, match="no token 2 in a vocabulary of 2"):
        Sampler(banned=[2]).choose(as_logits([1, 2]), [0])
