"""The names of a model's classes, from a file or from its metadata."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from ortlet.errors import InvalidArgument

# Ultralytics writes the first, and the second is that of Hugging Face's config.json.
_KEYS = ("names", "id2label", "labels", "classes", "class_names", "label_names", "categories")


def read_labels(path: Path) -> list[str]:
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise InvalidArgument(f"--labels: {path} is not text in UTF-8") from None
    if not (labels := _parse(text)):
        raise InvalidArgument(f"--labels: {path} has no names, as lines, a JSON list, or an object with numbers from 0")
    return labels


def labels_in_metadata(metadata: Mapping[str, str]) -> Iterator[list[str]]:
    for key, text in metadata.items():
        if key.lower() in _KEYS and (labels := _parse(text)):
            yield labels if len(labels) > 1 else [label.strip() for label in labels[0].split(",")]


def _parse(text: str) -> list[str]:
    """Empty if the text is a structure of another kind."""
    text = text.strip()
    if text.startswith(("[", "{")) and text.endswith(("]", "}")):
        for load in (json.loads, ast.literal_eval):  # Ultralytics writes Python's form
            try:
                return _listed(load(text))
            except (ValueError, SyntaxError, TypeError, RecursionError):
                continue
    return [line.strip() for line in text.splitlines() if line.strip()]


def _listed(found: object) -> list[str]:
    if isinstance(found, dict):
        for key in _KEYS:
            if isinstance(found.get(key), dict | list):
                return _listed(found[key])
        if not all(str(key).isdecimal() for key in found):
            found = {number: name for name, number in found.items() if isinstance(number, int)}
        numbered = {int(key): name for key, name in found.items()}
        found = [numbered[number] for number in sorted(numbered)] if max(numbered, default=0) < len(numbered) else []
    # Keras lists each class as its WordNet number and its name.
    names = found if isinstance(found, list) else []
    return [str(name[-1] if isinstance(name, list) and name else name) for name in names]
