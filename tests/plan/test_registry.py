import inspect

import onnx.defs
import pytest
from tests.api.processes import python
from tests.ops.harness import floats, run

from ortlet.errors import InvalidGraph, Unsupported
from ortlet.plan import registry

OLDEST_OPSET = 7
# Optional in their schemas, but the operator means nothing without them.
INDISPENSABLE = {"ai.onnx.ml.FeatureVectorizer": ["inputdimensions"]}


def schemas_of(name):
    """Those that an opset from the oldest supported one on can mean."""
    domain, _, op = name.rpartition(".")
    opsets = range(1 if domain else OLDEST_OPSET, registry.NEWEST_OPSET + 1)
    schemas = [onnx.defs.get_schema(op, opset, domain) for opset in opsets if onnx.defs.has(op, opset, domain)]
    return {schema.since_version: schema for schema in schemas if not schema.deprecated}.values()


@pytest.mark.parametrize("name", list(filter(schemas_of, registry.OPERATORS)))
def test_every_version_takes_what_its_schema_allows(name):
    for schema in schemas_of(name):
        function = registry.find_function(name, schema.since_version)
        assert function is not None, f"version {schema.since_version}"
        signature = inspect.signature(function)
        extras = dict.fromkeys({"version", "outputs", "input_types"} & signature.parameters.keys())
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
