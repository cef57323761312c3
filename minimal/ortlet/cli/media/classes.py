"""`ortlet run --top` for outputs that score classes which have names."""

from __future__ import annotations

import argparse
import heapq
from collections.abc import Mapping
from math import prod
from pathlib import Path

from ortlet._core import Tensor
from ortlet.api.metadata import ModelMetadata
from ortlet.api.value import OrtValue
from ortlet.cli.media.labels import labels_in_metadata, read_labels
from ortlet.cli.terminal import format_shape, shorten
from ortlet.errors import InvalidArgument
from ortlet.interop.arrays import elements

_DEFAULT_TOP = 5
_BOX = 4  # numbers before the scores, in each column of a detector's output

_Rows = list[tuple[str, str, str]]


def add_label_options(parser: argparse.ArgumentParser) -> None:
    meaning = f"class names for --top, which is then {_DEFAULT_TOP} unless given (default: the model's own)"
    parser.add_argument("--labels", type=Path, metavar="FILE", help=meaning)


def top_classes(results: Mapping[str, OrtValue], about: ModelMetadata, args: argparse.Namespace) -> dict[str, _Rows]:
    """The lines to show for each output that has a score for every name."""
    if not (args.top or args.labels):
        return {}
    metadata = about.custom_metadata_map
    tensors = {name: value._tensor() for name, value in results.items() if value.is_tensor()}
    # Ultralytics says what a network does, and the sizes of a detector's output may equal the count by chance.
    is_classifier = metadata.get("task") not in ("detect", "segment", "pose", "obb")
    for labels in [read_labels(args.labels)] if args.labels else labels_in_metadata(metadata):
        found = {}
        for name, tensor in tensors.items():
            if tensor.dtype.kind in "fiu" and (rows := _rank(tensor, labels, args.top or _DEFAULT_TOP, is_classifier)):
                found[name] = rows
        if found:
            return found
        if args.labels:
            shapes = ", ".join(format_shape(tensor.shape) for tensor in tensors.values()) or "none"
            raise InvalidArgument(f"--labels: {args.labels} has {len(labels)} names, which fits no output: {shapes}")
    return {}


def _rank(tensor: Tensor, labels: list[str], top: int, is_classifier: bool) -> _Rows:
    shape, items = tensor.shape, elements(tensor)
    axes = [axis for axis, size in enumerate(shape) if size == len(labels) and (axis or len(shape) == 1)]
    places = [place for place, item in enumerate(items) if item == item]
    if axes and is_classifier:
        stride, names = prod(shape[axes[-1] + 1 :]), labels
    elif len(shape) == 3 and shape[1] == _BOX + len(labels) and (shape[1] < shape[2] or not is_classifier):
        # Neighbouring columns see the same object, so each class is shown once, at its best.
        stride, names = shape[2], [""] * _BOX + labels
        by_score = sorted(places, key=items.__getitem__)
        best = {place // stride % len(names): place for place in by_score}
        places = [place for row, place in best.items() if row >= _BOX]
    else:
        return []
    return [
        (f"    index {place}", f"{items[place]:.6g}", shorten(names[place // stride % len(names)]))
        for place in heapq.nlargest(top, places, key=items.__getitem__)
    ]
