"""ortlet runs every version of every operator that onnxruntime has a CPU kernel for, or says here why not."""

import re
from pathlib import Path

import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as internals
from tests.distributions import ROOT

from ortlet.graph.ir import Node
from ortlet.plan.registry import NEWEST_OPSET, is_supported
from ortlet_full.onnx_io.source import OLDEST_OPSET
from ortlet_full.schemas.signatures import find_signature

KERNELS = [kernel for kernel in internals.get_all_opkernel_def() if kernel.provider == "CPUExecutionProvider"]
SCHEMAS = {schema.name: schema for schema in internals.get_all_operator_schema()}
LOWERED_BY_THE_IMPORTER = {"SparseToDenseMatMul"}


def is_internal(op):
    return "internal" in SCHEMAS[op].doc.lower()


def is_an_example(op):
    return SCHEMAS[op].doc.strip().startswith("Sample echo operator")


def belongs_with_products_for_cuda(op):
    formats = "packed_type" in SCHEMAS[op].attributes and "MatMulPacked" in SCHEMAS
    return formats and all(kernel.op_name != "MatMulPacked" for kernel in KERNELS)


def is_unknown_to_its_tools(op):
    """Its quantizer, its transformer optimizer and its additions to PyTorch's exporter."""
    return not any(op.encode() in file.read_bytes() for file in Path(onnxruntime.__file__).parent.rglob("*.py"))


LEFT_OUT = {
    "AttnLSTM": is_unknown_to_its_tools,
    "BifurcationDetector": is_unknown_to_its_tools,
    "GatherPacked": belongs_with_products_for_cuda,
    "MatMulFpQ4": is_unknown_to_its_tools,
    "MaxpoolWithMask": is_internal,
    "MemcpyFromHost": is_internal,
    "MemcpyToHost": is_internal,
    "SampleOp": is_an_example,
    "WordConvEmbedding": is_unknown_to_its_tools,
}


def runs(kernel):
    """Conversion raises an older model to the oldest opset, and inlines a function."""
    first, last = kernel.version_range
    opset = first if kernel.domain else max(first, OLDEST_OPSET)
    if opset > min(last, NEWEST_OPSET) or kernel.op_name in LOWERED_BY_THE_IMPORTER:
        return opset <= NEWEST_OPSET
    signature = find_signature(kernel.domain, kernel.op_name, opset)
    if signature is None:
        return False
    has_body = signature.schema and (signature.schema.has_function or signature.schema.has_context_dependent_function)
    return has_body or is_supported(Node(kernel.op_name, [], [], version=signature.version, domain=kernel.domain))


def test_nothing_is_missing_without_a_reason():
    missing = {kernel.op_name for kernel in KERNELS if not runs(kernel)}
    assert missing == LEFT_OUT.keys() & {kernel.op_name for kernel in KERNELS}  # builds differ in a few


@pytest.mark.parametrize("op", LEFT_OUT)
def test_the_reason_holds(op):
    assert LEFT_OUT[op](op)


def test_the_manual_names_the_same():
    section = (ROOT / "docs" / "operators.md").read_text().partition("## Left out")[2].partition("\n## ")[0]
    cells = re.findall(r"(?m)^\| (?!Operators)([^|]+) \|", section)
    assert {op for cell in cells for op in cell.split(", ")} == LEFT_OUT.keys()
