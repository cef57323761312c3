"""Two neighbours in a chain become one function only where that gives the same bits."""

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


class Apart:
    """A plan that copies each result, so that no two functions share a chain."""

    def __init__(self, plan):
        self.plan, self.constant = plan, plan.constant

    def map(self, *arguments, **parameters):
        return self.plan.copy(self.plan.map(*arguments, **parameters))
