"""Imports point one way, those inside functions and for type checking included."""

import ast
from importlib.util import resolve_name

import pytest
from tests.distributions import ROOT

# From the bottom up. A module may import from its own layer and from those below.
LAYERS = ["errors", "base", "_core", "graph", "format", "interop", "plan", "lowering", "ops", "optimize", "runtime"]
LAYERS += ["observe", "", "cli", "__main__"]
SURFACE = LAYERS.index("")  # every other module of ortlet
FULL = len(LAYERS)
APART = {(LAYERS.index("runtime"), LAYERS.index("optimize"))}
FORBIDDEN = {"onnx", "onnxruntime", "google", "flatbuffers", "ml_dtypes", "rich"}
ANY_LAYERS = {"ortlet.__path__", "ortlet.__version__"}


def layer(name):
    package, part, *_ = *name.split("."), ""
    if package == "ortlet":
        return LAYERS.index(part) if part in LAYERS else SURFACE
    return FULL if package == "ortlet_full" or package in FORBIDDEN else -1


def imported_by(module, source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def wrong_imports(module, source):
    own, names = layer(module), set(imported_by(module, source)) - ANY_LAYERS
    return [name for name in names if layer(name) > own or (own, layer(name)) in APART]


def test_no_module_imports_from_above():
    files = list(ROOT.glob("minimal/ortlet/**/*.py"))
    modules = {".".join(file.relative_to(ROOT / "minimal").with_suffix("").parts): file for file in files}
    assert "ortlet.plan.registry" in modules
    assert [
        (module, name) for module, file in modules.items() for name in wrong_imports(module, file.read_text())
    ] == []


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("ortlet.plan.builder", "from ortlet.runtime.planner import Planner"),
        ("ortlet.plan.builder", "def late():\n    from ortlet import session"),
        ("ortlet.graph.ir", "from ..ops import registry"),
        ("ortlet.runtime.planner", "import ortlet.optimize.replay"),
        ("ortlet.cli.commands.run", "import ortlet_full"),
        ("ortlet.api.session", "import onnx"),
    ],
)
def test_an_import_from_above_is_caught(module, source):
    assert wrong_imports(module, source)
