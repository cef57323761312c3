"""Runs a target's Python on an unpacked wheel: `python -m tests.packaging.on_target TARGET CPU FOLDER ARGUMENT...`

CPU is qemu's name for a processor, and means nothing to the targets that need no emulator.
"""

import os
import subprocess
import sys

from ortlet_full.targets.pythons import python_for
from ortlet_full.targets.table import TARGETS


def run_on(name, *arguments, cpu="max", variables={}):  # noqa: B006
    python = python_for(TARGETS[name])
    variables = {**os.environ, **python.variables, "QEMU_CPU": cpu, **variables}
    # Pipes, since under wine Python does not start with a file for its output.
    streams = {"input": b"", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run([*python.command, *map(str, arguments)], env=variables, **streams)
    return done.returncode, done.stdout.decode(errors="replace").replace("\r\n", "\n")


if __name__ == "__main__":
    name, cpu, folder, *arguments = sys.argv[1:]
    status, output = run_on(name, *arguments, cpu=cpu, variables={"PYTHONPATH": folder})
    print(output, end="")
    sys.exit(status)
