"""Runs another project's own tests on onnxruntime and on ortlet, and compares the outcomes.

The tests that count are those that open a session and pass on onnxruntime.
"""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from tests.peers.recorder import counted_tests, read_outcomes

CACHE = Path(os.environ.get("ORTLET_PEERS_CACHE", Path.home() / ".cache" / "ortlet-peers"))
_SETTINGS = {
    "OMP_NUM_THREADS": "1",  # so that training gives both runtimes the same models
    "OPENBLAS_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "ORTLET_CACHE_MB": "0",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


class Peer(NamedTuple):
    version: str  # of the sdist that has the tests, and of the package in the dependency group `peers`
    too_slow: str  # the start of the names of tests that are left out
    known_failures: dict[str, str]  # why, by the name of the test


PEERS = {
    "skl2onnx": Peer(
        "1.20.0",
        # Two that fit a Gaussian process to 7,500 samples, for longer than all the others take.
        "tests/test_sklearn_gaussian_process_regressor.py::TestSklearnGaussianProcessRegressor::test_x_issue_789",
        {
            "test_complex": "it wants onnxruntime's very words for refusing an invalid model",
            "test_model_dict_vectorizer_pipeline_int": "it compares wrong shapes, unless the runtime refuses its input",
            "test_tree_ensemble_classifier": "it wants the last bit of NumPy's softmax",
        },
    ),
}


def fetch(name, version):
    """The folder of the tests."""
    source = CACHE / f"{name}-{version}"
    if not source.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            download = ["download", "-q", "--no-deps", "--no-binary", name, "--dest", folder, f"{name}=={version}"]
            subprocess.run([sys.executable, "-m", "pip", *download], check=True)
            with tarfile.open(next(Path(folder).iterdir())) as sdist:
                sdist.extractall(folder, filter="data")
            Path(folder, source.name).rename(source)
    return source / "tests"


def run_suite(folder, runtime, outcomes, arguments):
    """Returns whether it ran to its end."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "recorder", "-p", "no:warnings", "-p", "no:cacheprovider"]
    command += [
        "--tb=short",
        "--no-summary",
        "--continue-on-collection-errors",
        f"--runtime={runtime}",
        f"--outcomes={outcomes}",
    ]
    path = os.pathsep.join([str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    status = subprocess.run([*command, *arguments], cwd=folder, env=os.environ | _SETTINGS | {"PYTHONPATH": path})
    return status.returncode in (0, 1, 5)  # all passed, some failed, none was left to run


def onnxruntime_outcomes(folder):
    """The file that keeps them, for as long as the installed packages stay the same."""
    installed = sorted(f"{each.name} {each.version}" for each in distributions() if "ortlet" not in each.name)
    return folder.parent / f"onnxruntime-{crc32(' '.join(installed).encode()):08x}.jsonl"


def compare(theirs, ours, known_failures):
    """The lines of a report, and whether all is as expected."""
    counted = sorted(counted_tests(theirs) & ours.keys())
    lines, surprises = [], 0
    for test in counted:
        reason, outcome = known_failures.get(test.rpartition("::")[2]), ours[test]
        if outcome["passed"] and reason:
            lines.append(f"PASSED {test}, which is listed as a known failure")
        elif not outcome["passed"]:
            lines.append(f"known  {test}: {reason}" if reason else f"FAILED {test}: {outcome['failure'] or 'skipped'}")
        surprises += outcome["passed"] == bool(reason)
    passed = sum(ours[test]["passed"] for test in counted)
    lines.append(f"ortlet passes {passed} of the {len(counted)} tests that open a session and pass on onnxruntime")
    return lines, bool(counted) and not surprises


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("tests", nargs=argparse.REMAINDER, help="for pytest: files of the suite, or -k WORDS")
    args = parser.parse_args()
    peer = PEERS[args.peer]
    folder = fetch(args.peer, peer.version)
    theirs, ours = onnxruntime_outcomes(folder), folder.parent / "ortlet.jsonl"
    ours.unlink(missing_ok=True)
    for runtime, outcomes, choice in (
        ("onnxruntime", theirs, f"--unless-in={theirs}"),
        ("ortlet", ours, f"--if-counted-in={theirs}"),
    ):
        if not run_suite(folder, runtime, outcomes, [choice, f"--deselect={peer.too_slow}", *args.tests]):
            sys.exit(f"the suite did not run to its end on {runtime}")
    lines, is_expected = compare(read_outcomes(theirs), read_outcomes(ours), peer.known_failures)
    print(*lines, sep="\n")
    sys.exit(not is_expected)


if __name__ == "__main__":
    main()
