"""A pytest plugin that fails any operator which uses a function or a type that a build for it alone would lack."""

from functools import cache

from tests.distributions import ROOT

from ortlet._core import Recorder, Tensor
from ortlet.plan.builder import Plan, tensors_in
from ortlet.plan.registry import bind, qualified_name
from ortlet.runtime import program
from ortlet_full.reduce.catalog import Catalog
from ortlet_full.reduce.python_sources import PythonSources
from ortlet_full.reduce.tree import BASIC_TYPES

PACKAGE = ROOT / "minimal" / "ortlet"
CATALOG = Catalog(PACKAGE)
applied, faults, seen = [], set(), set()


@cache
def kept_for(operator):
    return PythonSources(PACKAGE, CATALOG, {operator}, ())


def apply(plan, name, operands, *parameters, **keywords):
    result = Recorder.apply(plan, name, operands, *parameters, **keywords)
    if result is not None:
        applied.append((name, {str(tensor.dtype) for tensor in (*operands, result)}))
    return result


def bind_with_trace(node):
    function, keywords = bind(node)
    operator = qualified_name(node)

    def traced(plan, *inputs, **attributes):
        applied.clear()
        results = function(plan, *inputs, **attributes)
        values = [*inputs, *(results if isinstance(results, list) else [results])]
        kept = kept_for(operator)
        types = {str(x.dtype) for x in tensors_in(values) if isinstance(x, Tensor)} | kept.types | BASIC_TYPES
        for name, used in applied:
            seen.add(operator)
            if name not in kept.strings and not name.startswith(tuple(kept.prefixes)):
                faults.add(f"{operator} uses the function {name}")
            faults.update(f"{operator} uses the type {dtype}" for dtype in used - types)
        return results

    return traced if operator in CATALOG.operators else function, keywords


def pytest_configure():
    Plan.apply, program.bind = apply, bind_with_trace


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"traced {len(seen)} operators; undeclared: {sorted(faults)}")
