"""What ZipMap gives, shown and saved: for each row, a map from the labels to their scores."""

from __future__ import annotations

import heapq
from typing import Any

from ortlet._core import Tensor
from ortlet.api.value import OrtValue
from ortlet.base.dtype import FLOAT, STRING, DType
from ortlet.cli.inputs import KEYS_PREFIX
from ortlet.cli.terminal import format_item, say
from ortlet.interop.arrays import from_lists


def score_arrays(name: str, value: OrtValue) -> dict[str, Tensor]:
    """A matrix and its labels, or nothing if the rows do not make one."""
    rows = value.tolist()
    if not rows or any(row.keys() != rows[0].keys() for row in rows):
        return {}
    labels = list(rows[0])
    return {
        name: from_lists([[row[label] for label in labels] for row in rows], FLOAT),
        KEYS_PREFIX + name: from_lists(labels, STRING if "string" in value.data_type() else DType.INT64),
    }


def show_scores(rows: list[dict[Any, float]], top: int, limit: int) -> None:
    for row in rows[:limit]:
        labels = heapq.nlargest(top, row, key=row.__getitem__) if top else list(row)[:limit]
        more = ", ..." if not top and len(row) > limit else ""
        say(f"    {', '.join(f'{format_item(label)}: {format_item(row[label])}' for label in labels)}{more}")
    if len(rows) > limit:
        say(f"    ... {len(rows)} rows in all")
