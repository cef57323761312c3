import inspect
from collections import Counter
from importlib import import_module
from pathlib import Path

import onnx.defs
import pytest
from tests.api.processes import python
from tests.ops.harness import floats, run

from ortlet.errors import InvalidGraph, Unsupported
from ortlet.plan import registry

PACKAGES = {family: import_module(f"ortlet.ops.{family}") for family in registry.FAMILIES}
LISTED = [
    (name, f"{package.__name__}.{module}")
    for package in PACKAGES.values()
    for module, names in package.MODULES.items()
    for name in names.split()
]
OLDEST_OPSET = 7
# Optional in their schemas, but the operator means nothing without them.
INDISPENSABLE = {"ai.onnx.ml.FeatureVectorizer": ["inputdimensions"]}


def test_every_family_is_searched():
    folders = {path.parent.name for path in Path(registry.__file__).parent.glob("*/__init__.py")}
    assert sorted(registry.FAMILIES) == sorted(folders)


def test_no_operator_is_listed_twice():
    assert [name for name, count in Counter(name for name, _ in LISTED).items() if count > 1] == []


def test_each_family_lists_what_its_modules_define():
    """Otherwise an operator is found only if some other one has happened to import its module."""
    definitions = python("""
        import pkgutil, sys
        from importlib import import_module
        from ortlet import ops
        from ortlet.plan import registry

        def noting(*names, register=registry.operator, **options):
            frame = sys._getframe()
            while frame.f_code.co_name != "<module>":
                frame = frame.f_back
            for name in names:
                print(name, frame.f_globals["__name__"])
            return register(*names, **options)

        registry.operator = noting
        for module in pkgutil.walk_packages(ops.__path__, "ortlet.ops."):
            import_module(module.name)
    """)
    assert {tuple(line.split()) for line in definitions.splitlines()} == set(LISTED)


def schemas_of(name):
    """Those that an opset from the oldest supported one on can mean."""
    domain, _, op = name.rpartition(".")
    opsets = range(1 if domain else OLDEST_OPSET, registry.NEWEST_OPSET + 1)
    schemas = [onnx.defs.get_schema(op, opset, domain) for opset in opsets if onnx.defs.has(op, opset, domain)]
    return {schema.since_version: schema for schema in schemas if not schema.deprecated}.values()


@pytest.mark.parametrize("name", sorted({name for name, _ in LISTED if schemas_of(name)}))
def test_every_version_takes_what_its_schema_allows(name):
    for schema in schemas_of(name):
        function = registry.find_function(name, schema.since_version)
        assert function is not None, f"version {schema.since_version}"
        signature = inspect.signature(function)
        extras = dict.fromkeys({"version", "outputs"} & signature.parameters.keys())
        # The converter writes every attribute that has a default.
        certain = [
            key for key, attribute in schema.attributes.items() if attribute.required or attribute.default_value.name
        ]
        certain += INDISPENSABLE.get(name, [])
        signature.bind("plan", *range(schema.min_input), **dict.fromkeys(certain), **extras)
        signature.bind("plan", *range(len(schema.inputs)), **dict.fromkeys(schema.attributes), **extras)


def test_a_definition_holds_until_the_next_and_not_past_the_newest_opset():
    find = registry.find_function
    assert find("Clip", 6) is find("Clip", 10) is not find("Clip", 11) is find("Clip", registry.NEWEST_OPSET)
    assert find("Clip", 5) is find("Clip", registry.NEWEST_OPSET + 1) is find("com.microsoft.Clip", 11) is None


def test_what_is_missing_is_named_at_load():
    with pytest.raises(Unsupported, match=r"example\.Frobnicate \(version 1\)"):
        run("Frobnicate", [floats(2)], domain="example")
    with pytest.raises(Unsupported, match="attribute 'colour'"):
        run("Relu", [floats(2)], colour=1)
    with pytest.raises(InvalidGraph, match="lacks the attribute 'axis'"):
        run("Concat", [floats(2)])


@pytest.mark.parametrize("count", [0, 1, 3])
def test_the_wrong_number_of_inputs_is_an_invalid_graph(count):
    with pytest.raises(InvalidGraph, match="MatMul"):
        run("MatMul", [floats(2, 2)] * count)


def test_modules_load_on_first_use():
    loaded = python("""
        import sys
        from ortlet.plan import registry
        registry.find_function("Relu", 14)
        print(*sys.modules)
    """).split()
    assert "ortlet.ops.elementwise.activations" in loaded
    assert "ortlet.ops.convolution.conv" not in loaded
    assert "numpy" not in loaded
