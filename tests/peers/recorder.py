"""A pytest plugin for another project's suite: it chooses the runtime, and writes a line of JSON for each test."""

import json
import random
import socket
from pathlib import Path

import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption("--runtime", choices=["onnxruntime", "ortlet"])
    parser.addoption("--outcomes", type=Path, help="the file that is added to")
    parser.addoption("--unless-in", type=Path, help="leave out the tests that have an outcome in this file")
    parser.addoption("--if-counted-in", type=Path, help="run only those that count by the outcomes in this file")


def pytest_configure(config):
    if config.option.runtime == "ortlet":
        import ortlet.compat

        ortlet.compat.install()
    config.pluginmanager.register(Recorder(config.option.outcomes))


def pytest_collection_modifyitems(config, items):
    if path := config.option.unless_in:
        known = read_outcomes(path)
        items[:] = [item for item in items if item.nodeid not in known]
    if path := config.option.if_counted_in:
        counted = counted_tests(read_outcomes(path))
        items[:] = [item for item in items if item.nodeid in counted]


def pytest_collectreport(report):
    if report.failed:
        print(f"\n{report.nodeid} cannot be imported: {report.longreprtext.splitlines()[-1]}")


def read_outcomes(path):
    """The last outcome of each test."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {outcome["test"]: outcome for outcome in map(json.loads, lines)}


def counted_tests(outcomes):
    return {test for test, outcome in outcomes.items() if outcome["passed"] and outcome["sessions"]}


def _offline(*_, **__):
    pytest.skip("needs the network", allow_module_level=True)


class Recorder:
    def __init__(self, path):
        import onnxruntime

        self.path = path
        self.sessions, self.reports = 0, []
        open_session = onnxruntime.InferenceSession.__init__

        def counted(*arguments, **keywords):
            self.sessions += 1
            open_session(*arguments, **keywords)

        onnxruntime.InferenceSession.__init__ = counted
        socket.getaddrinfo = socket.socket.connect = _offline

    def pytest_runtest_logstart(self):
        self.sessions, self.reports = 0, []
        # Both runtimes get the same data, whichever tests ran before.
        random.seed(0)
        np.random.seed(0)

    def pytest_runtest_logreport(self, report):
        self.reports.append(report)

    def pytest_runtest_logfinish(self, nodeid):
        failures = [report.longreprtext for report in self.reports if report.failed]
        outcome = {
            "test": nodeid,
            "passed": not failures and self.reports[-2].passed,  # the last report is the teardown's
            "sessions": self.sessions,
            "failure": "\n".join(failures),
        }
        with self.path.open("a") as file:
            print(json.dumps(outcome), file=file)
