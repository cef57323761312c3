import ast

from tests.distributions import ROOT

from ortlet_full.reduce.compact import Excerpt, compact_text
from ortlet_full.reduce.statements import parse


def excerpt(source):
    module = parse(source)
    return Excerpt(tuple(statement.node for statement in module.statements), module.source, is_package=False)


def meaning(statements):
    """Imports are left aside, since they are joined."""
    return [ast.unparse(node) for node in statements if not isinstance(node, ast.ImportFrom)]


def test_spare_spaces_go_but_not_from_strings():
    source = """x = [a - -1, "it's, a = b", 'say "a, b"\\\\', f"{a}, {b + 1}", not c] if a != b else {1: 2}"""
    expected = """x=[a--1,"it's, a = b",'say "a, b"\\\\',f"{a}, {b + 1}",not c] if a!=b else {1:2}\n"""
    assert compact_text(excerpt(source)) == expected


def test_every_module_means_what_it_did():
    for path in (ROOT / "minimal" / "ortlet").rglob("*.py"):
        whole = excerpt(path.read_text("utf-8"))
        assert meaning(ast.parse(compact_text(whole)).body) == meaning(whole.statements), path
