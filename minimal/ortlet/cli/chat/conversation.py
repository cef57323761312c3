"""A conversation in text, over a generator of tokens."""

from __future__ import annotations

from collections.abc import Iterator
from time import perf_counter

from tokenizers import CompiledTokenizer, Tokenizer

from ortlet.api.options import SessionOptions
from ortlet.cli.chat.template import find_template
from ortlet.errors import InvalidArgument, NoSuchFile, Unsupported
from ortlet.generate import ModelFolder, Sampler


class Conversation:
    """Without a template, the model only continues each text that it is given."""

    def __init__(self, folder: ModelFolder, options: SessionOptions, sampler: Sampler, max_tokens: int | None) -> None:
        if folder.has_encoder:
            raise Unsupported(f"{folder.path} has an encoder, and a chat needs a model that is only a decoder")
        self._tokenizer, self.template = _read_tokenizer(folder), find_template(folder)
        self._stop = set(folder.stop_tokens)
        # A tuned model's turn ends with the tokenizer's token, which its other settings do not always repeat.
        end = self._encode(self.template.special_tokens.get("eos_token", "")) if self.template else []
        if len(end) == 1:
            self._stop.update(end)
        self._generator, self._sampler, self._max_tokens = folder.generator(options), sampler, max_tokens
        self.messages: list[dict[str, str]] = []
        self.times: list[float] = []  # when the last reply was asked for, and when each of its tokens came

    def reply(self, text: str) -> Iterator[str]:
        """Yields the reply in pieces that are whole characters."""
        messages = [*self.messages, {"role": "user", "content": text}]
        tokens = self._encode(self.template.render(messages) if self.template else text)
        stream, reply = self._tokenizer.decode_stream(None if self.template else tokens, skip_special_tokens=True), ""
        self.times = [perf_counter()]
        for token in self._generator.generate(
            tokens, max_tokens=self._max_tokens, stop=self._stop, sampler=self._sampler
        ):
            self.times.append(perf_counter())
            piece = stream.step(token) or ""
            reply += piece
            yield piece
        self.messages = [*messages, {"role": "assistant", "content": reply}]

    def _encode(self, text: str) -> list[int]:
        """A template writes its own special tokens."""
        text = text.encode(errors="replace").decode()  # an argument may have had bytes that are no text
        return self._tokenizer.encode(text, add_special_tokens=not self.template, padding=None, truncation=None).ids


def _read_tokenizer(folder: ModelFolder) -> CompiledTokenizer:
    file = folder.path / "tokenizer.json"
    if not file.exists():
        raise NoSuchFile(f"{folder.path} has no tokenizer.json")
    try:
        return Tokenizer.from_str(file.read_text("utf-8-sig")).compile()
    except ValueError as error:
        raise InvalidArgument(f"{file} is not a tokenizer: {error}") from None
