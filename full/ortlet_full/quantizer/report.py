"""What quantizing gained and cost."""

from __future__ import annotations

from typing import NamedTuple


class Loss(NamedTuple):
    layer: str
    error: float  # of the model's outputs, with this layer alone quantized
    is_left_in_float: bool


class Report(NamedTuple):
    scheme: str
    bytes_before: int
    bytes_after: int
    measured_on: str  # or why nothing could be measured, and then what follows is absent
    error: float | None = None
    seconds_before: float | None = None
    seconds_after: float | None = None
    losses: tuple[Loss, ...] = ()  # the worst first
    pictures: str = ""  # what was done to the last picture among the samples
