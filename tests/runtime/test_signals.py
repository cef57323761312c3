"""Signals reach the application in the middle of a call, and the session goes on working."""

import signal
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from tests.ops.harness import floats
from tests.runtime.graphs import Running

from ortlet.runtime.settings import Settings

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends its signals with an interval timer")

STEPS = 2000
CHAIN = "(float[] v0) => (float[] v%d) { %s }" % (STEPS, " ".join(f"v{i + 1} = MatMul(v{i}, v0)" for i in range(STEPS)))  # noqa: UP031
LONG, SHORT = np.eye(1500, dtype=np.float32), np.eye(2, dtype=np.float32)


@contextmanager
def signalled(handler, delay):
    previous = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, delay)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize("settings", [Settings(), Settings(one_block=False)], ids=["arena", "apart"])
def test_ctrl_c_stops_a_call_that_would_take_minutes(settings):
    graph, profile = Running(CHAIN, threads=2, settings=settings), []
    run = graph.executor.runner(tuple(graph.graph.outputs)).run
    with pytest.raises(KeyboardInterrupt, match=r"^$"), signalled(signal.default_int_handler, 0.5):
        run({"v0": LONG}, None, profile)
    assert not profile  # which a segment fills when it ends
    np.testing.assert_array_equal(graph(v0=SHORT)[0], SHORT)


def test_a_handler_that_returns_may_use_the_session_and_the_call_goes_on():
    graph, x, inner = Running(CHAIN), np.roll(np.eye(256, dtype=np.float32), 1, 0), []
    graph(v0=x)
    with signalled(lambda *_: inner.append(graph(v0=SHORT)[0]), 0.01):
        (y,) = graph(v0=x)
    np.testing.assert_array_equal(y, np.linalg.matrix_power(x, STEPS + 1))
    np.testing.assert_array_equal(inner, [SHORT])


def test_a_call_on_another_thread_is_left_alone():
    graph, x = Running(CHAIN), np.eye(256, dtype=np.float32)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(graph, v0=x)
        with pytest.raises(KeyboardInterrupt, match=r"^$"), signalled(signal.default_int_handler, 0.5):
            graph(v0=LONG)
        np.testing.assert_array_equal(other.result()[0], x)


def named(number, frame):
    raise TimeoutError("the application's deadline")


def unnamed(*arguments):
    raise TimeoutError("the application's deadline")


@pytest.mark.parametrize("handler", [named, unnamed])
def test_what_a_handler_raises_inside_an_operator_stays_as_it_is(define, handler):
    @define
    def Interrupted(plan, x):
        signal.raise_signal(signal.SIGVTALRM)

    with pytest.raises(TimeoutError, match="the application's deadline"), signalled(handler, 0):
        Running("(float[] x) => (float[] y) { y = Interrupted(x) }")(x=floats(2))


def test_so_does_a_warning_that_was_made_an_error(define):
    @define
    def Doubtful(plan, x):
        warnings.warn("a doubt", stacklevel=1)

    with pytest.raises(UserWarning, match="a doubt"), warnings.catch_warnings(action="error"):
        Running("(float[] x) => (float[] y) { y = Doubtful(x) }")(x=floats(2))
