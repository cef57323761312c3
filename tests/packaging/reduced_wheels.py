"""Builds reduced wheels for three real models, checks them, and prints the sizes for docs/reduced-wheels.md.

It compiles ortlet six times, so only `make test-reduced` runs it. Its arguments may name other workloads.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from tests.benchmarks import workloads
from tests.distributions import ROOT, Environment

import ortlet
import ortlet_full

WORKLOADS = ["mobilenet_v2", "minilm_int8_varied", "silero_vad"]
SIZE_LIMITS = {"mobilenet_v2": (300_000, 250_000)}  # with everything; with one instruction set and no command line
ROUNDS = 41


def stock(*arguments):
    command = [sys.executable, "-m", "ortlet", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def build(model, feeds, folder, limit, *options):
    report = stock("build", model, "--input", feeds, "--source", ROOT, "-o", folder, *options)
    (wheel,) = folder.glob("*.whl")
    assert "results equal to" in report and wheel.stat().st_size <= limit, report
    return wheel


def measure(name, folder):
    source, model, feeds = workloads.build(name), folder / "model.ort", folder / "feeds.npz"
    ortlet_full.convert(source / "model.onnx", model)
    np.savez(feeds, **workloads.read_feeds(source)[0])
    limits = SIZE_LIMITS.get(name, (math.inf, math.inf))
    whole = build(model, feeds, folder / "whole", limits[0])
    least = build(model, feeds, folder / "least", limits[1], "--isa", ortlet.cpu_info()["isa"], "--without", "cli")

    device = Environment.create(folder / "device", "--no-deps", whole)
    bench = ["bench", model, "--input", feeds, "--threads", "1", "--seconds", "0.15", "--json"]
    # The machine's speed drifts, so one round is kept whole: that whose ratio is the median.
    texts = [(stock(*bench), device.run("ortlet", *bench)) for _ in range(ROUNDS)]
    rounds = [[json.loads(text)["p50"] * 1000 for text in pair] for pair in texts]
    before, after = sorted(rounds, key=lambda pair: pair[1] / pair[0])[ROUNDS // 2]
    sizes = " | ".join(f"{wheel.stat().st_size / 1000:.0f} kB" for wheel in (whole, least))
    return f"| {name} | {sizes} | {after:.3g} ms | {before:.3g} ms |"


def main():
    print("| Model | Everything | One set, no commands | A call | A call, stock |\n|---|--:|--:|--:|--:|")
    for name in sys.argv[1:] or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(name, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
