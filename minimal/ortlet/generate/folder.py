"""A model's folder, as Hugging Face's ONNX exports and onnxruntime-genai lay it out."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from ortlet.api.options import SessionOptions
from ortlet.api.session import InferenceSession
from ortlet.errors import InvalidArgument, NoSuchFile
from ortlet.generate.generator import Generator
from ortlet.generate.sampler import Sampler

_MODEL_FILE = re.compile(r"(.+?)(?:\.(?:disable|basic|extended))?(?:\.with_runtime_opt)?\.(ort|onnx)")
_DECODER = re.compile(r"(?:decoder_model_merged|decoder_model|model)(?:_(.+))?")
_CONTEXT_LENGTHS = ("context_length", "max_position_embeddings", "max_target_positions", "n_positions")
_SAMPLING = {"temperature": 1.0, "top_k": 50, "top_p": 1.0, "repetition_penalty": 1.0}  # the defaults of both layouts


class ModelFolder:
    """The files and settings of a model. A file in the ORT format is preferred to the ONNX of the same name.

    A `variant` such as "q4" chooses model_q4.onnx. It is needed only if there are several, and no plain one.
    `stop_tokens` are those that the folder says end a text.
    """

    def __init__(self, path: str | os.PathLike[str], variant: str = "") -> None:
        self.path = Path(path)
        if not self.path.is_dir():
            raise NoSuchFile(f"{str(path)!r} is not a folder")
        genai, config = self.read_json("genai_config.json"), self.read_json("config.json")
        self._model = config | _table(config, "text_config") | _table(genai, "model")
        self._generation = self.read_json("generation_config.json") | _table(genai, "search")
        self._files = _model_files(self.path)
        self._stems = self._genai_stems() if genai and not variant else self._export_stems(variant.lower())
        stops = [settings.get("eos_token_id") for settings in (self._generation, self._model)]
        self.stop_tokens = {token for entry in stops for token in _whole_numbers(entry)}

    def generator(self, options: SessionOptions | None = None) -> Generator:
        """Loads the model."""
        sessions = {role: InferenceSession(self._files[stem], options) for role, stem in self._stems.items()}
        lengths = [length for name in _CONTEXT_LENGTHS for length in _whole_numbers(self._model.get(name))]
        head_sizes = _whole_numbers(_table(self._model, "decoder").get("head_size", self._model.get("head_dim")))
        return Generator(
            sessions["decoder"],
            sessions.get("with_past"),
            encoder=sessions.get("encoder"),
            context_length=next(iter(lengths), None),
            head_size=next(iter(head_sizes), None),
        )

    def sampler(self, **changes: Any) -> Sampler:
        """The sampler that the folder recommends, which is greedy unless it says otherwise, with other arguments."""
        settings: dict[str, Any] = {}
        for name, default in _SAMPLING.items():
            settings[name] = default if self._generation.get(name) is None else self._generation[name]
            if not isinstance(settings[name], int | float):
                raise InvalidArgument(f"{self.path}: the setting {name!r} must be a number, not {settings[name]!r}")
        if not self._generation.get("do_sample"):
            settings |= {"temperature": 0, "top_k": _SAMPLING["top_k"]}  # its own may be 1, which no warmth undoes
        settings["top_p"] = settings["top_p"] or 1  # onnxruntime-genai's 0 turns it off
        settings["banned"] = _whole_numbers(self._generation.get("suppress_tokens"))
        return Sampler(**settings | changes)

    @property
    def has_encoder(self) -> bool:
        return "encoder" in self._stems

    def read_json(self, name: str) -> dict[str, Any]:
        """One of the folder's files of settings, which is empty if it is not there."""
        file = self.path / name
        try:
            settings = json.loads(file.read_bytes()) if file.exists() else {}
        except (ValueError, RecursionError) as error:
            raise InvalidArgument(f"{file} is not valid JSON: {error}") from None
        if not isinstance(settings, dict):
            raise InvalidArgument(f"{file} must hold a JSON object")
        return settings

    def _genai_stems(self) -> dict[str, str]:
        """A name is only looked up among the folder's files, so it cannot lead anywhere else."""
        stems = {}
        for role in ("decoder", "encoder"):
            name = str(_table(self._model, role).get("filename", "model.onnx" if role == "decoder" else ""))
            if name:
                match = _MODEL_FILE.fullmatch(name.lower().removeprefix("./").removeprefix("onnx/"))
                if not match or match[1] not in self._files:
                    raise NoSuchFile(f"{self.path} lacks {name!r}, which genai_config.json names as its {role}")
                stems[role] = match[1]
        return stems

    def _export_stems(self, variant: str) -> dict[str, str]:
        variants = sorted({match[1] or "" for match in map(_DECODER.fullmatch, self._files) if match})
        if not variants:
            raise NoSuchFile(f"{self.path} has no model.onnx, decoder_model_merged.onnx or decoder_model.onnx")
        variant = variant or (variants[0] if len(variants) == 1 else "")
        if variant not in variants:
            choices = ", ".join(name or "the plain one" for name in variants)
            problem = f"has no variant {variant!r}" if variant else "needs a variant to be chosen"
            raise InvalidArgument(f"{self.path} {problem}; it has {choices}")

        def present(*names: str) -> list[str]:
            return [stem for name in names if (stem := f"{name}_{variant}" if variant else name) in self._files]

        whole = present("model", "decoder_model_merged")[:1]
        stems = dict(zip(("decoder", "with_past"), whole or present("decoder_model", "decoder_with_past_model")))
        for stem in (*present("encoder_model"), "encoder_model"):
            if stem in self._files:
                return stems | {"encoder": stem}
        return stems


def _model_files(path: Path) -> dict[str, Path]:
    """By their names in lower case, without what follows the dot."""
    files = sorted(file for folder in (path, path / "onnx") if folder.is_dir() for file in folder.iterdir())
    matches = [(match, file) for file in files if (match := _MODEL_FILE.fullmatch(file.name.lower()))]
    matches.sort(key=lambda pair: (pair[0][2] == "ort", -len(pair[1].name)))  # the last one stays
    return {match[1]: file for match, file in matches}


def _table(settings: dict[str, Any], name: str) -> dict[str, Any]:
    table = settings.get(name)
    return table if isinstance(table, dict) else {}


def _whole_numbers(entry: object) -> list[int]:
    return [number for number in (entry if isinstance(entry, list) else [entry]) if type(number) is int]
