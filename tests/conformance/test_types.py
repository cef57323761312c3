"""Each operator's node tests again on the other types that ONNX allows it, for the manual's column of types."""

from collections import defaultdict
from copy import deepcopy

import numpy as np
import pytest
from onnx import TensorProto, defs, helper, numpy_helper
from tests.conformance import exceptions
from tests.conformance.element_types import LACKING, UNTRIED, allowed_types, main_input

from ortlet.base.dtype import DType
from ortlet.errors import Unsupported
from ortlet_full import backend

SHARES = 4


def retyped(case, schema, dtype):
    """The case's model and inputs, with `dtype` for the main input and for those that go with it."""
    model, main = deepcopy(case.model), main_input(schema)
    (node,) = model.graph.node
    arrays = (numpy_helper.to_array(x) if isinstance(x, TensorProto) else x for x in case.data_sets[0][0])
    inputs = {entry.name: x for entry, x in zip(model.graph.input, arrays)}
    formals = {name: schema.inputs[min(i, len(schema.inputs) - 1)] for i, name in enumerate(node.input)}
    for entry in model.graph.input:
        if formals[entry.name].types == main.types and entry.type.HasField("tensor_type"):
            entry.type.tensor_type.elem_type = dtype
            array = np.asarray(inputs[entry.name], str if dtype is DType.STRING else None)
            with np.errstate(all="ignore"):
                inputs[entry.name] = array.astype(helper.tensor_dtype_to_np_dtype(dtype))
    for entry in model.graph.output:
        entry.ClearField("type")
    for entry in model.opset_import:
        if entry.domain == schema.domain:
            entry.version = max(entry.version, schema.since_version)
    return model, inputs


def runs(cases, schema, type_name):
    """Whether some case does. Others may not, since their values or attributes suit only their own type."""
    errors = []
    for case in cases:
        try:
            backend.run_model(*retyped(case, schema, DType[type_name.upper()]))
        except Exception as error:
            errors.append(error)
        else:
            return True
    assert any(isinstance(error, Unsupported) for error in errors), (schema.name, type_name, errors[:1])
    return False


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("share", range(SHARES))
def test_operators_take_the_types_that_the_manual_lists(cases, share):
    by_op = defaultdict(list)
    for name in sorted(cases.keys() - exceptions.ALL):
        if len(cases[name].model.graph.node) == 1 and "_expanded" not in name:
            by_op[cases[name].model.graph.node[0].op_type].append(cases[name])
    schemas = sorted(defs.get_all_schemas(), key=lambda schema: schema.name)[share::SHARES]
    lacking = {
        schema.name: {name for name in allowed_types(schema) if not runs(by_op[schema.name], schema, name)}
        for schema in schemas
        if schema.name not in UNTRIED
    }
    assert lacking == {op: set(LACKING.get(op, "").split()) for op in lacking}
