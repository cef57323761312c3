"""Builds the distributions, and installs them where nothing of the checkout or of the tests' environment is seen."""

import ast
import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


def _read_flags(name):
    """Those of setup.py, which cannot be imported without starting a build."""
    for statement in ast.parse((ROOT / "setup.py").read_text()).body:
        match statement:
            case ast.Assign(targets=[ast.Name(found)]) if found == name:
                return ast.literal_eval(statement.value)
    raise LookupError(f"setup.py has no {name}")


CHECK_CONTRACTS = "-DORTLET_CHECK_CONTRACTS"  # see cython_kernels/ukernels/contract.h
# At import, since Python 3.11's parser fails when two threads use it at once.
RELEASE_FLAGS, NEON_FLAGS = _read_flags("FLAGS"), _read_flags("NEON_FLAGS")


def run(*command, cwd):
    """The output of a command that must succeed."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(project, folder):
    """Writes a project's sdist into a folder, and then the wheel that it builds from that sdist alone."""
    run(sys.executable, "-m", "build", "--outdir", folder, project, cwd=folder)


class Environment(NamedTuple):
    """A virtual environment without even pip."""

    folder: Path

    @classmethod
    def create(cls, folder, *pip_arguments):
        venv.create(folder, symlinks=True)
        run(sys.executable, "-m", "pip", "--python", folder, "install", *pip_arguments, cwd=folder)
        return cls(folder)

    def run(self, program, *arguments):
        """The output of "python" or "ortlet"."""
        return run(self.folder / "bin" / program, *arguments, cwd=self.folder)

    def installed(self):
        return {path.name.partition("-")[0] for path in self.folder.glob("lib/*/site-packages/*.dist-info")}
