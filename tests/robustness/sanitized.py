"""Builds ortlet with gcc's sanitizers, in build/, and runs Python on that build.

python -m tests.robustness.sanitized address -m pytest -p tests.robustness.red_zones --capture=sys tests/ops
python -m tests.robustness.sanitized thread -m pytest tests/runtime/test_threads.py
"""

import argparse
import os
import subprocess
import sys

from tests.distributions import CHECK_CONTRACTS, ROOT

# The flags, the runtimes and their options. Python itself leaks on purpose; the soak looks for ortlet's leaks.
SANITIZERS = {
    "address": (
        # gcc 12 takes a vector on the stack of an unrolled inline function for one that has left its scope.
        "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all "
        "-fno-sanitize-address-use-after-scope",
        ["libasan.so", "libubsan.so"],
        {
            "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=1024:"
            "hard_rss_limit_mb=3000:quarantine_size_mb=32:malloc_context_size=2",
            "UBSAN_OPTIONS": "print_stacktrace=1",
            "PYTHONMALLOC": "malloc",  # Python's own allocator has no red zones, and small tensors borrow from it
        },
    ),
    "thread": ("-fsanitize=thread", ["libtsan.so"], {"TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0"}),
}


def library(name):
    return subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sanitizer", choices=SANITIZERS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for Python")
    args = parser.parse_args()
    flags, runtimes, options = SANITIZERS[args.sanitizer]
    folder = ROOT / "build" / args.sanitizer
    build = [sys.executable, "setup.py", "-q", "build", f"--build-base={folder}", f"--build-lib={folder / 'lib'}"]
    flags = {"ORTLET_CFLAGS": f"-Og -g1 {flags} {CHECK_CONTRACTS} -fno-omit-frame-pointer"}
    subprocess.run(build, cwd=ROOT, env=os.environ | flags, check=True)
    environment = os.environ | options
    environment["PYTHONPATH"] = os.pathsep.join(map(str, [folder / "lib", ROOT / "full", ROOT]))
    # The runtime must find C++'s `throw` when it starts, or the first exception in onnx or onnxruntime ends it.
    environment["LD_PRELOAD"] = " ".join(map(library, [*runtimes, "libstdc++.so"]))
    os.execve(sys.executable, [sys.executable, *args.arguments], environment)


if __name__ == "__main__":
    main()
