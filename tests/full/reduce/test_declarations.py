"""What is derived from an operator's code is all that it needs, whatever its inputs."""

import re
import subprocess
import sys

from tests.api.processes import python
from tests.distributions import ROOT

from ortlet_full.reduce.config import Operator, Requirements
from ortlet_full.reduce.native_sources import CythonSource
from ortlet_full.reduce.python_sources import PythonSources
from ortlet_full.reduce.tree import reduce_package


def kept(catalog, *operators, optimizers=()):
    sources = PythonSources(ROOT / "minimal" / "ortlet", catalog, set(operators), optimizers)
    return sources, CythonSource(ROOT / "cython_kernels", sources.native_names)


def test_each_operator_alone_is_defined_and_has_every_name_that_its_code_can_reach(tmp_path):
    assert not python(f"""
        import builtins, dis, importlib, shutil, sys
        from pathlib import Path
        import ortlet
        from ortlet_full.reduce.catalog import Catalog
        from ortlet_full.reduce.config import Operator, Requirements
        from ortlet_full.reduce.tree import reduce_package

        def global_names(code):
            yield from (op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")
            for inner in code.co_consts:
                yield from global_names(inner) if hasattr(inner, "co_code") else ()

        source, package = Path(ortlet.__path__[0]), Path({str(tmp_path)!r}, "ortlet")
        catalog, checked = Catalog(source), set()
        ortlet.__path__[:], sys.dont_write_bytecode = [str(package)], True
        for name in sorted(catalog.operators):
            required = Requirements()
            required.add_operator(Operator("ai.onnx", 1, name), None)
            shutil.rmtree(package, ignore_errors=True)
            reduce_package(source, package, catalog, required)
            importlib.invalidate_caches()
            for module in [module for module in sys.modules if module.startswith("ortlet.ops")]:
                del sys.modules[module]
            registry = importlib.import_module("ortlet.plan.registry")
            if name not in registry.CONTROL_FLOW and not registry.find_function(name, registry.NEWEST_OPSET):
                print(name, "is not defined")
            for module in [module for key, module in sys.modules.items() if key.startswith("ortlet.ops")]:
                if (text := Path(module.__file__).read_text()) not in checked:
                    checked.add(text)
                    for missing in set(global_names(compile(text, "", "exec"))) - {{*vars(module), *vars(builtins)}}:
                        print(name, "lacks", module.__name__, missing)
    """)


def test_the_operators_own_tests_use_no_function_or_type_that_would_be_left_out(monkeypatch, tmp_path):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    options = ["-q", "--tb=no", "-p", "no:cacheprovider", "-p", "tests.full.reduce.tracing", f"--basetemp={tmp_path}"]
    done = subprocess.run([sys.executable, "-m", "pytest", *options, "tests/ops"], cwd=ROOT, capture_output=True)
    count, faults = re.search(r"traced (\d+) operators; undeclared: (.*)", done.stdout.decode()).groups()
    assert faults == "[]" and int(count) > 100


def test_a_convolution_keeps_every_algorithm_and_nothing_else(catalog):
    sources, native = kept(catalog, "Conv")
    assert {"GemmStep", "WindowStep", "WinogradStep", "WinogradLineStep"} <= native.kept
    assert not {"SoftmaxStep", "RecurrentStep", "IntegerGemmStep", "GatherStep"} & native.kept
    assert {"gemm", "winograd"} <= native.attributes and not {"softmax", "integer"} & native.attributes
    assert "clamp" in sources.strings and not {"erf", "acos"} & sources.strings


def test_an_operator_does_not_bring_in_its_neighbours(catalog):
    sources, native = kept(catalog, "Add")
    assert "add" in sources.strings and not {"acos", "pow"} & sources.strings
    assert "DivisorStep" not in native.kept and "DivisorStep" in kept(catalog, "Div")[1].kept


def test_max_pool_keeps_its_step_for_bytes_only_with_bytes(catalog, tmp_path):
    for types, expected in (({"float"}, False), ({"int8"}, True), (None, True)):
        required = Requirements()
        required.add_operator(Operator("ai.onnx", 12, "MaxPool"), None)
        required.types, required.optimizers = types, set()
        sources, _ = reduce_package(ROOT / "minimal" / "ortlet", tmp_path / str(types), catalog, required)
        assert ("ByteWindowStep" in sources.native_names) is expected
