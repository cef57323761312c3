"""Compares a converted model with the unoptimized graph, on the inputs given at the command line or generated ones."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ortlet import InferenceSession, OrtValue
from ortlet.errors import Fail, OrtletError, Unsupported
from ortlet.toolkit import Unlike, gather_inputs, paired_tensors
from ortlet_full.common.arrays import Array, to_array
from ortlet_full.converter.pipeline import convert_to_bytes
from ortlet_full.schemas.signatures import RANDOM_OPS

# As a share of an output's largest magnitude. Rounding stays far below it, and so do a few steps of an 8-bit output.
_TOLERANCE = 0.05
# Sizes to try for free dimensions, as (inner axes, last axis); the first axis is taken for a batch of one. Networks
# accept only some: multiples of their stride, the height of a line of text, a window of audio.
_GUESSES = ((32, 32), (48, 48), (1, 256), (1, 1), (224, 224))


class Verdict(NamedTuple):
    is_passed: bool
    summary: str


def check(source: Path, converted: bytes, pins: Mapping[str, Sequence[int]], args: argparse.Namespace) -> Verdict:
    """Raises if the result does not load, given inputs are wrong, or it fails where the unoptimized graph runs."""
    try:
        session = InferenceSession(converted)
    except Unsupported as error:
        if not args.allow_unknown_operators:
            raise
        return Verdict(args.no_check, f"could not be done, since {error}")
    if args.no_check:
        return Verdict(True, "it loads; its results were not compared")
    are_given = bool(args.input or args.dim or args.shape)
    feeds = gather_inputs(session, args, show=False) if are_given else None
    try:
        reference = InferenceSession(convert_to_bytes(source, level="disable", input_shapes=pins))
    except OrtletError as error:
        return Verdict(False, f"could not be done, since the unoptimized graph does not load ({error})")
    try:
        feeds, expected = (
            (feeds, reference.run_with_ort_values(None, feeds)) if feeds else run_on_guesses(reference, args)
        )
    except OrtletError as error:
        if are_given:
            raise
        return Verdict(False, f"could not be done on generated inputs ({error}); give some with --input")
    try:
        actual = session.run_with_ort_values(None, feeds)
    except OrtletError as error:
        raise Fail(f"the converted model fails where the unoptimized graph runs: {error}") from error
    if is_random(reference):
        return Verdict(True, "it runs; its results are random, so they could not be compared")
    names = [output.name for output in session.get_outputs()]
    return _compare(names, actual, expected, "given" if args.input else "generated")


def run_on_guesses(session: InferenceSession, args: argparse.Namespace) -> tuple[dict[str, OrtValue], list[OrtValue]]:
    def shape(declared: Sequence[Any], inner: int, last: int) -> tuple[int, ...]:
        guess = [1, *[inner] * (len(declared) - 2), last]
        return tuple(size if isinstance(size, int) else free for size, free in zip(declared, guess))

    inputs = [entry for entry in session.get_inputs() if entry.shape and entry.name in session._inputs.required]
    errors = []
    for shapes in {tuple((entry.name, shape(entry.shape, *guess)) for entry in inputs): None for guess in _GUESSES}:
        try:
            feeds = gather_inputs(session, argparse.Namespace(**vars(args) | {"shape": shapes}), show=False)
            return feeds, session.run_with_ort_values(None, feeds)
        except OrtletError as error:
            errors.append(error)
    raise errors[0]


def is_random(session: InferenceSession) -> bool:
    return any(node.op in RANDOM_OPS for graph in session._loaded.model.graph.walk() for node in graph.nodes)


def _compare(names: list[str], actual: list[OrtValue], expected: list[OrtValue], origin: str) -> Verdict:
    largest, where, are_close = 0.0, "", True
    for name, ours, theirs in zip(names, actual, expected):
        try:
            found = differences(ours, theirs)
        except Unlike as reason:  # rounding can move a computed length
            return _differing(f"{name!r} {reason} as in the unoptimized graph, on {origin} inputs", origin)
        for difference, peak in found:
            are_close &= difference <= _TOLERANCE * peak + 1e-6
            if difference > largest:
                largest, where = difference, f" in {name!r}, whose values reach {peak:.3g},"
    summary = f"the largest difference from the unoptimized graph is {largest:.3g}{where} on {origin} inputs"
    return Verdict(True, summary) if are_close else _differing(summary, origin)


def _differing(summary: str, origin: str) -> Verdict:
    advice = "try real ones with --input" if origin == "generated" else "--disable finds the pass that causes it"
    return Verdict(False, f"RESULTS DIFFER: {summary}; {advice}")


def differences(actual: OrtValue, expected: OrtValue) -> list[tuple[float, float]]:
    """For each tensor in a result, the largest difference and the largest finite magnitude expected. Raises Unlike."""
    return [
        _difference(to_array(got), to_array(wanted)) for _, got, wanted in paired_tensors(actual._data, expected._data)
    ]


def _difference(actual: Array, expected: Array) -> tuple[float, float]:
    """Other text or a lone NaN is infinitely far."""
    if expected.dtype.kind in "OU":
        return 0.0 if np.array_equal(actual, expected) else np.inf, 0.0
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    unequal = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
    differences = np.nan_to_num(np.abs(actual[unequal] - expected[unequal]), nan=np.inf, posinf=np.inf)
    return float(differences.max(initial=0)), float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
