"""Limits in real containers, for `make test-limits`. The image is empty, with this machine mounted into it."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from tests.distributions import ROOT
from tests.runtime.graphs import model

from ortlet_full import convert

MIB = 1 << 20
LOOP = "s = Squeeze(n) %s = Loop<body = b (int64 i, bool go, %s) => (bool on, %s) { on = Identity(go) %s }>(s, yes, %s)"
# Each makes more, the larger n is.
GRAPHS = {
    "output": "(int64[1] n) => (float[] y) { y = Expand(one, n) }",
    "outputs": "(int64[1] n) => (float[] a, float[] b, float[] c) { a = Expand(one, n) b = Neg(a) c = Exp(a) }",
    "temporary": "(int64[1] n) => (float[] y) { a = Expand(one, n) b = Softmax(a) c = Softmax(b) y = ReduceMax(c) }",
    "scan": "(int64[1] n) => (float[] y) { %s }"
    % (LOOP % ("z, y", "float[] a", "float[] b, float[] c", "b = Neg(a) c = Neg(b)", "page")),
    "sequence": "(int64[1] n) => (int64 y) { e = SequenceEmpty() %s y = SequenceLength(z) }"
    % (
        LOOP
        % ("z", "seq(float[]) a", "seq(float[]) b", "f = Cast<to=1>(i) c = Add(page, f) b = SequenceInsert(a, c)", "e")
    ),
    "weights": "(int64[1] n) => (float[] y) { s = Concat<axis=0>(n, width) a = Expand(one, s) y = MatMul(a, w) }",
}
PRELUDE = """
    import numpy, ortlet
    MIB = 1 << 20

    def load(name):
        return ortlet.InferenceSession(f"/models/{name}.ort")

    def attempt(session, n):
        try:
            return session.run(None, {"n": [n]})
        except ortlet.Fail as error:
            print(error)
"""


@pytest.fixture(scope="module")
def in_container(tmp_path_factory):
    folder, image = tmp_path_factory.mktemp("models"), f"ortlet-empty-{os.getpid()}"
    constants = {"one": np.float32(1), "yes": True, "page": np.ones(1024, "f"), "width": [2048]}
    for name, graph in GRAPHS.items():
        weights = {"w": np.ones((2048, 4096), "f")} if name == "weights" else {}
        convert(model(graph, **constants, **weights), folder / f"{name}.ort")
    subprocess.run(["docker", "import", "-", image], input=bytes(1024), check=True, capture_output=True)
    places = {"/usr", "/lib", "/lib64", sys.base_prefix, str(ROOT), *filter(None, sys.path)}
    mounts = [f"--volume={place}:{place}:ro" for place in sorted(places) if Path(place).is_dir()]
    common = ["docker", "run", "--rm", "--network=none", "--pull=never", "--read-only", f"--volume={folder}:/models:ro"]
    common += [
        *mounts,
        f"--volume={tmp_path_factory.mktemp('scratch')}:/scratch",
        f"--env=PYTHONPATH={os.pathsep.join(sys.path)}",
    ]

    def run(script, limits=("--memory=256m", "--memory-swap=256m"), status=0):
        code = textwrap.dedent(PRELUDE) + textwrap.dedent(script)
        command = [*common, *limits, image, Path(sys.executable).resolve(), "-c", code]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    yield run
    subprocess.run(["docker", "rmi", image], check=True, capture_output=True)


def test_the_kernel_does_kill(in_container):
    in_container("numpy.ones(300 * MIB, 'u1')", status=137)


@pytest.mark.parametrize(
    ("name", "too_much", "fits"),
    [
        ("output", 100 * MIB, 50 * MIB),
        ("output", 63 * MIB, 50 * MIB),  # within the limit, but Python is there too
        ("outputs", 25 * MIB, 15 * MIB),
        ("temporary", 31 * MIB + 3 * MIB // 4, 20 * MIB),
        ("scan", 10**9, 20_000),  # it is copied once at the end
        ("sequence", 10**9, 25_000),
    ],
)
def test_too_much_is_an_error_and_most_of_the_memory_can_still_be_used(in_container, name, too_much, fits):
    said = in_container(f"""
        session = load({name!r})
        for _ in range(2):
            assert attempt(session, {too_much}) is None
            assert attempt(session, {fits}) is not None
    """)
    assert said.count("the limit is 268,435,456") == 2


@pytest.mark.parametrize("name", ["output", "weights"])
def test_what_the_application_keeps_counts(in_container, name):
    said = in_container(f"""
        import shutil
        kept = [numpy.ones(64 * MIB, "u1")]
        while kept[-1] is not None:
            try:
                session = ortlet.InferenceSession(shutil.copy("/models/{name}.ort", f"/scratch/{{len(kept)}}.ort"))
            except ortlet.Fail as error:
                print(error)
                break
            kept += [session, attempt(session, {4 if name == "weights" else MIB // 4})]
        assert len(kept) > 3
    """)
    assert "to spare" in said


def test_calls_on_many_threads(in_container):
    said = in_container("""
        from concurrent.futures import ThreadPoolExecutor
        session = load("output")
        results = list(ThreadPoolExecutor(8).map(lambda _: attempt(session, 20 * MIB), range(8)))
        assert any(results)
    """)
    assert "to spare" in said


def test_cached_files_give_way(in_container):
    script = """
        import os
        with open("/scratch/filler", "wb") as file:
            for _ in range(240):
                file.write(bytes(MIB))
            os.fsync(file.fileno())
        assert attempt(load("output"), 45 * MIB) is not None
        os.remove("/scratch/filler")
    """
    assert in_container(script) == ""


@pytest.mark.parametrize(("quota", "most"), [("0.5", 1), ("1", 1), ("1.5", 2)])
def test_threads_follow_the_quota(in_container, quota, most):
    script = """
        import os
        session, before = load("weights"), len(os.listdir("/proc/self/task"))
        attempt(session, 64)
        print(1 + len(os.listdir("/proc/self/task")) - before)
    """
    assert int(in_container(script, [f"--cpus={quota}"])) == most
