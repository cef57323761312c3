"""Each operator's node tests again on the other types that ONNX allows it, for the manual's column of types."""

from collections import defaultdict
from copy import deepcopy

import numpy as np
import pytest
from onnx import TensorProto, defs, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from tests.conformance import exceptions
from tests.conformance.element_types import LACKING, UNTRIED, allowed_types, main_input

from ortlet.base.dtype import DType
from ortlet.errors import InternalError, OrtletError, Unsupported
from ortlet_full import backend

SHARES = 8
CASES_PER_TYPE = 3
# For types other than floats, ONNX's reference cannot do these, rounds its own weights, or pads strings with a number.
REFERRED_TO_DOUBLE = {"CenterCropPad": "O", "Col2Im": "O", "GridSample": "iuO", "Resize": "bO", "Trilu": "O"}  # by kind
# Relative to the largest result. The reference works in float32 for the 16-bit types, and has float32 inside in places.
TOLERANCES = {DType.BFLOAT16: 2**-6, DType.FLOAT16: 2**-9, DType.FLOAT: 1e-4, DType.DOUBLE: 1e-4}


def retyped(case, schema, dtype, held_as=None):
    """The case's model and inputs, with `dtype` for the main input and for those that go with it.

    Those may be `held_as` a wider type, once they are rounded.
    """
    model, main = deepcopy(case.model), main_input(schema)
    (node,) = model.graph.node
    arrays = (numpy_helper.to_array(x) if isinstance(x, TensorProto) else x for x in case.data_sets[0][0])
    inputs = {entry.name: x for entry, x in zip(model.graph.input, arrays)}
    formals = {name: schema.inputs[min(i, len(schema.inputs) - 1)] for i, name in enumerate(node.input)}
    for entry in model.graph.input:
        if formals[entry.name].types == main.types and entry.type.HasField("tensor_type"):
            entry.type.tensor_type.elem_type = held_as or dtype
            array = np.asarray(inputs[entry.name], str if dtype is DType.STRING else None)
            if dtype.kind in "iu" and array.dtype.kind == "f" and (array % 1).any():
                array = array * 4  # or most would be 0
            array = (abs(array) if dtype.kind == "u" else array).astype(helper.tensor_dtype_to_np_dtype(dtype))
            inputs[entry.name] = array.astype(helper.tensor_dtype_to_np_dtype(held_as or dtype))
    for entry in model.graph.output:
        entry.ClearField("type")
    for entry in model.opset_import:
        if entry.domain == schema.domain:
            entry.version = max(entry.version, schema.since_version)
    return model, inputs


def assert_same(actual, expected, dtype):
    if isinstance(expected, list | tuple):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs, dtype)
        return
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    if actual.dtype.kind in "biuO" and expected.dtype.kind == "f":
        numbers = np.where(actual == "", "0", actual) if actual.dtype == object else actual
        np.testing.assert_allclose(numbers.astype(float), expected, 1e-6, 1 if actual.dtype.kind in "iu" else 0)
    elif actual.dtype.kind in "biuO":
        np.testing.assert_array_equal(actual, expected)
    else:
        expected = expected.astype(actual.dtype).astype(float)
        largest = abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual.astype(float), expected, 0, TOLERANCES.get(dtype, 1e-4) * largest)


def outcome(cases, schema, type_name):
    """Whether ortlet agrees with ONNX's reference on the first few cases that suit the type."""
    dtype, agreed, refusals = DType[type_name.upper()], 0, []
    held_as = DType.FLOAT if dtype.kind == "f" and dtype.bits < 32 else None
    if dtype.kind in REFERRED_TO_DOUBLE.get(schema.name, ""):
        held_as = DType.DOUBLE
    for case in cases:
        try:
            model, inputs = retyped(case, schema, dtype, held_as)
            expected = ReferenceEvaluator(model).run(None, inputs)
        except Exception:  # its values or attributes suit only its own type
            continue
        try:
            assert_same(backend.run_model(*retyped(case, schema, dtype)), expected, dtype)
        except (AssertionError, InternalError) as error:
            return f"wrong in {case.name}: {error}"
        except OrtletError as error:
            refusals.append(error)
        else:
            if (agreed := agreed + 1) == CASES_PER_TYPE:
                break
    if agreed:
        return "right"
    return "lacking" if any(isinstance(error, Unsupported) for error in refusals) else f"not compared: {refusals[:1]}"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("share", range(SHARES))
def test_operators_take_the_types_that_the_manual_lists(cases, share):
    by_op = defaultdict(list)
    for name in sorted(cases.keys() - exceptions.ALL):
        graph = cases[name].model.graph
        is_wrapped = name == "test_if_opt"  # the reference's Optional makes a list of its value
        if len(graph.node) == 1 and "_expanded" not in name and not is_wrapped:
            by_op[graph.node[0].op_type].append(cases[name])
    schemas = sorted(defs.get_all_schemas(), key=lambda schema: schema.name)[share::SHARES]
    faults = [
        f"{schema.name} of {name} is {found}"
        for schema in schemas
        for name in (() if schema.name in UNTRIED else allowed_types(schema))
        if (found := outcome(by_op[schema.name], schema, name))
        != ("lacking" if name in LACKING.get(schema.name, "").split() else "right")
    ]
    assert not faults, "\n".join(faults)
