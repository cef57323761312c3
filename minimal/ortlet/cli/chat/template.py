"""A model's chat template, which turns messages into the text that it knows. It is code, so it is sandboxed."""

from __future__ import annotations

import json
import re
import time
from typing import Any, NoReturn

from jinja2.sandbox import ImmutableSandboxedEnvironment

from ortlet.errors import InvalidArgument
from ortlet.generate import ModelFolder

# Hugging Face's tag for what the assistant wrote, which only training looks at.
_GENERATION = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")


class Template:
    def __init__(self, source: str, special_tokens: dict[str, str]) -> None:
        self.special_tokens = special_tokens
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda value, **how: json.dumps(value, **{"ensure_ascii": False} | how)
        environment.globals.update(special_tokens, raise_exception=_refuse, strftime_now=time.strftime)
        source = _GENERATION.sub(lambda tag: f"{tag[1]}{'endif' if tag[2] else 'if true'}{tag[3]}", source)
        try:
            self._template = environment.from_string(source)
        except Exception as error:
            raise InvalidArgument(f"the chat template cannot be read: {error}") from None

    def render(self, messages: list[dict[str, str]]) -> str:
        """Ends where the assistant's next message begins."""
        try:
            return self._template.render(messages=messages, add_generation_prompt=True, tools=None, documents=None)
        except Exception as error:  # whatever the template's own code raises
            raise InvalidArgument(f"the chat template failed: {error}") from None


def find_template(folder: ModelFolder) -> Template | None:
    settings, file = folder.read_json("tokenizer_config.json"), folder.path / "chat_template.jinja"
    if file.exists():
        source = file.read_text("utf-8-sig", "replace")
    else:
        source = (settings | folder.read_json("chat_template.json")).get("chat_template", "")
    if isinstance(source, list):
        named = [entry for entry in source if isinstance(entry, dict) and entry.get("name") == "default"]
        source = named[0].get("template") if named else ""
    if not source:
        return None
    entries = folder.read_json("special_tokens_map.json") | settings
    texts = {name: _text(entry) for name, entry in entries.items() if name.endswith("_token")}
    return Template(str(source), {name: text for name, text in texts.items() if isinstance(text, str)})


def _text(token: Any) -> object:
    return token.get("content") if isinstance(token, dict) else token


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
