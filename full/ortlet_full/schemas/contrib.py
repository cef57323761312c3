"""The operators outside the ONNX standard that exporters and onnxruntime's tools create, as its schemas describe them.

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
    fixed: Mapping[str, str] = {}  # the element types of outputs that follow no input, by their names in the form


_CONV = "auto_pad group"
_POOL = "auto_pad ceil_mode"
_PRODUCT = "alpha transA transB"
_NORM = "axis epsilon stash_type"
_GROUPED = (
    "causal k_quant_type local_window_size qk_norm_epsilon qk_output sliding_window_cache smooth_softmax v_quant_type"
)
_SEARCH = "decoder_start_token_id model_type no_repeat_ngram_size vocab_size"
_SAMPLING = f"{_SEARCH} custom filter_value min_tokens_to_keep presence_penalty temperature top_p"
_QUANTIZED_UNARY = "T float T float T -> T"
_QUANTIZED_BINARY = "T float T T float T float T -> T"

OPERATORS: dict[str, dict[str, Contrib]] = {
    "": {
        "Affine": Contrib("T -> T", "alpha beta", keeps_shape=True),
        "Crop": Contrib("T -> T"),
        "DynamicSlice": Contrib("T Tind Tind Tind -> T"),
        "ImageScaler": Contrib("T -> T", "scale", keeps_shape=True),
        "LayerNormalization": Contrib("T V V -> V U U", _NORM, keeps_shape=True),  # until ONNX adopted it, in opset 17
        "MeanVarianceNormalization": Contrib("T -> T", "across_channels normalize_variance", keeps_shape=True),
        "ParametricSoftplus": Contrib("T -> T", keeps_shape=True),
        "Scale": Contrib("T -> T", "scale", keeps_shape=True),
        "ScaledTanh": Contrib("T -> T", keeps_shape=True),
        "SimplifiedLayerNormalization": Contrib("T V -> V U", _NORM, keeps_shape=True),
        "ThresholdedRelu": Contrib("T -> T", "alpha", keeps_shape=True),
    },
    MICROSOFT: {
        "Attention": Contrib("T T T M T T M -> T T", "unidirectional"),
        "BeamSearch": Contrib("F I I I I T T M M I I I -> I T T", f"{_SEARCH} early_stopping"),
        "BiasGelu": Contrib("T T -> T", keeps_shape=True),
        "BranchwiseRMSNorm": Contrib("T M -> T", "epsilon num_branches", keeps_shape=True),
        "CDist": Contrib("T T -> T", "metric"),
        "CausalConvWithState": Contrib(
            "T T T T -> T T T",
            "activation channels_last dilation input_channel_offset input_channels ndim state_channels_last "
            "state_length state_update_capacity state_window",
            keeps_shape=True,
        ),
        "ConvTransposeWithDynamicPads": Contrib("T T int64 T -> T", "auto_pad group"),
        "CropAndResize": Contrib("T1 T1 T2 T2 -> T1", "extrapolation_value mode"),
        "DecoderMaskedMultiHeadAttention": Contrib("T T T M T T T M M M T -> T T T QK"),
        "DequantizeLinear": Contrib("T1 T2 T1 -> T2", keeps_shape=True),
        "DynamicQuantizeLSTM": Contrib("T T2 T2 T T1 T T T T T2 T T2 -> T T T", "direction input_forget", like="LSTM"),
        "DynamicQuantizeMatMul": Contrib("T1 T2 T1 T2 T1 -> T1"),
        "DynamicTimeWarping": Contrib("F -> I", fixed={"I": "int32"}),
        "EmbedLayerNormalization": Contrib("T1 T1 T T T T T T1 T1 -> T T1 T", "epsilon"),
        "EngramGate": Contrib("T T T T T T -> T T", "epsilon", keeps_shape=True),
        "ExpandDims": Contrib("T axis -> T"),  # its kernel is chosen by the name of that input
        "FastGelu": Contrib("T T -> T", keeps_shape=True),
        "FusedConv": Contrib("T T T T -> T", _CONV),
        "FusedGemm": Contrib("T T T -> T", f"{_PRODUCT} beta"),
        "FusedMatMul": Contrib("T T -> T", f"{_PRODUCT} transBatchA transBatchB"),
        "GatedAdd": Contrib("T T T T -> T", keeps_shape=True),
        "GatedDeltaNet": Contrib(
            "T T T TI TG TG TS TS TS TI TI -> T TS TS",
            "beta_activation chunk_size gate_activation gate_lower_bound qk_l2_norm scale state_update_capacity "
            "update_rule",
            fixed={"TS": "float"},
        ),
        "GatedRMSNorm": Contrib("T T T -> T", "activation epsilon", keeps_shape=True),
        "GatherBlockQuantized": Contrib("T1 Tind T2 T1 -> T2", "bits block_size gather_axis quantize_axis"),
        "GatherND": Contrib("T Tind -> T"),
        "Gelu": Contrib("T -> T", keeps_shape=True),
        "GreedySearch": Contrib("I I I T I I I -> I", _SEARCH),
        "GridSample": Contrib("T1 T1 -> T2", "align_corners mode padding_mode"),
        "GroupQueryAttention": Contrib(
            "T T T T_CACHE T_CACHE M M T T int64 T T T_KV_SCALE T_KV_SCALE T T M -> T T_CACHE T_CACHE T", _GROUPED
        ),
        "HyperConnectionPostMix": Contrib("T T M M -> T", "num_branches", keeps_shape=True),
        "HyperConnectionPreMix": Contrib("T M -> T", "num_branches reduction_scale"),
        "Inverse": Contrib("T -> T", keeps_shape=True),
        "LinearAttention": Contrib("T T T S T T -> T S", "chunk_size scale state_window update_rule"),
        "LinearAttentionGate": Contrib("T TF TF T -> T T", keeps_shape=True),
        "MRotaryEmbedding": Contrib("T M T T -> T", keeps_shape=True),
        "MatMulBnb4": Contrib("T1 T2 T1 -> T1", "training_mode transB"),
        "MatMulInteger16": Contrib("T1 T2 -> T3", fixed={"T3": "int32"}),
        "MatMulIntegerToFloat": Contrib("T1 T2 T3 T3 T1 T2 T3 -> T3"),
        "MatMulNBits": Contrib("T1 T2 T1 T3 T4 T1 -> T1", "accuracy_level bits weight_prepacked"),
        "MoE": Contrib(
            "T T T T T T T T -> T",
            "activation_alpha activation_beta activation_type k normalize_routing_weights swiglu_fusion "
            "swiglu_limit_after_activation use_sparse_mixer",
            keeps_shape=True,
        ),
        "MoEGroupRouter": Contrib("T TF T -> T TF TF", "group_topk n_group router_sentinel topk_group"),
        "MultiHeadAttention": Contrib("T T T T M T T T M M -> T T T QK", "unidirectional"),
        "MurmurHash3": Contrib("T1 -> T2", "positive seed", keeps_shape=True),
        "NGramHashMapping": Contrib("M M M M M M int32 -> M M", "reset_on_eos"),
        "NGramRepeatBlock": Contrib("Tid T -> T"),
        "NhwcMaxPool": Contrib("T -> T", _POOL),
        "Pad": Contrib("T int64 T -> T", "mode"),
        "QAttention": Contrib("T1 T2 T3 T3 T3 T4 T1 T2 T3 -> T3 T3", "unidirectional"),
        "QEmbedLayerNormalization": Contrib("T1 T1 T2 T2 T2 T2 T2 T1 T T T T T T2 T2 T2 T2 T2 -> T T1", "epsilon"),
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
        "QMoE": Contrib(
            "T T T1 T2 T T1 T2 T T1 T2 T T1 T1 T1 T T4 T4 T4 T4 T2 T2 -> T",
            "accuracy_level activation_alpha activation_beta activation_type expert_weight_bits k "
            "normalize_routing_weights quant_type swiglu_fusion swiglu_limit_after_activation use_sparse_mixer "
            "weights_prepacked",
            keeps_shape=True,
        ),
        "QuantizeLinear": Contrib("T1 T1 T2 -> T2", keeps_shape=True),
        "QuickGelu": Contrib("T -> T", "alpha", keeps_shape=True),
        "Range": Contrib("T T T -> T"),
        "RotaryEmbedding": Contrib("T M T T -> T", keeps_shape=True),
        "Sampling": Contrib("I I I T I I I I I -> I T", _SAMPLING),
        "ScaledSiLU": Contrib("T M -> T", "alpha", keeps_shape=True),
        "SkipLayerNormalization": Contrib("T T T T T -> T U U T", "epsilon", keeps_shape=True),
        "SkipSimplifiedLayerNormalization": Contrib("T T T T -> T U U T", "epsilon", keeps_shape=True),
        "SparseAttention": Contrib("T T T T T M M M M T T -> T T T"),
        "Tokenizer": Contrib("T -> T"),
        "TransposeMatMul": Contrib("T T -> T", "alpha transA transB"),
        "Trilu": Contrib("T int64 -> T", "upper", keeps_shape=True),
        "UnfoldTensor": Contrib("T -> T", "dim step"),
        "Unique": Contrib("T -> T int64 int64", fixed={"int64": "int64"}),
        "VarlenCausalConvWithState": Contrib(
            "T T M T T M T T -> T T T",
            "activation delta_offset dilation group_size state_update_capacity",
            keeps_shape=True,
        ),
        "VarlenNGramHashMapping": Contrib("M M M S M M M int32 S S -> M M S M", "reset_on_eos state_update_capacity"),
        "WhisperBeamSearch": Contrib("F I I I I T T M M I I I I I T -> I T T V T", f"{_SEARCH} early_stopping"),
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
