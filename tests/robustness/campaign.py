"""Runs numbered trials in child processes, so that a crash or a hang is a finding like any other.

A trial is a function of its number alone, so `--first N --count 1` repeats a finding.
"""

import argparse
import faulthandler
import json
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

import ortlet

MEMORY_LIMIT = 16 << 20  # of each session, which also keeps honest work short
ADDRESS_SPACE = 1 << 30  # that a child may add. AddressSanitizer reserves terabytes, and has a cap of its own.
TERMINATE_AFTER, HUNG_AFTER = 0.5, 5.0  # in seconds of processor time, so that a busy machine changes nothing
ORACLE_FAILED = "an oracle crashed or hung"


class Finding(NamedTuple):
    number: int
    subject: str
    report: str

    def __str__(self):
        return f"=== trial {self.number}: {self.subject}\n{self.report}"


class Trial:
    """Tells the parent what is being tried, before it can go wrong."""

    def __init__(self, number, journal):
        self.number, self._journal = number, journal

    def note(self, **facts):
        print(json.dumps({"number": self.number, **facts}), file=self._journal, flush=True)

    @contextmanager
    def consulting_oracle(self):
        self.note(in_oracle=True)
        try:
            yield
        finally:
            self.note(in_oracle=False)

    def session(self, model):
        """In three of four trials each value has its own allocation, and so its own red zones."""
        options = ortlet.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = options.enable_mem_reuse = self.number % 4 == 0
        options.add_session_config_entry("session.memory_limit", str(MEMORY_LIMIT))
        with only_proper_errors():
            return ortlet.InferenceSession(model, options)

    def run(self, session, feeds):
        """An endless Loop is a valid model. It is a hang only if it cannot be terminated."""
        options = ortlet.RunOptions()
        signal.signal(signal.SIGVTALRM, lambda *_: setattr(options, "terminate", True))
        signal.setitimer(signal.ITIMER_VIRTUAL, TERMINATE_AFTER)
        try:
            with only_proper_errors():
                return session.run(None, feeds, options)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@contextmanager
def only_proper_errors():
    try:
        yield
    except ortlet.InternalError as error:
        raise AssertionError(f"ortlet blames itself: {error}") from error
    except ortlet.OrtletError as error:
        if isinstance(error.__cause__, MemoryError):
            raise AssertionError("memory ran out before the session's limit was noticed") from error
        raise


def run_trials(attempt, numbers, seconds=float("inf"), on_finding=lambda finding: None):
    """`attempt(trial)` returns a word for how it went. Returns the count of each word, and the findings."""
    deadline, outcomes, findings = time.monotonic() + seconds, Counter(), []
    while numbers and time.monotonic() < deadline:
        trials, status, last_words = _in_child(attempt, numbers[:500], deadline)
        if not trials and status:
            raise RuntimeError(f"no trial could start: {last_words}")
        for number, facts in trials.items():
            if "outcome" not in facts and facts.get("in_oracle"):
                facts["outcome"] = ORACLE_FAILED
            elif "outcome" not in facts:
                facts |= {"outcome": "HUNG" if status == -signal.SIGPROF else "CRASHED", "report": last_words}
            outcomes[facts["outcome"]] += 1
            if "report" in facts:
                findings.append(Finding(number, facts.get("subject", ""), f"{facts['outcome']}: {facts['report']}"))
                on_finding(findings[-1])
        numbers = numbers[len(trials) :]
    return outcomes, findings


def _in_child(attempt, numbers, deadline):
    with tempfile.TemporaryFile("w+") as journal, tempfile.TemporaryFile("w+", errors="replace") as errors:
        if (child := os.fork()) == 0:
            try:
                os.dup2(errors.fileno(), 2)
                _work(attempt, numbers, deadline, journal)
                os._exit(0)
            finally:
                traceback.print_exc(file=sys.__stderr__)
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        journal.seek(0)
        errors.seek(0)
        trials = {}
        for facts in map(json.loads, journal):
            trials.setdefault(facts["number"], {}).update(facts)
        return trials, status, errors.read(2500)


def _work(attempt, numbers, deadline, journal):
    warnings.simplefilter("ignore")
    faulthandler.register(signal.SIGPROF, 2, chain=True)
    if "ASAN_OPTIONS" not in os.environ:
        faulthandler.enable(2)
        _cap_address_space()
    for number in numbers:
        if time.monotonic() > deadline:
            break
        trial = Trial(number, journal)
        trial.note()
        os.ftruncate(2, os.lseek(2, 0, os.SEEK_SET))
        signal.setitimer(signal.ITIMER_PROF, HUNG_AFTER)
        try:
            trial.note(outcome=attempt(trial))
        except Exception as error:
            trial.note(outcome="FAILED", report="".join(traceback.format_exception(error, limit=-3))[-5000:])


def _cap_address_space():
    if sys.platform == "linux":
        with open("/proc/self/statm") as sizes:  # noqa: PTH123
            cap = int(sizes.read().split()[0]) * resource.getpagesize() + ADDRESS_SPACE
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))


def make_parser(description, count):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--first", type=int, default=0, help="the number of the first trial")
    parser.add_argument("--count", type=int, default=count, help="how many trials to make (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop early, after this long")
    return parser


def main(attempt, args):
    numbers = range(args.first, args.first + args.count)
    outcomes, findings = run_trials(attempt, numbers, args.seconds, lambda finding: print(finding, flush=True))
    print(f"{outcomes.total()} trials, {len(findings)} findings: {dict(outcomes.most_common())}")
    sys.exit(bool(findings))
