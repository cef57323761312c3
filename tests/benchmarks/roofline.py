"""Shows how near each step of a float32 workload comes to the limits of one core. ORTLET_MAX_ISA is obeyed.

These are the shares that `ortlet bench --profile` shows, for every step and with the time that each loses.
"""

import argparse

from tests.benchmarks import workloads

import ortlet
from ortlet.cli.profile.roofline import BUFFER_SIZES, bandwidth, peak
from ortlet.cli.profile.summary import StepProfile, measure, roofline_share

NETWORKS = ["conv_chain", "mobilenet_v2", "mobilenet_v3", "resnet18", "minilm_128"]
RUNS = 25


def measure_steps(workload: str, runs: int = RUNS) -> list[StepProfile]:
    folder = workloads.build(workload)
    options = ortlet.SessionOptions()
    options.intra_op_num_threads, options.enable_profiling = 1, True
    feeds = {name: ortlet.OrtValue.ortvalue_from_numpy(x) for name, x in workloads.read_feeds(folder)[0].items()}
    return measure(ortlet.InferenceSession(folder / "model.onnx", options), feeds, runs).steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=NETWORKS, help=f"by default {' '.join(NETWORKS)}")
    parser.add_argument("--runs", type=int, default=RUNS, help="a step's time is the median of this many")
    args = parser.parse_args()
    known = [name for name in workloads.WORKLOADS if "int8" not in name]
    if unknown := [name for name in args.workloads if name not in known]:
        parser.error(f"no float32 workload named {', '.join(unknown)}; choose from {', '.join(known)}")

    print(f"{ortlet.cpu_info()['isa']}: {peak(1) / 1e9:.1f} G multiply-adds/s")
    print("GB/s by buffer:", ", ".join(f"{size >> 10} KiB {bandwidth(1, size) / 1e9:.0f}" for size in BUFFER_SIZES))
    for workload in args.workloads:
        steps = measure_steps(workload, args.runs)
        seconds = sum(step.seconds for step in steps)
        print(f"\n{workload}: {1e3 * seconds:.3f} ms, {roofline_share(steps):.0%} of the roofline")
        print("      us    lost  share  limit    step")
        for step in steps:
            share = roofline_share([step])
            figures = "" if share is None else f"{1e6 * (step.seconds - step.roof_seconds):8.1f}{share:7.0%}"
            print(f"{1e6 * step.seconds:8.1f}{figures:15}  {step.limit:9}{step.kernel}")


if __name__ == "__main__":
    main()
