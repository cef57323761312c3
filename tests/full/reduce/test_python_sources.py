"""What is kept of the Python is whole: it imports, and has every name that its code can reach."""

from tests.api.processes import python
from tests.full.reduce.project import CATALOG, MANIFEST, PACKAGE

from ortlet_full.reduce.python_sources import PythonSources

CHECKER = """
    import builtins, dis, importlib, shutil, sys
    from pathlib import Path

    def global_names(code):
        yield from (op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")
        for inner in code.co_consts:
            yield from global_names(inner) if hasattr(inner, "co_code") else ()

    def check_names(label, module, code):
        assigned = {op.argval for op in dis.get_instructions(code) if op.opname == "STORE_GLOBAL"}  # on some systems
        for missing in set(global_names(code)) - {*assigned, *vars(module), *vars(builtins)}:
            print(label, "lacks", module.__name__, missing)
"""


def test_modules_on_demand_stay_only_with_their_operators():
    def kept(operator):
        return PythonSources(PACKAGE, MANIFEST, CATALOG, {operator}).excerpts().keys()

    assert not kept("MaxPool") & MANIFEST.on_demand.keys()
    assert "ortlet.runtime.loops" in kept("Loop")


def test_each_operator_alone_has_all_its_versions(tmp_path):
    assert not python(f"""{CHECKER}
    import ortlet
    from ortlet.plan import registry
    from ortlet_full.reduce.bundle import write_module
    from ortlet_full.reduce.catalog import Catalog
    from ortlet_full.reduce.manifest import Manifest
    from ortlet_full.reduce.python_sources import PythonSources

    source, package = Path(ortlet.__path__[0]), Path({str(tmp_path)!r}, "ortlet")
    manifest, catalog, own = Manifest(source.parents[1]), Catalog(source), ("ortlet.ops", "ortlet.lowering")
    for name in catalog.operator_modules:
        registry.find_function(name, 1)
    checked, versions = set(), {{name: sorted(functions) for name, functions in registry._definitions.items()}}
    ortlet.__path__[:], sys.dont_write_bytecode = [str(package)], True
    for name, home in catalog.operator_modules.items():
        shutil.rmtree(package, ignore_errors=True)
        for module, excerpt in PythonSources(source, manifest, catalog, {{name}}).excerpts().items():
            if module.startswith(own):
                write_module(package, module, excerpt)
        importlib.invalidate_caches()
        registry._definitions.clear()
        for module in [module for module in sys.modules if module.startswith(own)]:
            del sys.modules[module]
        importlib.import_module(f"ortlet.ops.{{home}}")
        if sorted(registry._definitions.get(name, ())) != versions[name]:
            print(name, "is not defined")
        for module in [module for key, module in sys.modules.items() if key.startswith(own)]:
            if module.__file__ and (text := Path(module.__file__).read_text()) not in checked:
                checked.add(text)
                check_names(name, module, compile(text, "", "exec"))
    """)
