import io
import re
import sys

import pytest
from tests.generate import networks
from tests.generate.test_folder import fill
from tests.generate.test_generator import expected, fed  # noqa: F401
from tokenizers import Tokenizer, decoders, models

LETTERS = "abcdefghijklmnopqrstuvwx"
TEMPLATE = """{{ bos_token }}
{%- for message in messages %}
  {% if message.role == 'user' %}u{{ message.content }}{% else %}
    {%- generation %}{{ message.content }}{% endgeneration %}
  {% endif %}
{% endfor %}
{% if add_generation_prompt %}{% endif %}
"""
SETTINGS = {"chat_template": TEMPLATE, "bos_token": {"content": "b"}}


def tokenizer(letters=LETTERS):
    made = Tokenizer(models.BPE({letter: token for token, letter in enumerate(letters)}, []))
    made.decoder = decoders.Fuse()
    return made.to_str().encode()


def continuation(text, count):
    return "".join(LETTERS[token] for token in expected([*map(LETTERS.index, text)], count))


@pytest.fixture
def folder(tmp_path):
    files = {"onnx/model.onnx": networks.grouped(), "tokenizer.json": tokenizer(), "tokenizer_config.json": SETTINGS}
    return fill(tmp_path, files)


def test_a_prompt_gets_its_reply_and_the_rate(ortlet, folder):
    status, out, err = ortlet("chat", folder, "--prompt", "hi", "--max-tokens", 6)
    assert (status, out) == (0, continuation("buhi", 6) + "\n")
    assert re.fullmatch(r"6 tokens, [\d.]+ tokens a second; the first took [\d.]+ s\n", err)


def test_a_conversation_goes_on_from_its_cache(ortlet, folder, monkeypatch, fed):  # noqa: F811
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ufeffhi\r\n\r\nmore"))
    first = continuation("buhi", 3)
    assert ortlet("chat", folder, "--max-tokens", 3).out.split() == [first, continuation(f"buhi{first}umore", 3)]
    assert fed == [4, 1, 1, 6, 1, 1]


def test_the_tokenizers_last_token_ends_a_turn(ortlet, folder):
    reply = continuation("buhi", 4)
    fill(folder, {"tokenizer_config.json": SETTINGS | {"eos_token": reply[-1]}})
    assert ortlet("chat", folder, "--prompt", "hi").out == reply.partition(reply[-1])[0] + "\n"


def test_a_temperature_draws_and_a_seed_repeats(ortlet, folder):
    words = ["chat", folder, "--prompt", "hi", "--max-tokens", 12, "--temperature", 3, "--seed"]
    first, same, other = (ortlet(*words, seed).out for seed in (1, 1, 2))
    assert first == same != other


@pytest.mark.parametrize(
    ("files", "prompt"),
    [
        ({"chat_template.jinja": "\ufeff{% if true %}\r\nk{{ messages[0].content }}{% endif %}\r\n".encode()}, "khi"),
        (
            {
                "tokenizer_config.json": {
                    "chat_template": [{"name": "default", "template": "{{ 12|tojson|length*'c' }}"}]
                }
            },
            "cc",
        ),
        ({"tokenizer_config.json": {}}, "hi"),
    ],
)
def test_other_places_for_a_template_and_none(ortlet, folder, files, prompt):
    _, out, err = ortlet("chat", fill(folder, files), "--prompt", "hi", "--max-tokens", 5)
    assert out == continuation(prompt, 5) + "\n"
    assert ("no chat template" in err) == (prompt == "hi")


def test_a_full_context_ends_a_prompt_but_not_a_conversation(ortlet, folder, monkeypatch):
    fill(folder, {"config.json": {"max_position_embeddings": 6}})
    status, out, err = ortlet("chat", folder, "--prompt", "hi")
    assert (status, out) == (1, continuation("buhi", 3) + "\n") and "the context is full" in err
    monkeypatch.setattr(sys, "stdin", io.StringIO("hi\nhi\nhi\n"))
    status, out, err = ortlet("chat", folder, "--max-tokens", 2)
    assert (status, out.split()) == (0, [continuation("buhi", 2)] * 2) and "a new conversation begins" in err


@pytest.mark.parametrize(
    ("said", "shown"),
    [("\x1b]0;x\x07", r"\x1b]0;x\x07"), ("\r\x9b\u202e", r"\r\x9b\u202e"), ("é\n\t👩\u200d🔬", "é\n\t👩\u200d🔬")],
)
def test_the_models_text_does_not_drive_the_terminal(ortlet, folder, said, shown):
    letter = continuation("buhi", 1)
    fill(folder, {"tokenizer.json": tokenizer([said if own == letter else own for own in LETTERS])})
    assert ortlet("chat", folder, "--prompt", "hi", "--max-tokens", 1).out == shown + "\n"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"chat_template.jinja": b"{{ messages.__class__.__name__ }}"}, "'__class__' of 'list' object is unsafe"),
        ({"chat_template.jinja": b"{{ messages.append(1) }}"}, "'append' of 'list' object is unsafe"),
        ({"chat_template.jinja": b"{{ raise_exception('no\x1b') }}"}, r"the chat template failed: no\x1b"),
        ({"chat_template.jinja": b"{% if %}"}, "the chat template cannot be read"),
        ({"tokenizer.json": b"{}"}, "tokenizer.json is not a tokenizer"),
        ({"onnx/encoder_model.onnx": b""}, "has an encoder"),
    ],
)
def test_a_faulty_folder_gets_one_line(ortlet, folder, files, message):
    assert message in ortlet.message("chat", fill(folder, files), "--prompt", "hi")


def test_what_is_missing_is_named(ortlet, folder, monkeypatch):
    assert "'absent' is not a folder" in ortlet.message("chat", "absent")
    (folder / "tokenizer.json").unlink()
    assert "has no tokenizer.json" in ortlet.message("chat", folder)
    monkeypatch.delitem(sys.modules, "ortlet.cli.chat.conversation")
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert "needs the extra: pip install 'ortlet[chat]'" in ortlet.message("chat", folder)
