"""The operators outside the ONNX standard that onnxruntime's tools create, as its schemas describe them.

A form lists the formal inputs and outputs. A capital name is a type variable, any other is a fixed type, and a star
marks a parameter that repeats. All of these operators are at version 1.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ortlet.graph.ir import BLOCKED, MICROSOFT


class Contrib(NamedTuple):
    form: str
    defaults: dict[str, Any] | None = None
    keeps_shape: bool = False  # the first output has the first input's shape


_CONV = {"auto_pad": "NOTSET", "group": 1}
_POOL = {"auto_pad": "NOTSET", "ceil_mode": 0}
_AVERAGE_POOL = _POOL | {"count_include_pad": 0}
_LAYOUT = {"channels_last": 0}
_PRODUCT = {"alpha": 1.0, "transA": 0, "transB": 0}
_NORM = {"axis": -1, "epsilon": 1e-5, "stash_type": 1}
_FUSED_NORM = {"epsilon": 1e-12}
_GROUPED = {
    "causal": 1,
    "k_quant_type": "NONE",
    "local_window_size": -1,
    "qk_norm_epsilon": 1e-6,
    "qk_output": 0,
    "sliding_window_cache": 0,
    "smooth_softmax": -1,
    "v_quant_type": "NONE",
}
_QUANTIZED_UNARY = "T float T float T -> T"
_QUANTIZED_BINARY = "T float T T float T float T -> T"

OPERATORS: dict[str, dict[str, Contrib]] = {
    "": {
        "LayerNormalization": Contrib("T V V -> V U U", _NORM, keeps_shape=True),  # until ONNX adopted it, in opset 17
        "SimplifiedLayerNormalization": Contrib("T V -> V U", _NORM, keeps_shape=True),
    },
    MICROSOFT: {
        "Attention": Contrib("T T T M T T M -> T T", {"unidirectional": 0}),
        "BiasGelu": Contrib("T T -> T", keeps_shape=True),
        "DequantizeLinear": Contrib("T1 T2 T1 -> T2", keeps_shape=True),
        "DynamicQuantizeLSTM": Contrib(
            "T T2 T2 T T1 T T T T T2 T T2 -> T T T", {"direction": "forward", "input_forget": 0}
        ),
        "DynamicQuantizeMatMul": Contrib("T1 T2 T1 T2 T1 -> T1"),
        "EmbedLayerNormalization": Contrib("T1 T1 T T T T T T1 T1 -> T T1 T", _FUSED_NORM),
        "FastGelu": Contrib("T T -> T", keeps_shape=True),
        "FusedConv": Contrib("T T T T -> T", _CONV),
        "FusedGemm": Contrib("T T T -> T", _PRODUCT | {"beta": 1.0}),
        "FusedMatMul": Contrib("T T -> T", _PRODUCT | {"transBatchA": 0, "transBatchB": 0}),
        "GatherBlockQuantized": Contrib(
            "T1 Tind T2 T1 -> T2", {"bits": 4, "block_size": 128, "gather_axis": 0, "quantize_axis": 1}
        ),
        "Gelu": Contrib("T -> T", keeps_shape=True),
        "GroupQueryAttention": Contrib(
            "T T T T_CACHE T_CACHE M M T T int64 T T T_KV_SCALE T_KV_SCALE T T M -> T T_CACHE T_CACHE T", _GROUPED
        ),
        "MatMulIntegerToFloat": Contrib("T1 T2 T3 T3 T1 T2 T3 -> T3"),
        "MatMulNBits": Contrib("T1 T2 T1 T3 T4 T1 -> T1", {"accuracy_level": 0, "bits": 4, "weight_prepacked": 0}),
        "MultiHeadAttention": Contrib("T T T T M T T T M M -> T T T QK", {"unidirectional": 0}),
        "NhwcMaxPool": Contrib("T -> T", _POOL),
        "QAttention": Contrib("T1 T2 T3 T3 T3 T4 T1 T2 T3 -> T3 T3", {"unidirectional": 0}),
        "QGemm": Contrib("TA T TA TB T TB TC T TYZ -> TY", _PRODUCT),
        "QLinearAdd": Contrib(_QUANTIZED_BINARY),
        "QLinearAveragePool": Contrib(_QUANTIZED_UNARY, _AVERAGE_POOL | _LAYOUT),
        "QLinearConcat": Contrib("TF T8 TV* -> T8"),
        "QLinearConv": Contrib("T1 float T1 T2 float T2 float T3 T4 -> T3", _CONV | _LAYOUT),
        "QLinearGlobalAveragePool": Contrib(_QUANTIZED_UNARY, _LAYOUT),
        "QLinearLeakyRelu": Contrib(_QUANTIZED_UNARY, {"alpha": 0.01}, keeps_shape=True),
        "QLinearMul": Contrib(_QUANTIZED_BINARY),
        "QLinearSigmoid": Contrib(_QUANTIZED_UNARY, keeps_shape=True),
        "QLinearSoftmax": Contrib(_QUANTIZED_UNARY, {"axis": -1}, keeps_shape=True),
        "QLinearWhere": Contrib("B T TF T T TF T TF T -> T"),
        "QuantizeLinear": Contrib("T1 T1 T2 -> T2", keeps_shape=True),
        "QuickGelu": Contrib("T -> T", {"alpha": 1.702}, keeps_shape=True),
        "RotaryEmbedding": Contrib("T M T T -> T", keeps_shape=True),
        "SkipLayerNormalization": Contrib("T T T T T -> T U U T", _FUSED_NORM, keeps_shape=True),
        "SkipSimplifiedLayerNormalization": Contrib("T T T T -> T U U T", _FUSED_NORM, keeps_shape=True),
        "Tokenizer": Contrib("T -> T"),
    },
    BLOCKED: {
        "AveragePool": Contrib("T -> T", _AVERAGE_POOL),
        "Conv": Contrib("T T T T -> T", _CONV),
        "GlobalAveragePool": Contrib("T -> T"),
        "GlobalMaxPool": Contrib("T -> T"),
        "MaxPool": Contrib("T -> T", _POOL | {"storage_order": 0}),
        "ReorderInput": Contrib("T -> T", _LAYOUT),
        "ReorderOutput": Contrib("T -> T", _LAYOUT | {"channels": 0}),
        "Upsample": Contrib("T -> T", {"coordinate_transformation_mode": "asymmetric", "mode": "nearest"}),
    },
}
