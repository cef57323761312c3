"""The operators outside the ONNX standard that onnxruntime's tools create, as its schemas describe them.

A form lists the formal inputs and outputs. A capital name is a type variable, any other is a fixed type, and a star
marks a parameter that repeats. All of these operators are at version 1.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ortlet.graph.ir import BLOCKED, MICROSOFT


class Contrib(NamedTuple):
    form: str
    defaulted: str = ""  # the attributes that the schema has defaults for; the operator's function has their values
    keeps_shape: bool = False  # the first output has the first input's shape
    like: str = ""  # a standard operator that gets those attributes from it, and whose schema has the values instead
    undeclared: Mapping[str, Any] = {}  # defaults that no function has


_CONV = "auto_pad group"
_POOL = "auto_pad ceil_mode"
_PRODUCT = "alpha transA transB"
_NORM = "axis epsilon stash_type"
_GROUPED = (
    "causal k_quant_type local_window_size qk_norm_epsilon qk_output sliding_window_cache smooth_softmax v_quant_type"
)
_QUANTIZED_UNARY = "T float T float T -> T"
_QUANTIZED_BINARY = "T float T T float T float T -> T"

OPERATORS: dict[str, dict[str, Contrib]] = {
    "": {
        "LayerNormalization": Contrib("T V V -> V U U", _NORM, keeps_shape=True),  # until ONNX adopted it, in opset 17
        "SimplifiedLayerNormalization": Contrib("T V -> V U", _NORM, keeps_shape=True),
    },
    MICROSOFT: {
        "Attention": Contrib("T T T M T T M -> T T", "unidirectional"),
        "BiasGelu": Contrib("T T -> T", keeps_shape=True),
        "CDist": Contrib("T T -> T", "metric"),
        "DequantizeLinear": Contrib("T1 T2 T1 -> T2", keeps_shape=True),
        "DynamicQuantizeLSTM": Contrib("T T2 T2 T T1 T T T T T2 T T2 -> T T T", "direction input_forget", like="LSTM"),
        "DynamicQuantizeMatMul": Contrib("T1 T2 T1 T2 T1 -> T1"),
        "EmbedLayerNormalization": Contrib("T1 T1 T T T T T T1 T1 -> T T1 T", "epsilon"),
        "FastGelu": Contrib("T T -> T", keeps_shape=True),
        "FusedConv": Contrib("T T T T -> T", _CONV),
        "FusedGemm": Contrib("T T T -> T", f"{_PRODUCT} beta"),
        "FusedMatMul": Contrib("T T -> T", f"{_PRODUCT} transBatchA transBatchB"),
        "GatherBlockQuantized": Contrib("T1 Tind T2 T1 -> T2", "bits block_size gather_axis quantize_axis"),
        "Gelu": Contrib("T -> T", keeps_shape=True),
        "GroupQueryAttention": Contrib(
            "T T T T_CACHE T_CACHE M M T T int64 T T T_KV_SCALE T_KV_SCALE T T M -> T T_CACHE T_CACHE T", _GROUPED
        ),
        "MatMulIntegerToFloat": Contrib("T1 T2 T3 T3 T1 T2 T3 -> T3"),
        "MatMulNBits": Contrib("T1 T2 T1 T3 T4 T1 -> T1", "accuracy_level bits weight_prepacked"),
        "MultiHeadAttention": Contrib("T T T T M T T T M M -> T T T QK", "unidirectional"),
        "MurmurHash3": Contrib("T1 -> T2", "positive seed", keeps_shape=True),
        "NhwcMaxPool": Contrib("T -> T", _POOL),
        "QAttention": Contrib("T1 T2 T3 T3 T3 T4 T1 T2 T3 -> T3 T3", "unidirectional"),
        "QGemm": Contrib("TA T TA TB T TB TC T TYZ -> TY", _PRODUCT),
        "QLinearAdd": Contrib(_QUANTIZED_BINARY),
        "QLinearAveragePool": Contrib(_QUANTIZED_UNARY, f"{_POOL} count_include_pad channels_last"),
        "QLinearConcat": Contrib("TF T8 TV* -> T8"),
        "QLinearConv": Contrib("T1 float T1 T2 float T2 float T3 T4 -> T3", f"{_CONV} channels_last"),
        "QLinearGlobalAveragePool": Contrib(_QUANTIZED_UNARY, "channels_last"),
        "QLinearLeakyRelu": Contrib(_QUANTIZED_UNARY, "alpha", keeps_shape=True),
        "QLinearMul": Contrib(_QUANTIZED_BINARY),
        "QLinearSigmoid": Contrib(_QUANTIZED_UNARY, keeps_shape=True),
        "QLinearSoftmax": Contrib(_QUANTIZED_UNARY, "axis", keeps_shape=True),
        "QLinearWhere": Contrib("B T TF T T TF T TF T -> T"),
        "QuantizeLinear": Contrib("T1 T1 T2 -> T2", keeps_shape=True),
        "QuickGelu": Contrib("T -> T", "alpha", keeps_shape=True),
        "RotaryEmbedding": Contrib("T M T T -> T", keeps_shape=True),
        "SkipLayerNormalization": Contrib("T T T T T -> T U U T", "epsilon", keeps_shape=True),
        "SkipSimplifiedLayerNormalization": Contrib("T T T T -> T U U T", "epsilon", keeps_shape=True),
        "Tokenizer": Contrib("T -> T"),
    },
    BLOCKED: {
        "AveragePool": Contrib("T -> T", f"{_POOL} count_include_pad", like="AveragePool"),
        "Conv": Contrib("T T T T -> T", _CONV, like="Conv"),
        "GlobalAveragePool": Contrib("T -> T"),
        "GlobalMaxPool": Contrib("T -> T"),
        "MaxPool": Contrib("T -> T", f"{_POOL} storage_order", like="MaxPool"),
        "ReorderInput": Contrib("T -> T", "channels_last"),
        "ReorderOutput": Contrib("T -> T", "channels_last", undeclared={"channels": 0}),
        "Upsample": Contrib(
            "T -> T", "mode", like="Resize", undeclared={"coordinate_transformation_mode": "asymmetric"}
        ),
    },
}
