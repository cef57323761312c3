"""Imports point one way: in Python and Cython, inside functions, for type checking and by `import_module`."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest
from tests.distributions import ROOT

# From the bottom up. A module may import from its own layer and from those below.
RUNTIME = [
    *["errors", "base", "_core", "graph", "interop", "format", "plan", "lowering", "ops", "optimize", "runtime"],
    *["observe", "api", "generate", "compat", "", "cli", "toolkit", "__main__"],
]
CONVERTER = [
    *["common", "schemas", "ort_writer", "onnx_io", "passes", "selectors", "converter", "quantizer", "backend", ""],
    *["reduce", "targets", "cli"],
]
# Layers that have no business with one below them.
APART = {("runtime", "optimize"), ("optimize", "ops"), ("optimize", "lowering"), ("runtime", "ops")}
# All that the converter may import of the runtime, beside its public names.
SHARED = {"errors", "base", "_core", "graph", "format", "optimize", "toolkit", ""}
NEVER_IN_THE_RUNTIME = {"ortlet_full", "onnx", "onnxruntime", "google", "flatbuffers", "ml_dtypes", "rich"}
# These operators are others in an older form or another layout, and are defined by them.
TRANSLATED = "ortlet.ops.foreign"
# It is a public name, and offers all the public names as onnxruntime's.
STANDS_FOR_THE_PACKAGE = ("ortlet.compat", "ortlet")


def python_modules(folder):
    files = sorted(folder.rglob("*.py"))
    return {".".join(file.relative_to(folder.parent).with_suffix("").parts): file.read_text() for file in files}


def cython_imports():
    """As Python. Every Cython file is part of the one module."""
    text = "".join(file.read_text() for file in sorted((ROOT / "cython_kernels").rglob("*.p[xy][dix]")))
    return "\n".join(re.findall(r"(?m)^ *((?:from [\w.]+ )?import (?:\([^)]*\)|.*))", text))


SOURCES = python_modules(ROOT / "minimal" / "ortlet") | python_modules(ROOT / "full" / "ortlet_full")
SOURCES["ortlet._core"] = cython_imports()
MODULES = {name.removesuffix(".__init__") for name in SOURCES}


def imported_names(module, source):
    package = module.rpartition(".")[0]
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(origin, names, level):
                yield from (f"{resolve_name('.' * level + (origin or ''), package)}.{alias.name}" for alias in names)
            case ast.Call(ast.Name("import_module" | "__import__") | ast.Attribute(_, "import_module"), [name, *_]):
                yield certain_start(name, package)


def certain_start(name, package):
    """As much of a module's name as is written down. It must at least name a package."""
    start = ""
    for part in name.values if isinstance(name, ast.JoinedStr) else [name]:
        match part:
            case ast.Constant(text):
                start += text
            case ast.FormattedValue(ast.Name("__name__" | "__package__")):
                start += package
            case _:
                break
    return start.rstrip(".") or "unknown"


def imported_by(module, source):
    for name in imported_names(module, source):
        while name not in MODULES and "." in name:
            name = name.rpartition(".")[0]
        yield name


def layer(module):
    package, part, *_ = *module.removesuffix(".__init__").split("."), ""
    return package, part


def family(module):
    return module.split(".")[2] if module.startswith("ortlet.ops.") else None


def is_allowed(module, name):
    (package, own), (other_package, other) = layer(module), layer(name)
    if name == "unknown" or (package == "ortlet" and other_package in NEVER_IN_THE_RUNTIME):
        return False
    if other_package != package:
        return other_package != "ortlet" or other in SHARED
    if family(module) and family(name) not in (None, family(module)):
        return module.startswith(TRANSLATED)
    if (module, name) == ("ortlet.plan.registry", "ortlet.ops"):  # operators register themselves when first needed
        return True
    if (module, name) == STANDS_FOR_THE_PACKAGE:
        return True
    order = RUNTIME if package == "ortlet" else CONVERTER
    return order.index(other) <= order.index(own) and (own, other) not in APART


def wrong_imports(module, source):
    return sorted({name for name in imported_by(module, source) if not is_allowed(module, name)})


def test_no_module_imports_from_above():
    assert "ortlet.base.dtype" in set(imported_by("ortlet._core", SOURCES["ortlet._core"]))
    assert [(module, name) for module, source in SOURCES.items() for name in wrong_imports(module, source)] == []


def test_no_imports_go_in_a_circle():
    graph = {}
    for module, source in SOURCES.items():
        own = module.removesuffix(".__init__")
        graph[own] = {name for name in imported_by(module, source) if (own, name) != STANDS_FOR_THE_PACKAGE} - {own}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        pytest.fail(" < ".join(error.args[1]))


def test_the_runtime_does_not_name_the_converter():
    texts = SOURCES | {file: file.read_text() for file in (ROOT / "cython_kernels").rglob("*.*")}
    named = [str(name) for name, text in texts.items() if "ortlet_full" in text]
    assert [name for name in named if not name.startswith("ortlet_full")] == []


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("ortlet.plan.builder", "from ortlet.runtime.planner import plan_first"),
        ("ortlet.plan.builder", "def late():\n    from ortlet.api import session"),
        ("ortlet.graph.ir", "from ..plan import registry"),
        ("ortlet.runtime.planner", "import ortlet.optimize.replay"),
        ("ortlet.ops.image.resize", "from ortlet.ops.layout.views import reshape"),
        ("ortlet.format.reader", "import_module(f'ortlet.api.{name}')"),
        ("ortlet.format.reader", "importlib.import_module(name)"),
        ("ortlet._core", "from ortlet.graph.ir import Node"),
        ("ortlet.cli.terminal", "import ortlet_full"),
        ("ortlet.api.session", "import onnx"),
        ("ortlet_full.passes.folding", "from ortlet.runtime.evaluate import evaluate"),
        ("ortlet_full.schemas.inference", "from ortlet_full.passes import driver"),
    ],
)
def test_a_wrong_import_is_caught(module, source):
    assert wrong_imports(module, source)
