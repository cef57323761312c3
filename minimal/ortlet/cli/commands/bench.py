"""`ortlet bench`: how long a model takes to load and to run, and how much memory."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Callable
from math import ceil
from pathlib import Path
from time import perf_counter, thread_time
from typing import TYPE_CHECKING, Any

from ortlet.api.environment import cpu_info
from ortlet.api.options import SessionOptions
from ortlet.api.value import OrtValue
from ortlet.cli.arguments import MODEL_HELP, add_session_options, amount, count, open_session
from ortlet.cli.inputs import add_input_options, run_on_inputs
from ortlet.cli.terminal import format_bytes, format_seconds, say, say_table

if TYPE_CHECKING:
    from ortlet.cli.arguments import Commands

_MIN_RUNS = 10
_PROFILED_RUNS = 25
_CLOCK_TICK = 0.016  # by which a thread's clock may lag, on Windows
_BUSY = 0.1  # a share of waiting that is worth a warning
_MAX_RUNS = 100_000  # so that the list of times stays out of the peak memory


def add_command(commands: Commands) -> None:
    summary = "measure a model's load time, run time and memory"
    parser = commands.add_parser("bench", help=summary, description=summary)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("-n", "--runs", type=_positive_count, metavar="N", help="time exactly this many calls")
    length.add_argument("--seconds", type=amount, default=2.0, metavar="S", help="time calls this long (default: 2)")
    parser.add_argument("--warmup", type=count, default=3, metavar="N", help="untimed calls first (default: 3)")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON, in seconds and bytes")
    parser.add_argument("--profile", action="store_true", help="also show each step's time, rate and roofline")
    parser.add_argument("--report", type=_page, metavar="FILE.html", help="draw the timeline and the arena on a page")
    add_session_options(parser)
    add_input_options(parser)
    parser.set_defaults(handler=_bench)


def _positive_count(text: str) -> int:
    if count(text) == 0:
        raise argparse.ArgumentTypeError("there must be at least one run")
    return count(text)


def _page(text: str) -> Path:
    if not text.lower().endswith((".html", ".htm")):  # which also keeps a slip from overwriting the model
        raise argparse.ArgumentTypeError(f"{text!r} must end in .html")
    return Path(text)


def _bench(args: argparse.Namespace) -> None:
    start = perf_counter()
    session = open_session(args.model, args)
    load_time = perf_counter() - start

    def call(feeds: dict[str, OrtValue]) -> float:
        start = perf_counter()
        session.run_with_ort_values(None, feeds)
        return perf_counter() - start

    feeds, first_time = run_on_inputs(session, args, call, show=not args.json)
    for _ in range(args.warmup):
        call(feeds)
    start = thread_time()
    times = sorted([call(feeds) for _ in range(args.runs)] if args.runs else _repeat(lambda: call(feeds), args.seconds))
    # The calling thread never sleeps during a run, so what is missing from its own clock went to other programs.
    waiting = max(0, 1 - (thread_time() - start + _CLOCK_TICK) / sum(times))
    figures = {
        "isa": cpu_info()["isa"],
        "threads": args.threads or cpu_info()["threads"],
        "load": load_time,
        "first_run": first_time,
        "runs": len(times),
        "min": times[0],
        **{f"p{rank}": times[ceil(len(times) * rank / 100) - 1] for rank in (50, 90, 99)},
        "max": times[-1],
        "mean": sum(times) / len(times),
        "waiting": waiting,
        "peak_memory": _peak_memory(),
        **session.stats()._asdict(),
    }
    if not args.json:
        say_table(_summary(figures), "Results")
    if args.profile or args.report:
        figures |= _profile(args, feeds, figures)
    if args.json:
        print(json.dumps(figures, indent=2))


def _profile(args: argparse.Namespace, feeds: dict[str, OrtValue], figures: dict[str, Any]) -> dict[str, Any]:
    """Uses a session of its own, so that the figures are those of an ordinary one."""
    from ortlet.cli.profile import report, summary

    options = SessionOptions()
    options.enable_profiling = True
    measured = summary.measure(open_session(args.model, args, options), feeds, min(figures["runs"], _PROFILED_RUNS))
    if args.profile and not args.json:
        summary.show(measured)
    if args.report:
        args.report.write_text(report.render(args.model, _summary(figures), measured), encoding="utf-8")
        if not args.json:
            say(f"Saved {args.report}")
    steps = [step._asdict() for step in measured.steps]
    return {"arena_lower_bound": measured.arena_lower_bound, "peak_flops": measured.peak_flops, "steps": steps}


def _repeat(call: Callable[[], float], seconds: float) -> list[float]:
    times: list[float] = []
    deadline = perf_counter() + seconds
    while len(times) < _MIN_RUNS or (perf_counter() < deadline and len(times) < _MAX_RUNS):
        times.append(call())
    return times


def _peak_memory() -> int:
    if sys.platform == "win32":
        import ctypes

        counters = (ctypes.c_size_t * 9)()  # PROCESS_MEMORY_COUNTERS; the handle -1 is this process
        ctypes.windll.kernel32.K32GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, ctypes.sizeof(counters))
        return int(counters[1])
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, getrusage would count what the parent process had when it started this one.
    return 1024 * int(re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())[0])


def _summary(figures: dict[str, Any]) -> list[tuple[str, str]]:
    spread = ", ".join(f"{key} {format_seconds(figures[key])}" for key in ("p50", "p90", "p99"))
    extremes = ", ".join(f"{key} {format_seconds(figures[key])}" for key in ("min", "mean", "max"))
    replay = f"{figures['replayed']} optimizations replayed, {figures['initializers_removed']} initializers removed"
    busy = f"the runs waited {figures['waiting']:.0%} of the time for a core: stop other programs, or lower --threads"
    return [
        ("kernels", f"{figures['isa']}, {figures['threads']} thread{'' if figures['threads'] == 1 else 's'}"),
        ("load", f"{format_seconds(figures['load'])} ({replay})"),
        ("first run", f"{format_seconds(figures['first_run'])} (plans, and packs the weights)"),
        (f"{figures['runs']} runs", spread),
        ("", extremes),
        *[("warning", busy)] * (figures["waiting"] > _BUSY),
        ("peak memory", f"{format_bytes(figures['peak_memory'])} (arena {format_bytes(figures['arena_bytes'])})"),
    ]
