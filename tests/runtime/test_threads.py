import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tests.api.processes import python
from tests.core.planning import assert_identical
from tests.ops.harness import floats
from tests.runtime.graphs import Running

from ortlet.base import cgroups
from ortlet.runtime import executor, threads

NETWORK = """(float[] x, int64[] shape) => (float[] y, float[] z) {
    a = Conv<pads=[1, 1, 1, 1]>(x, stem)
    b = Conv<pads=[1, 1, 1, 1]>(a, square)
    c = Add(a, b)
    d = Conv<group=32, pads=[1, 1, 1, 1]>(c, depthwise)
    e = HardSwish(d)
    f = MaxPool<kernel_shape=[2, 2]>(e)
    g = Reshape(f, shape)
    h = Transpose(g)
    i = MatMul(g, h)
    y = Softmax(i)
    z = ReduceSum(f)
}"""
WEIGHTS = {"stem": floats(32, 3, 3, 3) / 9, "square": floats(32, 32, 3, 3) / 99, "depthwise": floats(32, 1, 3, 3) / 9}


def feeds_for(side):
    return {"x": floats(1, 3, side, side + 3), "shape": np.array([32, -1])}


@pytest.mark.parametrize("count", [2, 3, 8, 1000])
def test_the_number_of_threads_changes_no_bit(count):
    alone, together = Running(NETWORK, **WEIGHTS), Running(NETWORK, threads=count, **WEIGHTS)
    for side in (5, 37, 90):
        assert_identical(together(**feeds_for(side)), alone(**feeds_for(side)))


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("capacity", [executor.CACHED_STEPS, 0], ids=["roomy", "always evicting"])
def test_many_callers_plan_pack_and_run_at_once(monkeypatch, frequent_switches, capacity):
    monkeypatch.setattr(executor, "CACHED_STEPS", capacity)
    sides, alone, shared = range(3, 40, 5), Running(NETWORK, **WEIGHTS), Running(NETWORK, threads=2, **WEIGHTS)
    expected = {side: alone(**feeds_for(side)) for side in sides}
    with ThreadPoolExecutor(6) as pool:
        calls = [side for side in sides for _ in range(3)] * 5
        for side, results in zip(calls, pool.map(lambda side: shared(**feeds_for(side)), calls)):
            assert_identical(results, expected[side])


PRELUDE = """
        import os, signal, threading, numpy, ortlet
        from tests.api.models import model

        def session_with(threads):
            options = ortlet.SessionOptions()
            options.intra_op_num_threads = threads
            return ortlet.InferenceSession(model("(float[N, N] x) => (float[N, N] y) { y = MatMul(x, x) }"), options)

        def multiply(session, side):
            assert (session.run(None, {"x": numpy.ones((side, side), "f")})[0] == side).all()

        def count_threads():
            return len(os.listdir("/proc/self/task"))
"""
counts_threads = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")


@counts_threads
def test_workers_start_when_first_needed_and_serve_every_session():
    script = """
        sessions = [session_with(threads) for threads in (1, 3, 3, 2)]
        before = count_threads()
        for session, side in [(sessions[0], 300), (sessions[1], 4), *[(session, 300) for session in sessions[1:]]]:
            multiply(session, side)
            print(count_threads() - before)
    """
    assert python(PRELUDE + script).split() == ["0", "0", "2", "2", "2"]


@counts_threads
def test_a_child_forked_in_the_middle_of_a_call_gets_its_own_workers():
    script = """
        session, done = session_with(3), threading.Event()
        multiply(session, 300)

        def keep_busy():
            while not done.is_set():
                multiply(session, 300)

        threading.Thread(target=keep_busy).start()
        for _ in range(5):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                multiply(session, 300)
                multiply(session, 301)
                os._exit(count_threads())
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        done.set()
    """
    assert python(PRELUDE + script).split() == ["3"] * 5


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "1000 100000\n"}, 1),
        ({"cpu.max": "6400000 100000\n"}, 8),
        ({"cpu.max": ""}, 8),
        ({"own": "1:cpu:/\n", "cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({"own": "1:cpu:/\n", "cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"own": "0::/system.slice/a:b.service\n", "system.slice/a:b.service/cpu.max": "200000 100000\n"}, 2),
        ({"own": "0::/pod/app\n", "pod/cpu.max": "300000 100000\n", "pod/app/cpu.max": "500000 100000\n"}, 3),
        ({"own": "0::/mine\n", "other/cpu.max": "100000 100000\n"}, 8),
        ({"own": "0::/docker/not-mounted\n", "cpu.max": "200000 100000\n"}, 2),
        ({"own": "0::/docker/abc/worker\n", "worker/cpu.max": "200000 100000\n"}, 2),
        ({"own": "3:cpuset:/\n2:cpu,cpuacct:/a\n", "cpu/a/cpu.cfs_quota_us": "50", "cpu/a/cpu.cfs_period_us": "10"}, 5),
    ],
)
def test_the_default_respects_affinity_and_quota(monkeypatch, tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cgroups, "MOUNT", str(tmp_path))
    monkeypatch.setattr(cgroups, "MEMBERSHIP_FILE", str(tmp_path / "own"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(8)), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    assert threads.default_thread_count() == expected


@pytest.mark.parametrize(
    ("capacities", "expected"), [([1024, 1024, 400, 400, 400], 2), ([1024, 870, 870, 300], 3), ([1024] * 6, 6)]
)
def test_little_cores_are_left_out(tmp_path, monkeypatch, capacities, expected):
    for core, capacity in enumerate(capacities):
        (tmp_path / str(core)).write_text(f"{capacity}\n")
    monkeypatch.setattr(threads, "CAPACITY_FILE", f"{tmp_path}/{{}}")
    assert threads._count_big.__wrapped__(frozenset(range(len(capacities)))) == expected
