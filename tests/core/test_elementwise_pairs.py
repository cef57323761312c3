"""Two neighbours in a chain become one function only where that gives the same bits."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from tests.core.planning import assert_identical, execute

from ortlet.base.dtype import FLOAT

X, Y = np.random.default_rng(0).normal(0, 3, (2, 37, 37)).astype(np.float32)
X[0, :4] = np.nan, np.inf, -np.inf, -0.0


def gate(plan, x):
    return plan.map("hard_sigmoid", x, p=0.2, q=0.4)


def row(plan):
    return plan.constant(FLOAT, (37,), range(37))


def with_its_gate(plan, x, y):
    inner = gate(plan, x)
    return [plan.map("mul", x, inner), inner]


def gated_twice(plan, x, y):
    inner = gate(plan, x)
    return [plan.map("sub", plan.map("mul", x, inner), inner)]


def inside_a_chain(plan, x, y):
    inner = plan.map("sub", x, y)
    return [plan.map("add", plan.map("mul", plan.map("mul", gate(plan, inner), inner), 0.3), 0.7)]


@pytest.mark.parametrize(
    ("record", "functions"),
    [
        (lambda plan, x, y: [plan.map("mul", x, gate(plan, x))], "hard_swish"),
        (lambda plan, x, y: [plan.map("add", 0.7, plan.map("mul", 0.3, x))], "scale_shift"),
        (inside_a_chain, "sub hard_swish scale_shift"),
        (lambda plan, x, y: [plan.map("mul", y, gate(plan, x))], "hard_sigmoid mul"),
        (lambda plan, x, y: [plan.map("mul", gate(plan, x), x.permute(1, 0))], "hard_sigmoid mul"),
        (lambda plan, x, y: [plan.map("add", plan.map("mul", x, row(plan)), 0.7)], "mul add"),
        (lambda plan, x, y: [plan.map("add", plan.map("mul", x, 0.3), row(plan))], "mul add"),
        (lambda plan, x, y: [plan.map("add", plan.map("mul", x, 0.3), y.select(0, 0).select(0, 0))], "mul add"),
        (with_its_gate, "hard_sigmoid mul"),
        (gated_twice, "hard_sigmoid mul sub"),
    ],
)
def test_pairs(record, functions):
    outcome = execute(record, X, Y)
    assert [step.description.partition(": ")[2] for step in outcome.segment.steps] == [functions]
    assert_identical(outcome.results, execute(lambda plan, x, y: record(Apart(plan), x, y), X, Y).results)


SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -2, 3e38, 1e-45])
MERGED = {
    "hard_swish": lambda plan, x, p, q: plan.map("mul", x, plan.map("hard_sigmoid", x, p=p, q=q)),
    "scale_shift": lambda plan, x, p, q: plan.map("add", plan.map("mul", x, p), q),
}


@pytest.mark.parametrize("name", MERGED)
def test_special_values_are_kept(name):
    for p, q in product(SPECIAL.tolist(), repeat=2):
        merged = execute(lambda plan, x, p=p, q=q: [MERGED[name](plan, x, p, q)], SPECIAL)
        apart = execute(lambda plan, x, p=p, q=q: [MERGED[name](Apart(plan), x, p, q)], SPECIAL)
        assert merged.segment.steps[0].description.endswith(name)
        assert repr(np.asarray(merged.results[0]).tolist()) == repr(np.asarray(apart.results[0]).tolist())


def test_every_merge_has_a_case():
    source = (Path(__file__).parents[2] / "cython_kernels/steps/elementwise/pairs.pxi").read_text()
    assert set(re.findall(r"cdef bint merge_(\w+)", source)) == MERGED.keys()


class Apart:
    """A plan that copies each result, so that no two functions share a chain."""

    def __init__(self, plan):
        self.plan, self.constant = plan, plan.constant

    def map(self, *arguments, **parameters):
        return self.plan.copy(self.plan.map(*arguments, **parameters))
