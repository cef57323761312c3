"""Every form of export gives the tokens that onnxruntime gives when it runs the whole sequence again for each."""

from functools import cache
from itertools import islice

import numpy as np
import pytest
from tests.api.processes import python
from tests.full.models import onnxruntime_session
from tests.generate import networks

import ortlet
import ortlet_full
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.generate import ContextFull, Generator, Sampler
from ortlet.generate.generator import LONGEST_RUN

PROMPT = [5, 9, 2, 7]
SOURCE = {"input_ids": [[4, 8, 15, 16, 23]], "attention_mask": [[1, 1, 1, 1, 0]]}


@cache
def session(make, *arguments):
    return ortlet.InferenceSession(make(*arguments))


def encoded(generator):
    generator.encode(SOURCE)
    return generator


DECODERS = {
    "plain": lambda: Generator(session(networks.plain)),
    "no cache": lambda: Generator(session(networks.plain, False)),
    "grouped": lambda: Generator(session(networks.grouped)),
    "grouped, of unsaid size": lambda: Generator(session(networks.grouped, "kv_cache_dim"), head_size=networks.SIZE),
}
WITH_ENCODERS = {
    "merged": lambda: Generator(session(networks.merged), encoder=session(networks.encoder)),
    "separate": lambda: Generator(*(session(networks.separate, x) for x in (0, 1)), encoder=session(networks.encoder)),
    "first of the separate": lambda: Generator(session(networks.separate, 0), encoder=session(networks.encoder)),
    "genai": lambda: Generator(session(networks.after_caching_encoder), encoder=session(networks.encoder, True)),
}


@cache
def oracle(make, *arguments):
    return onnxruntime_session(make(*arguments))


def expected(prompt, count, source=None):
    tokens = list(prompt)
    for _ in range(count):
        ids = np.array([tokens])
        if source:
            (states,) = oracle(networks.encoder).run(None, source)
            decoder = oracle(networks.separate, False)
            feeds = {"encoder_hidden_states": states, "encoder_attention_mask": source["attention_mask"]}
        else:
            decoder = oracle(networks.plain, False)
            feeds = {"attention_mask": np.ones_like(ids), "position_ids": np.arange(len(tokens))[None]}
        tokens.append(int(decoder.run(["logits"], feeds | {"input_ids": ids})[0][0, -1].argmax()))
    return tokens[len(prompt) :]


@pytest.mark.parametrize("form", [*DECODERS, *WITH_ENCODERS])
def test_turns_that_go_on_go_back_and_begin_again(form):
    source = SOURCE if form in WITH_ENCODERS else None
    generator = encoded(WITH_ENCODERS[form]()) if source else DECODERS[form]()
    first = expected(PROMPT, 8, source)
    assert len(set(first)) > 2
    for prompt in PROMPT, [*PROMPT, *first, 3, 1, 4], [*PROMPT, *first[:2], 6, 6, 1], PROMPT, [11, 12]:
        assert list(generator.generate(prompt, max_tokens=8)) == expected(prompt, 8, source)


@pytest.fixture
def fed(monkeypatch):
    """How many tokens each run of a session gets."""
    counts, run = [], ortlet.InferenceSession.run_with_ort_values

    def counting(self, names, feeds):
        counts.append(feeds["input_ids"].shape()[1])
        return run(self, names, feeds)

    monkeypatch.setattr(ortlet.InferenceSession, "run_with_ort_values", counting)
    return counts


@pytest.mark.parametrize("form", ["plain", "grouped"])
def test_only_what_the_cache_lacks_is_computed(form, fed):
    generator = DECODERS[form]()
    reply = list(generator.generate(PROMPT, max_tokens=3))
    next(generator.generate([*PROMPT, *reply, 1, 2]))
    next(generator.generate([*PROMPT[:3], 1, 2]))
    assert fed == [4, 1, 1, 3, 2]


@pytest.mark.parametrize("form", ["plain", "grouped"])
def test_a_long_prompt_goes_in_parts(form, fed):
    prompt = np.random.default_rng(0).integers(0, networks.VOCABULARY, LONGEST_RUN + 20).tolist()
    assert list(DECODERS[form]().generate(prompt, max_tokens=3)) == expected(prompt, 3)
    assert fed == [LONGEST_RUN, 20, 1, 1]


def test_a_recurrent_state_is_carried_on_but_never_cut(fed):
    generator = Generator(session(networks.recurrent))
    reply = list(generator.generate(PROMPT, max_tokens=4))
    assert list(generator.generate([*PROMPT, reply[0]], max_tokens=3)) == reply[1:]
    assert fed == [4, 1, 1, 1, 5, 1, 1]


def test_a_new_source_replaces_the_cache():
    generator, other = encoded(WITH_ENCODERS["merged"]()), SOURCE | {"input_ids": [[20, 1, 1, 3, 9]]}
    first = list(generator.generate(PROMPT, max_tokens=8))
    generator.encode(other)
    assert list(generator.generate(PROMPT, max_tokens=8)) == expected(PROMPT, 8, other) != first


def test_two_streams_may_take_turns():
    generator = DECODERS["plain"]()
    pairs = list(islice(zip(generator.generate(PROMPT), generator.generate([5, 9, 1])), 6))
    assert pairs == list(zip(expected(PROMPT, 6), expected([5, 9, 1], 6)))


def test_stopping():
    generator, reply = DECODERS["plain"](), expected(PROMPT, 4)
    assert list(generator.generate(PROMPT, stop=[reply[3]])) == reply[: reply.index(reply[3])]
    assert list(generator.generate(PROMPT, max_tokens=0)) == []


def test_a_seed_repeats_the_draws():
    generator = DECODERS["grouped"]()
    first, same, other = (list(generator.generate(PROMPT, max_tokens=20, sampler=Sampler(seed=x))) for x in (1, 1, 2))
    assert first == same != other


def test_a_full_context_loses_nothing():
    generator, tokens = Generator(session(networks.plain), context_length=6), []
    with pytest.raises(ContextFull, match="at most 6 tokens, and the sequence has 7"):
        tokens.extend(generator.generate(PROMPT))
    assert tokens == expected(PROMPT, 3)
    with pytest.raises(ContextFull, match="the sequence has 8"):
        generator.generate(PROMPT * 2)
    assert next(generator.generate(PROMPT)) == tokens[0]


def test_a_failed_run_leaves_the_cache_sound():
    generator = DECODERS["plain"]()
    reply = list(generator.generate(PROMPT, max_tokens=4))
    with pytest.raises(InvalidArgument, match="index 99"):
        next(generator.generate([*PROMPT, 99]))
    assert list(generator.generate([*PROMPT, reply[0]], max_tokens=3)) == reply[1:]


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: Generator(session(networks.encoder)), Unsupported, "not a decoder"),
        (lambda: DECODERS["plain"]().generate([]), InvalidArgument, "at least one token"),
        (lambda: DECODERS["plain"]().generate([-1]), InvalidArgument, "each must be from 0"),
        (lambda: DECODERS["plain"]().generate([1], max_tokens=-1), InvalidArgument, "max_tokens must be 0 or more"),
        (lambda: DECODERS["plain"]().encode({}), InvalidArgument, "has no encoder"),
        (lambda: next(WITH_ENCODERS["merged"]().generate([1])), InvalidArgument, "must come from an encoder"),
        (lambda: next(Generator(session(networks.grouped, "size")).generate([1])), Unsupported, "a `head_size`"),
        (
            lambda: Generator(ortlet.InferenceSession(networks.plain().replace(b"position_ids", b"pixel_values"))),
            Unsupported,
            "nothing to give the decoder's input 'pixel_values'",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_misuse_is_named(use, error, message):
    with pytest.raises(error, match=message):
        use()


def test_it_needs_no_numpy_and_is_not_imported_unasked(tmp_path):
    ortlet_full.convert(networks.grouped(), tmp_path / "model.ort")
    printed = python(f"""
        import sys, ortlet.cli
        assert "ortlet.generate" not in sys.modules
        sys.modules["numpy"] = None
        from ortlet.generate import ModelFolder, Sampler
        generator = ModelFolder({str(tmp_path)!r}).generator()
        print([*generator.generate({PROMPT}, max_tokens=5, sampler=Sampler(top_p=1e-6))])
    """)
    assert printed.strip() == str(expected(PROMPT, 5))
