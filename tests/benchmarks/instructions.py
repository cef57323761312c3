"""Counts the instructions of a warm call on 64-bit Arm, in ortlet's wheel and in onnxruntime's, under qemu.

This is a count, not a time: it knows nothing of caches, or of how many instructions a core runs at once.
The last column is onnxruntime's count over ortlet's. `make bench-arm` prepares the wheel and the Python that it needs.
"""

import argparse
import datetime
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np
from tests.benchmarks import race, workloads
from tests.benchmarks.zoo import build
from tests.benchmarks.zoo.race import TOLERANCES, difference
from tests.distributions import ROOT

import ortlet_full
from ortlet_full.targets.pythons import OutOfReach, python_for, root_of
from ortlet_full.targets.table import TARGETS

TARGET = "linux-aarch64"
# Small ones, since qemu takes about as many seconds as a real core takes milliseconds.
NETWORKS = ["mobilenet_v2", "mobilenet_v2_int8", "minilm_varied", "minilm_int8_varied", "silero_vad"]
NETWORKS += ["pplcnet", "shufflenet_v2", "yolov8n", "ssdlite", "x3d_xs", "deit_tiny", "tasnet", "crnn_int8"]
# Arm's part numbers. These are the cores of the Raspberry Pi 3 and 4, and a close kin of the 5's.
CORES = {"cortex-a53": 0xD03, "cortex-a72": 0xD08, "neoverse-n1": 0xD0C}
CORE_DESCRIPTION = """processor : {number}
Features : fp asimd
CPU implementer : 0x41
CPU architecture: 8
CPU variant : 0x0
CPU part : {part:#x}
CPU revision : 0

"""
GUEST = """
import importlib, os, sys, numpy
runtime, model, feed, results = sys.argv[1:]
module, feed = importlib.import_module(runtime), dict(numpy.load(feed))
options = module.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 1, 3
session = module.InferenceSession(model, options, providers=["CPUExecutionProvider"])
session.run(None, feed)
os.getppid()
outputs = session.run(None, feed)
os.getppid()
numpy.savez(results, *outputs)
"""


def build_plugin(qemu: str, folder: Path) -> Path:
    if "-plugin" not in subprocess.run([qemu, "-h"], capture_output=True, text=True).stdout:
        sys.exit(f"{qemu} was built without plugins")
    major = int(re.search(r"version (\d+)", subprocess.check_output([qemu, "--version"], text=True))[1])
    source, plugin = Path(__file__).with_name("instruction_counter.c"), folder / "counter.so"
    version = f"-DPLUGIN_VERSION={1 if major < 9 else 2}"  # the oldest that each accepts
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", version, source, "-o", plugin], check=True)
    return plugin


def fetch_onnxruntime() -> Path:
    """The aarch64 wheel of the version that is installed here, for the target's Python."""
    version = metadata.version("onnxruntime")
    folder = workloads.CACHE / f"onnxruntime-{version}-aarch64"
    if not (folder / "onnxruntime").exists():
        python = (root_of(TARGET) / "usr/bin/python3").resolve().name.removeprefix("python")
        wheel = ["--platform", "manylinux_2_28_aarch64", "--python-version", python, "--only-binary", ":all:"]
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, *wheel]
        subprocess.run([*install, f"onnxruntime=={version}"], check=True)
    return folder


def describe_core(core: str, folder: Path) -> Path:
    """The target's root, with its own /proc/cpuinfo. onnxruntime chooses kernels by it, and crashes on an x86's."""
    (folder / "proc").mkdir(parents=True)
    cores = [CORE_DESCRIPTION.format(number=number, part=CORES[core]) for number in range(os.cpu_count())]
    (folder / "proc/cpuinfo").write_text("".join(cores))
    for name in ("etc", "lib", "usr"):
        (folder / name).symlink_to(root_of(TARGET) / name)
    return folder


def count_network(name: str, python: list[str], variables: dict[str, str], scratch: Path) -> dict[str, int]:
    folder = build.build(name) if name in build.NETWORKS else workloads.build(name)
    np.savez(scratch / "feed.npz", **workloads.read_feeds(folder)[0])
    ortlet_full.convert(folder / "model.onnx", scratch / "model.ort")
    counts, results = {}, {}
    for runtime, model in [("onnxruntime", folder / "model.onnx"), ("ortlet", scratch / "model.ort")]:
        command = [*python, "-c", GUEST, runtime, model, scratch / "feed.npz", scratch / "results.npz"]
        done = subprocess.run(command, env=variables, cwd=scratch, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed in {runtime}:\n{done.stderr}")
        before, after = map(int, re.findall(r"^instructions: (\d+)", done.stderr, re.MULTILINE)[-2:])
        counts[runtime], results[runtime] = after - before, list(np.load(scratch / "results.npz").values())
    error = difference(results["ortlet"], results["onnxruntime"])
    if not error <= TOLERANCES["quantized" if "int8" in name else "float"]:
        sys.exit(f"{name}: ortlet differs from onnxruntime by {error:.2g}")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("networks", nargs="*", default=NETWORKS, help="of the zoo or the race's workloads")
    parser.add_argument("--cpu", choices=CORES, default="neoverse-n1")
    parser.add_argument("--site", type=Path, default=ROOT / "build/cross/aarch64/site", help="ortlet's wheel, unpacked")
    parser.add_argument("--json", type=Path, help="also write the counts here; the manual's are docs/instructions.json")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.networks if name not in build.NETWORKS | workloads.WORKLOADS]:
        parser.error(f"no network named {', '.join(unknown)}")
    if not (args.site / "ortlet").is_dir():
        parser.error(f"there is no ortlet in {args.site}: run `make bench-arm`")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"there is no folder {args.json.parent}")
    if platform.machine() == "aarch64":
        sys.exit("this machine is an Arm, so race on it instead")
    try:
        qemu, *_, python = python_for(TARGETS[TARGET]).command
    except OutOfReach as reason:
        sys.exit(f"{reason}: run `make bench-arm`")

    path = os.pathsep.join(map(str, [args.site.resolve(), fetch_onnxruntime()]))
    variables = {**os.environ, "PYTHONPATH": path, "PYTHONHASHSEED": "0"}
    counts = {}
    with tempfile.TemporaryDirectory() as scratch:
        plugin, root = build_plugin(qemu, Path(scratch)), describe_core(args.cpu, Path(scratch, "root"))
        command = [qemu, "-cpu", args.cpu, "-plugin", str(plugin), "-L", str(root), python]
        for name in args.networks:
            counts[name] = count_network(name, command, variables, Path(scratch))
            print(race.report(name, "M", {runtime: n / 1e6 for runtime, n in counts[name].items()}), flush=True)
    if args.json:
        record = {"date": str(datetime.date.today()), "cpu": args.cpu, "onnxruntime": metadata.version("onnxruntime")}
        args.json.write_text(json.dumps(record | {"networks": counts}, indent=1) + "\n")


if __name__ == "__main__":
    main()
