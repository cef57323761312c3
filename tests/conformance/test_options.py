"""ONNX's node tests again, with each option that must not change a result."""

import shutil

import pytest
from tests.api.option_sets import OPTION_SETS, options_for
from tests.conformance import exceptions
from tests.conformance.cases import check

import ortlet
from ortlet_full import backend, convert_to_bytes

SHARES = 8


@pytest.mark.parametrize("share", range(SHARES))
def test_node_tests_pass_with_every_option(cases, share, tmp_path):
    """Expanded cases are a function's body, node by node, and would take most of the time: one in eight is tried."""
    names = sorted(cases.keys() - exceptions.ALL)
    names, failures = [name for i, name in enumerate(names) if "_expanded" not in name or i % 8 == 0], []
    for name in names[share::SHARES]:
        converted = convert_to_bytes(cases[name].model)
        for option_set in OPTION_SETS:
            try:
                session = ortlet.InferenceSession(converted, options_for(option_set, tmp_path / "written"))
                check(cases[name], backend.PreparedModel(session).run)
                (tmp_path / "written").mkdir(exist_ok=True)
                session.end_profiling()
            except Exception as error:
                failures.append(f"{name} with {option_set}: {type(error).__name__}: {error}")
        shutil.rmtree(tmp_path / "written")
    assert not failures, "\n".join(failures)
