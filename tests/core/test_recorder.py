"""What the plan builder leaves out, does at once and refuses."""

import numpy as np
import pytest
from tests.core.planning import assert_identical, execute
from tests.ops.harness import floats, to_tensor

from ortlet._core import CopyStep, GemmStep, ReduceStep, WindowStep
from ortlet.base.dtype import FLOAT
from ortlet.errors import Fail
from ortlet.plan.builder import Packings, Plan


def test_work_that_nothing_needs_is_dropped():
    def record(plan, x):
        plan.map("neg", plan.copy(plan.map("exp", x)))
        return [plan.copy(x)]

    assert execute(record, floats(100)).steps == ["Copy"]


def test_only_small_work_on_known_tensors_is_done_at_once():
    plan = Plan()
    small = plan.map("mul", plan.copy(to_tensor([1, 2, 3])), 2)
    assert small.values() == [2, 4, 6]
    assert not plan.map("neg", to_tensor(floats(10_000))).is_concrete
    assert not plan.variable(small).is_concrete


def test_a_view_is_made_contiguous_only_once():
    outcome = execute(lambda plan, x: [plan.contiguous(x.permute(1, 0)) for _ in range(3)], floats(5, 7))
    assert outcome.steps == ["Copy"]


def test_once_tells_views_and_arguments_apart():
    def scaled(plan, x, factor):
        return plan.map("mul", x, factor)

    array = floats(40, 40)
    w, first, second = to_tensor(array), Packings(), Packings()
    cases = [(w, 2), (w, 3), (w.permute(1, 0), 2), (w.select(0, 1), 2), (w.select(0, 2), 2)]
    for plan in (Plan(first), Plan(first), Plan(second)):
        results = [np.asarray(plan.prepack(scaled, (view,), factor)) for view, factor in cases]
        assert_identical(results, [array * 2, array * 3, array.T * 2, array[1] * 2, array[2] * 2])
    assert (first.made, len(first.shared), second.made, len(second.shared)) == (len(cases), 0, 0, len(cases))


def test_a_tensor_is_written_once_and_before_it_is_read():
    plan = Plan()
    x, y = plan.input(to_tensor(floats(4))), plan.empty(FLOAT, (4,))
    with pytest.raises(Fail, match="nothing has written"):
        plan.map("neg", y)
    plan.add(CopyStep(x, y))
    for target in (x, y, to_tensor(floats(4))):
        with pytest.raises(Fail, match="once"):
            plan.add(CopyStep(x, target))


@pytest.mark.parametrize(
    "make",
    [
        lambda new: GemmStep(new(4, 5), new(1, 6, 16), new(4, 16)),
        lambda new: GemmStep(new(3, 5), new(1, 5, 16), new(4, 16)),
        lambda new: GemmStep(new(4, 5), new(1, 5, 16), new(4, 17)),
        lambda new: GemmStep(new(4, 5), new(1, 5, 1024), new(4, 1024)),
        lambda new: GemmStep(new(2, 4, 5), new(1, 1, 5, 16), new(2, 4, 16)),
        lambda new: WindowStep("sum", new(1, 4, 4, 8), new(1, 4, 4, 9), (1, 1, 1, 0), (1, 1, 1, 0)),
        lambda new: WindowStep("sum", new(1, 4, 4, 8), new(2, 4, 4, 8), (1, 1, 1, 0), (1, 1, 1, 0)),
        lambda new: WindowStep("sum", new(1, 4, 4, 8), new(1, 4, 4, 8), (1, 0, 1, 0), (1, 1, 1, 0)),
        lambda new: WindowStep("depthwise", new(1, 4, 4, 8), new(1, 4, 4, 8), (3, 1, 1, 1), (3, 1, 1, 1), new(1, 8, 8)),
        lambda new: ReduceStep("sum", new(2, 3, 4), new(2, 3)),
        lambda new: ReduceStep("sum", new(2, 3, 4).permute(2, 1, 0), new(4, 2)),
    ],
)
def test_a_step_refuses_tensors_that_its_kernel_would_overrun(make):
    with pytest.raises(Fail, match="Step needs"):
        make(lambda *shape: Plan().empty(FLOAT, shape))
