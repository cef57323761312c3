"""A Llama checkpoint as float32 ONNX with GroupQueryAttention, for when no export of it can be fetched."""

import json

import ml_dtypes  # noqa: F401  (teaches NumPy the checkpoint's bfloat16)
import numpy as np
from safetensors.numpy import load_file
from tests.generate.networks import FLOAT, IDS, INT32, MASK, Network, info, pair


def export(folder):
    config, stored = json.loads((folder / "config.json").read_text()), load_file(folder / "model.safetensors")
    heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
    size, n, inputs, outputs = config["hidden_size"] // heads, Network(), [IDS, MASK], []

    def weight(name):
        return stored[f"model.{name}.weight"].astype(np.float32)

    def linear(x, name):
        return n("MatMul", x, weight(name).T)

    def normalize(x, name):
        return n("SimplifiedLayerNormalization", x, weight(name), epsilon=config["rms_norm_eps"])

    speeds = float(config["rope_theta"]) ** (np.arange(size // 2) * -2 / size)
    angles = np.arange(config["max_position_embeddings"])[:, None] * speeds
    rotation = [n.constant(np.float32(table)) for table in (np.cos(angles), np.sin(angles))]
    total = n("Cast", n.length("attention_mask", 1), to=INT32)
    last = n("Cast", n("Sub", n("ReduceSum", "attention_mask", [1], keepdims=0), 1), to=INT32)
    x = n("Gather", weight("embed_tokens"), "input_ids")
    for i in range(config["num_hidden_layers"]):
        layer, past, present = f"layers.{i}", pair(f"past_key_values.{i}"), pair(f"present.{i}")
        inputs += [info(name, FLOAT, "batch", groups, "past", size) for name in past]
        outputs += [info(name, FLOAT, "batch", groups, "total", size) for name in present]
        y = normalize(x, f"{layer}.input_layernorm")
        operands = [*(linear(y, f"{layer}.self_attn.{part}_proj") for part in "qkv"), *past, last, total, *rotation]
        settings = {"num_heads": heads, "kv_num_heads": groups, "do_rotary": 1}
        y = n("com.microsoft.GroupQueryAttention", *operands, outputs=[layer, *present], **settings)
        x = n("Add", x, linear(y, f"{layer}.self_attn.o_proj"))
        y = normalize(x, f"{layer}.post_attention_layernorm")
        gate, up = (linear(y, f"{layer}.mlp.{part}_proj") for part in ("gate", "up"))
        x = n("Add", x, linear(n("Mul", n("Mul", gate, n("Sigmoid", gate)), up), f"{layer}.mlp.down_proj"))
    logits = n.name(linear(normalize(x, "norm"), "embed_tokens"), "logits")
    return n.model(inputs, [info(logits, FLOAT, "batch", "new", config["vocab_size"]), *outputs])
