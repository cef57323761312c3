"""Puts the tables of DequantizePacked's formats in the files that need them, so that the runtime carries none."""

from __future__ import annotations

from functools import cache

from ortlet._core import Tensor
from ortlet.base.bit_packing import unpack
from ortlet.base.dtype import DType
from ortlet.graph.ir import Graph

_CODEBOOK_OF = {
    "gguf:iq1_s": "iq1s_grid",
    "gguf:iq1_m": "iq1s_grid",
    "gguf:iq2_xxs": "iq2xxs_grid",
    "gguf:iq2_xs": "iq2xs_grid",
    "gguf:iq2_s": "iq2s_grid",
    "gguf:iq3_xxs": "iq3xxs_grid",
    "gguf:iq3_s": "iq3s_grid",
}


def attach_codebooks(graph: Graph) -> None:
    """It comes after all inference, since ONNX's rules do not know the attribute."""
    for node in (node for part in graph.walk() for node in part.nodes):
        if node.is_op("DequantizePacked") and (name := _CODEBOOK_OF.get(node.attributes.get("format", ""))):
            node.attributes["codebook"] = _codebook(name)


@cache
def _codebook(name: str) -> Tensor:
    from onnx.reference.ops._gguf_codebooks import CODEBOOKS  # slow to import, and the only place where onnx has them

    width, levels, bits, text = CODEBOOKS[name]
    count = len(text) * 4 // bits
    codes = unpack(bytes.fromhex(text), bits, count)
    return Tensor.from_values(DType.INT8, (count // width, width), [levels[code] for code in codes])
