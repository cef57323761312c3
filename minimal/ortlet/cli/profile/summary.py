"""`ortlet bench --profile`: where a run's time and memory go."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import prod
from statistics import median
from typing import NamedTuple

from ortlet._core import Segment, Step, stages_of
from ortlet.api.session import InferenceSession
from ortlet.cli.profile import roofline
from ortlet.cli.terminal import format_bytes, format_seconds, say, say_table, shorten, shorten_path
from ortlet.observe.instrumentation import NodeTrace
from ortlet.observe.profiler import Span, node_traces

_STEPS_SHOWN = 25
_FIGURES = ("time", "share", "GFLOPS", "roofline")
STEP_HEADINGS = (*_FIGURES, "limit", "operators", "node", "kernel")
OPERATOR_HEADINGS = (*_FIGURES, "operator", "steps")


class StepProfile(NamedTuple):
    nodes: list[str]
    operators: list[str]  # of those nodes
    kernel: str
    seconds: float  # in one call, however often the step runs in it
    flops: int
    roof_seconds: float | None = None  # the least that `seconds` could be, if that is known
    limit: str = ""  # what sets the roof


class Profile(NamedTuple):
    steps: list[StepProfile]  # in the order that they first ran
    outside_steps: float  # seconds of binding, planning and operators that run in Python
    peak_flops: float
    arena_bytes: int
    arena_lower_bound: int
    layout: list[tuple[int, int, int, int]]  # of the largest arena
    layout_steps: list[str]  # what the steps of that layout are called

    @property
    def arena(self) -> str:
        excess = self.arena_bytes / self.arena_lower_bound - 1 if self.arena_lower_bound else 0
        bound = format_bytes(self.arena_lower_bound)
        return f"{format_bytes(self.arena_bytes)}, {excess:.0%} above the largest live set of {bound}"

    @property
    def roofline(self) -> str:
        share, peak = roofline_share(self.steps), f"the float32 peak is {self.peak_flops / 1e9:.1f} GFLOPS"
        if share is None:
            return f"no step has a roof; {peak}"
        if any(step.seconds and (step.roof_seconds or 0) > step.seconds for step in self.steps):
            peak += ". Above 100%, a limit was measured too low: stop other programs"
        covered = sum(step.seconds for step in self.steps if step.roof_seconds is not None) / self.seconds
        return f"{share:.0%} in the steps that have a roof, which take {covered:.0%} of a call; {peak}"

    @property
    def seconds(self) -> float:
        return self.outside_steps + sum(step.seconds for step in self.steps)


def measure(session: InferenceSession, feeds: Mapping[str, object], runs: int) -> Profile:
    """The medians of some runs, in a new session that has profiling enabled."""
    assert session._profiler is not None
    segments: list[Segment] = []
    session._executor.on_plan = segments.append
    try:
        for _ in range(1 + runs):
            session.run_with_ort_values(None, feeds)
    finally:
        recorded = session._profiler.take()
    spans = [span for span in recorded if span.name == "model_run"]
    spans = spans[1:] or spans  # the first plans, and is the only one if it filled the profile
    threads = session._executor._threads
    largest = max(segments, key=lambda segment: segment.arena_bytes)
    return Profile(
        _step_profiles(spans, threads),
        median(span.end - span.start - sum(end - start for _, start, end in span.steps) for span in spans) / 1e9,
        2 * roofline.peak(threads),
        largest.arena_bytes,
        largest.lower_bound,
        largest.layout(),
        [_names(step)[0] for step in largest.steps],
    )


def _step_profiles(spans: list[Span], threads: int) -> list[StepProfile]:
    times: dict[Step, list[int]] = {}
    repeats: dict[Step, int] = {}
    for run, span in enumerate(spans):
        for step, start, end in span.steps:
            times.setdefault(step, [0] * len(spans))[run] += end - start
            repeats[step] = repeats.get(step, 0) + 1
    works = {step: roofline.count_work(step) for step in times}
    # A node's arithmetic is put down to the costliest of its steps, and to one of its own products if it has any.
    by_cost = sorted(times, key=lambda step: step.cost)
    products = [step for step in by_cost if (work := works[step]) is None or work.multiply_adds]
    main_step: dict[object, Step] = {trace: step for step in by_cost for trace in node_traces(step)}
    main_step |= {origin: step for step in products for *_, origin in stages_of(step)}
    weight_bytes = sum(work.weight_bytes for work in works.values() if work)
    profiles = []
    for step, samples in times.items():
        # A step that some runs lack, as when a shape is random, is taken at its mean.
        seconds = (median(samples) if all(samples) else sum(samples) / len(spans)) / 1e9
        flops = sum(count_flops(trace) for trace in node_traces(step) if main_step[trace] is step)
        operators = [trace.node.op for trace in node_traces(step)] or ["Copy"]
        profile = StepProfile(_names(step), operators, step.description, seconds, flops * repeats[step] // len(spans))
        if work := works[step]:
            roof, limit = roofline.roof(work, threads, weight_bytes)
            profile = profile._replace(roof_seconds=roof * repeats[step] / len(spans), limit=limit)
        profiles.append(profile)
    return profiles


def roofline_share(steps: Iterable[StepProfile]) -> float | None:
    """The least time that the steps could take over the time that they took, for those that have a roof."""
    pairs = [(step.roof_seconds, step.seconds) for step in steps if step.roof_seconds is not None and step.seconds]
    return sum(roof for roof, _ in pairs) / sum(seconds for _, seconds in pairs) if pairs else None


def _names(step: Step) -> list[str]:
    return [trace.name for trace in node_traces(step)] or ["(copy)"]


def count_flops(trace: NodeTrace) -> int:
    """Two for each multiply-add in the definition of a convolution, a matrix product or a recurrent layer."""
    op, shapes = trace.node.op, [shape for _, shape in trace.inputs]
    if not trace.outputs:
        return 0
    size = prod(trace.outputs[0][1])
    if op in ("Conv", "FusedConv", "ConvInteger", "QLinearConv"):
        weights = shapes[3 if op == "QLinearConv" else 1]
        return 2 * size * prod(weights[1:])
    if op == "ConvTranspose":
        return 2 * prod(shapes[0]) * prod(shapes[1][1:])
    if "MatMul" in op or "Gemm" in op:
        return 2 * size * shapes[0][-2 if trace.node.attributes.get("transA") and len(shapes[0]) > 1 else -1]
    if op in ("LSTM", "GRU", "RNN"):
        return 2 * prod(shapes[0][:2]) * (prod(shapes[1]) + prod(shapes[2]))
    return 0


def step_rows(profile: Profile, steps: Iterable[StepProfile]) -> list[tuple[str, ...]]:
    whole = profile.seconds
    return [
        (*_figures(whole, [step]), step.limit, "+".join(step.operators), step.nodes[0], step.kernel) for step in steps
    ]


def operator_rows(profile: Profile) -> list[tuple[str, ...]]:
    """Fused work counts towards the operator that it was fused into. The slowest come first."""
    groups: dict[str, list[StepProfile]] = {}
    for step in profile.steps:
        groups.setdefault(step.operators[0], []).append(step)
    ranked = sorted(groups.items(), key=lambda group: -sum(step.seconds for step in group[1]))
    rest = StepProfile([], [], "", profile.outside_steps, 0)
    whole = profile.seconds
    rows = [(*_figures(whole, steps), operator, str(len(steps))) for operator, steps in ranked]
    return [*rows, (*_figures(whole, [rest]), "(outside steps)", "")]


def _figures(whole: float, steps: list[StepProfile]) -> tuple[str, ...]:
    seconds, flops = sum(step.seconds for step in steps), sum(step.flops for step in steps)
    rate = f"{flops / seconds / 1e9:.1f}" if flops and seconds else ""
    share = roofline_share(steps) if all(step.limit for step in steps) else None
    return format_seconds(seconds), f"{seconds / whole:.1%}", rate, "" if share is None else f"{share:.0%}"


def show(profile: Profile) -> None:
    slowest = sorted(profile.steps, key=lambda step: -step.seconds)[:_STEPS_SHOWN]
    rows = [
        (*figures, shorten(operators, 30), shorten_path(node, 36), shorten(kernel))
        for *figures, operators, node, kernel in step_rows(profile, slowest)
    ]
    say_table([OPERATOR_HEADINGS, *operator_rows(profile)], "Operators")
    say_table([STEP_HEADINGS, *rows], f"Slowest {len(slowest)} of {len(profile.steps)} steps")
    say("Roofline")
    say(f"  {profile.roofline}")
    say("Arena")
    say(f"  {profile.arena}")
