"""Reads test cases in ONNX's layout: `test_data_set_N` folders that hold `input_N.pb` and `output_N.pb`."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from google.protobuf.unknown_fields import UnknownFieldSet  # type: ignore[import-untyped]
from onnx import MapProto, OptionalProto, SequenceProto, TensorProto, numpy_helper

from ortlet.errors import Fail, InvalidArgument, InvalidProtobuf


class Case(NamedTuple):
    name: str
    inputs: list[Any]  # arrays, or lists of them for sequences, in the order of the model's inputs
    outputs: list[Any]


def read_cases(folder: str | os.PathLike[str], optionals: Container[str] = ()) -> Iterator[Case]:
    """The cases of one model, in the order of their numbers. `optionals` are named as in "input_0"."""
    try:
        for _, case in _numbered(Path(folder), r"test_data_set_(\d+)"):
            yield Case(case.name, _read_values(case, "input", optionals), _read_values(case, "output", optionals))
    except OSError as error:
        raise Fail(f"{os.fspath(error.filename or folder)!r} cannot be read: {error.strerror}") from error


def _numbered(folder: Path, pattern: str) -> list[tuple[int, Path]]:
    return sorted((int(match[1]), path) for path in folder.iterdir() if (match := re.fullmatch(pattern, path.name)))


def _read_values(case: Path, role: str, optionals: Container[str]) -> list[Any]:
    files = _numbered(case, rf"{role}_(\d+)\.pb")
    for expected, (number, path) in enumerate(files):
        if number != expected:
            raise InvalidArgument(f"{str(case)!r} has {path.name} but no {role}_{expected}.pb")
    return [_read_value(path, f"{role}_{number}" in optionals) for number, path in files]


def _read_value(path: Path, is_optional: bool) -> Any:
    """A file does not say which kind of message it holds, so it is taken for the first that fits."""
    data = path.read_bytes()
    readers: list[tuple[Any, Any]] = [
        (TensorProto, numpy_helper.to_array),
        (SequenceProto, numpy_helper.to_list),
        (OptionalProto, numpy_helper.to_optional),
        (MapProto, numpy_helper.to_dict),
    ]
    if is_optional:  # which would also pass for a sequence of one
        readers.insert(0, readers.pop(2))
    for message, to_value in readers if data else ():
        try:
            proto = message.FromString(data)
            if not len(UnknownFieldSet(proto)):
                return to_value(proto)
        except (DecodeError, ValueError, TypeError, KeyError, IndexError):
            continue
    raise InvalidProtobuf(f"{str(path)!r} does not hold an ONNX tensor, sequence or map")
