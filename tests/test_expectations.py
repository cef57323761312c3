"""A test that expects an error says which: the class alone would pass for the wrong reason."""

import ast

from tests.distributions import ROOT


def unmatched(source):
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    raising = [call for call in calls if ast.unparse(call.func) == "pytest.raises"]
    return [call.lineno for call in raising if "match" not in [keyword.arg for keyword in call.keywords]]


def test_every_expected_error_checks_its_message():
    assert unmatched("pytest.raises(Fail, match='why')\npytest.raises((Fail, KeyError))") == [2]
    files = sorted(ROOT.glob("tests/**/*.py"))
    assert [f"{path}:{line}" for path in files for line in unmatched(path.read_text("utf-8"))] == []
