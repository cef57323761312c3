"""Runs the races, the roofline and the Arm model, and writes the one file that the performance page is drawn from.

It takes about a quarter of an hour once the workloads are built. Run nothing else meanwhile.
"""

import argparse
import datetime
import json
import os
import platform
import re
from importlib import metadata
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

from tests.benchmarks import arm_model, costs, race, roofline, workloads

import ortlet
from ortlet._core import kernel_info
from ortlet.cli.profile.roofline import BUFFER_SIZES, bandwidth, peak
from ortlet.cli.profile.summary import roofline_share

REPEATS = 3
FLOAT_NETWORKS = [*roofline.NETWORKS, "minilm_varied", "silero_vad", "magika", "ocr_detect", "ocr_recognize", "piper"]
LOADED = ["conv_chain", "mobilenet_v2", "resnet18", "minilm_128", "silero_vad", "piper"]
# By the name that the page knows each under: the mode, the threads and the workloads.
RACES = {
    "float": ("run", 1, FLOAT_NETWORKS),
    "int8": ("run", 1, ["mobilenet_v2_int8", "resnet18_int8", "minilm_int8_varied"]),
    "trees": ("run", 1, ["lightgbm_1_row", "lightgbm_1000_rows"]),
    "threads": ("run", 2, ["mobilenet_v2", "resnet18", "minilm_128"]),
    "new": ("new", 1, ["minilm_varied", "ocr_recognize", "piper"]),
    "call": ("run", 1, ["one_node"]),
    "miss": ("new", 1, ["one_node"]),
    "load": ("load", 1, LOADED),
    "large_graphs": ("load", 1, ["lightgbm_1_row", "inputs_2k", "constants_20k"]),
    "cold": ("cold", 1, ["mobilenet_v2", "minilm_128", "ocr_detect"]),
}
PEERS = ["onnxruntime", "ai-edge-litert", "ncnn", "openvino"]


def rounded(value: float) -> float:
    return float(f"{value:.4g}")


def median_run(runs: list[race.Figures]) -> dict:
    """Times drift between runs, so one run is kept whole: that whose lead is the median."""
    runs = sorted(runs, key=race.lead)
    return {
        "figures": {name: rounded(value) for name, value in runs[len(runs) // 2].items()},
        "leads": [rounded(race.lead(run)) for run in runs],
    }


def record_race(mode: str, threads: int, chosen: list[str], seconds: float) -> dict:
    """Results by unit, then by workload."""
    results: dict[str, dict] = {}
    for workload in chosen:
        folder = workloads.build(workload)
        names = race.entrants(mode, folder)
        runs = [race.MODES[mode](folder, names, threads, seconds) for _ in range(REPEATS)]
        for unit in runs[0]:
            median = results.setdefault(unit, {})[workload] = median_run([run[unit] for run in runs])
            print(f"{mode:5}{threads} {race.report(workload, unit, median['figures'])}", flush=True)
    return results


def record_roofline(chosen: list[str]) -> dict:
    return {
        "multiply_adds": rounded(peak(1)),
        "bandwidths": {size: rounded(bandwidth(1, size)) for size in BUFFER_SIZES},
        "shares": {name: rounded(roofline_share(roofline.measure_steps(name))) for name in chosen},
    }


def record_rooflines(chosen: list[str]) -> dict:
    """By instruction set: the widest, and AVX2. A process chooses its kernels once, so each has its own."""
    rooflines = {}
    for isa in dict.fromkeys([kernel_info()["isa"], *{"avx2"}.intersection(ortlet.cpu_info()["available"])]):
        with mock.patch.dict(os.environ, ORTLET_MAX_ISA=isa), get_context("spawn").Pool(1) as pool:
            rooflines[isa] = pool.apply(record_roofline, [chosen])
    return rooflines


def describe_machine() -> dict:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "instruction_set": kernel_info()["isa"],
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }


def describe_packages() -> dict:
    """Versions, and the bytes that each installs, without bytecode or dependencies."""

    def size(files) -> int:
        return sum(file.stat().st_size for file in files if file.is_file() and file.suffix != ".pyc")

    # An editable install lists none of its files.
    packages = {"ortlet": {"version": ortlet.__version__, "bytes": size(Path(ortlet.__path__[0]).rglob("*"))}}
    for name in PEERS:
        for found in metadata.distributions(name=name):
            packages[name] = {"version": found.version, "bytes": size(file.locate() for file in found.files)}
    return packages


def main() -> None:
    known = list(dict.fromkeys(name for *_, names in RACES.values() for name in names))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=known, help=f"only these, of {' '.join(known)}")
    parser.add_argument("--seconds", type=float, default=0.7, help="per runtime, workload and run")
    parser.add_argument("--output", type=Path, help="by default docs/performance.json, which takes only a whole record")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.workloads if name not in known]:
        parser.error(f"no recorded workload named {', '.join(unknown)}; choose from {', '.join(known)}")
    page = race.ROOT / "docs/performance.json"
    args.output = args.output or page
    if set(args.workloads) != set(known) and args.output.resolve() == page.resolve():
        parser.error("the performance page needs every workload: give --output another file for only some")
    if not args.output.parent.is_dir():
        parser.error(f"there is no folder {args.output.parent}")

    def chosen(names: list[str]) -> list[str]:
        return [name for name in names if name in args.workloads]

    if missing := arm_model.missing_tools():
        print(f"Leaving out the Arm model, which needs {', '.join(missing)}")
    record = {
        "date": str(datetime.date.today()),
        "seconds": args.seconds,
        "machine": describe_machine(),
        "packages": describe_packages(),
        "arm": [] if missing else arm_model.model(),
        "rooflines": record_rooflines(chosen(roofline.NETWORKS)),
        "costs": costs.measure(),
        "races": {
            name: record_race(mode, threads, chosen(names), args.seconds)
            for name, (mode, threads, names) in RACES.items()
        },
    }
    args.output.write_text(json.dumps(record, indent=1) + "\n")
    print(f"Wrote {args.output}")


if __name__ == "__main__":
    main()
