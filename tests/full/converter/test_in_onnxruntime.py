"""Whenever onnxruntime can run the source, it must run our file."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as internals
from tests import corpus
from tests.full.models import converted, floats, model, onnxruntime_session, ops

from ortlet.graph.ir import Node
from ortlet.plan import registry
from ortlet_full import convert_to_bytes
from ortlet_full.schemas import contrib
from ortlet_full.schemas.onnxruntime_kernels import NEWEST_OPSET, is_inlined_by_onnxruntime, takes_float16
from ortlet_full.schemas.signatures import find_signature

pytestmark = pytest.mark.usefixtures("every_kernel")


@pytest.mark.parametrize("case", corpus.CASES.values(), ids=str)
@pytest.mark.parametrize(("style", "replay"), [("fixed", False), ("runtime", False), ("runtime", True)])
def test_the_corpus(case, style, replay):
    session = onnxruntime_session(convert_to_bytes(case.onnx_path, style), optimize=True, replay=replay)
    case.check(session.run(case.output_names, case.inputs))


def test_it_replays_our_records(tmp_path):
    case = corpus.CASES["conv_bn_act"]
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.enable_saved_runtime_optimizations", "1")
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(convert_to_bytes(case.onnx_path, "runtime"), options)
    case.check(session.run(case.output_names, case.inputs))
    assert (tmp_path / session.end_profiling()).read_text().count('"FusedConv"') == 2


@pytest.mark.parametrize(
    ("dtype", "node"),
    [
        ("float", "HardSwish(x)"),
        ("float", "Mish(x)"),
        ("float", "CastLike(x, w)"),
        ("double", "LeakyRelu(x)"),
        ("int32", "PRelu(x, x)"),
    ],
)
def test_functions_that_it_lacks_are_expanded(dtype, node):
    graph = converted(model(f"({dtype}[1,4,3] x) => (y) {{ y = {node} }}", w=floats(4)))
    assert not any(node.startswith(op) and op != "Cast" for op in ops(graph).split())


def test_float16_is_computed_between_casts():
    text = "(float16[2,3] x, float16[3,3] w) => (y, b) { a = MatMul(x, w) b = Tanh(a) c = Mul(b, b) y = Transpose(c) }"
    graph = converted(model(text), tolerance=2e-3)
    assert ops(graph) == "Cast Cast Cast Cast MatMul Mul Tanh Transpose"


@pytest.mark.parametrize("step", ["Identity(a)", "Cast<to=10>(a)"])
def test_float16_is_not_rounded_for_a_node_that_changes_nothing(step):
    proto = model(f"(float16[1] x) => (y) {{ a = Mul(x, x) b = {step} y = Div(b, x) }}")
    assert onnxruntime_session(convert_to_bytes(proto)).run(None, {"x": np.float16([300])})[0] == 300


@pytest.mark.parametrize("level", ["disable", "all"])
@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("d = DequantizeLinear(w, scale, point) y = Add(x, d)", "Add DequantizeLinear"),
        (
            "q = QuantizeLinear(x, scale, point) y = DequantizeLinear(q, scale, point)",
            "Cast DequantizeLinear QuantizeLinear",
        ),
    ],
)
def test_4_bit_constants_are_widened(body, left, level):
    constants = {"w": np.array([-8, 7, 1], ml_dtypes.int4), "point": np.array(-1, ml_dtypes.int4)}
    proto = model(f"(float[3] x) => (y) {{ {body} }}", opset=21, scale=np.float32(0.5), **constants)
    assert ops(converted(proto, level=level)) == left


def kernels_by_schema():
    kernels = [kernel for kernel in internals.get_all_opkernel_def() if kernel.provider == "CPUExecutionProvider"]
    for schema in onnx.defs.get_all_schemas_with_history():
        version = schema.since_version
        if not schema.domain and version <= NEWEST_OPSET:
            ranges = [(k, *k.version_range) for k in kernels if (k.domain, k.op_name) == ("", schema.name)]
            yield schema, [k for k, first, last in ranges if first == version or first < version <= last < 1000]


def test_our_tables_agree_with_its_kernels():
    for schema, kernels in kernels_by_schema():
        node = Node(schema.name, [], [], version=schema.since_version)
        if not kernels and (schema.has_function or schema.has_context_dependent_function):
            assert is_inlined_by_onnxruntime(node, schema.since_version), node.op
        if kernels and takes_float16(node):
            variables = [c.type_param_str for c in schema.type_constraints if "tensor(float16)" in c.allowed_type_strs]
            for variable in variables:
                assert any("tensor(float16)" in k.type_constraints.get(variable, ["tensor(float16)"]) for k in kernels)


def test_non_standard_operators_agree_with_its_schemas():
    schemas = {(s.domain, s.name): s for s in internals.get_all_operator_schema() if s.since_version == 1}
    for domain, operators in contrib.OPERATORS.items():
        for op in operators:
            ours, theirs = find_signature(domain, op, 1), schemas[domain, op]
            constraints = [p.typeStr.removeprefix("tensor(").rstrip(")") for p in (*theirs.inputs, *theirs.outputs)]
            if op == "ExpandDims":
                constraints[1] = "axis"
            assert [p.constraint for p in (*ours.inputs, *ours.outputs)] == constraints, op
            defaults = {name: onnx.AttributeProto.FromString(a._default_value) for name, a in theirs.attributes.items()}
            expected = {name: a.s.decode() or a.i or a.f for name, a in defaults.items() if a.type}
            assert ours.defaults == pytest.approx(expected), op


def test_every_non_standard_operator_that_runs_can_be_converted():
    runs = {name for name in registry.OPERATORS if name.startswith("com.")}
    assert runs <= {f"{domain}.{op}" for domain, operators in contrib.OPERATORS.items() for op in operators}
