"""Calls with changing shapes, and sessions made and dropped, across threads and forks. Memory must stay flat."""

import argparse
import os
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import numpy as np
import pytest
from tests import corpus
from tests.api.models import parse

import ortlet

ROUNDS = 10
ALLOWED_GROWTH = 4 << 20  # over the second half, by when the caches have filled
# Compress makes a second segment, whose shape depends on the data.
MODEL = """(float[N, M] x, int64[K] picks) => (float[] y) {
    t = Transpose(x) scores = MatMul(x, t) weights = Softmax(scores) mixed = MatMul(weights, x)
    rows = Gather(mixed, picks) keep = Cast<to=9>(picks) y = Compress<axis=0>(rows, keep) }"""


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def call(session, number):
    """One call in fifty fails part of the way through."""
    random = Random(number)
    rows, width = random.randrange(1, 100), random.randrange(1, 100)
    x, picks = np.full((rows, width), number % 7, np.float32), np.arange(rows)[: random.randrange(9)]
    if number % 50 == 0:
        with pytest.raises(ortlet.InvalidArgument, match="is outside an axis"):
            session.run(None, {"x": x, "picks": np.array([rows])})
        return
    (y,) = session.run(None, {"x": x, "picks": picks})
    assert y.shape == (np.count_nonzero(picks), width)
    assert (abs(y - number % 7) < 1e-4).all()


def make_and_drop(file):
    file.case.check(ortlet.InferenceSession(file.path).run(file.case.output_names, file.case.inputs))


def call_in_a_fork(session, numbers):
    if (child := os.fork()) == 0:
        try:
            for number in numbers:
                call(session, number)
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def soak(calls, sessions):
    """Yields the resident size after each round."""
    session, files = ortlet.InferenceSession(parse(MODEL).SerializeToString()), corpus.files()
    with ThreadPoolExecutor(3) as threads:
        for turn in range(ROUNDS):
            work = [threads.submit(call, session, number) for number in range(turn, calls, ROUNDS)]
            work += [threads.submit(make_and_drop, files[i % len(files)]) for i in range(turn, sessions, ROUNDS)]
            call_in_a_fork(session, range(10))  # while the threads are in calls of their own
            while work:
                work.pop().result()
            yield resident_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--sessions", type=int, default=1000)
    args = parser.parse_args()
    sizes = list(soak(args.calls, args.sessions))
    print("resident MiB after each round:", *(f"{size / 2**20:.1f}" for size in sizes))
    sys.exit(sizes[-1] - sizes[ROUNDS // 2 - 1] > ALLOWED_GROWTH)


if __name__ == "__main__":
    main()
