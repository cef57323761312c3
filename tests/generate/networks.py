"""A one-layer transformer with random weights, in each of the forms that decoders are exported in."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT32, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL
VOCABULARY, HEADS, SIZE, POSITIONS = 24, 2, 8, 320
WIDTH = HEADS * SIZE


def info(name, dtype, *shape):
    return helper.make_tensor_value_info(name, dtype, shape)


def cache(name, length="past", size=SIZE):
    return info(name, FLOAT, "batch", HEADS, length, size)


def weight(name, *shape):
    scale = 1 if name in ("words", "places") else 0.35
    return np.random.default_rng(list(name.encode())).normal(0, scale, shape).astype(np.float32)


class Network:
    """Collects the nodes of one graph. Those of one model need different tags."""

    def __init__(self, tag=""):
        self.tag, self.nodes, self.stored = tag, [], []

    def __call__(self, op, *inputs, outputs=None, **attributes):
        domain, _, op = op.rpartition(".")
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        outputs = outputs or [f"{self.tag}v{len(self.nodes)}"]
        self.nodes.append(helper.make_node(op, names, outputs, domain=domain, **attributes))
        return outputs[0]

    def constant(self, value):
        self.stored.append(numpy_helper.from_array(np.asarray(value), f"{self.tag}c{len(self.stored)}"))
        return self.stored[-1].name

    def name(self, x, name):
        return self("Identity", x, outputs=[name])

    def linear(self, x, name):
        return self("MatMul", x, weight(name, WIDTH, WIDTH))

    def heads(self, x, name):
        return self("Transpose", self("Reshape", self.linear(x, name), [0, 0, HEADS, SIZE]), perm=[0, 2, 1, 3])

    def length(self, x, axis):
        return self("Gather", self("Shape", x), axis)

    def embed(self, ids, positions=None, past=None):
        if positions is None:
            start = self.length(past, 2) if past else self.constant(0)
            positions = self("Range", start, self("Add", start, self.length(ids, 1)), 1)
        words = self("Gather", weight("words", VOCABULARY, WIDTH), ids)
        return self("Add", words, self("Gather", weight("places", POSITIONS, WIDTH), positions))

    def attend(self, x, keys, values, mask=None, causal=False):
        scores = self("MatMul", self.heads(x, "q"), self("Transpose", keys, perm=[0, 1, 3, 2]))
        scores = self("Mul", scores, np.float32(SIZE**-0.5))
        if mask:
            seen = self("Unsqueeze", self("Cast", mask, to=BOOL), [1, 2])
            scores = self("Where", seen, scores, np.float32(-1e4))
        if causal:
            every = self("Range", 0, self.length(keys, 2), 1)
            new = self("Range", self("Sub", self.length(keys, 2), self.length(x, 1)), self.length(keys, 2), 1)
            scores = self("Where", self("Greater", every, self("Unsqueeze", new, [1])), np.float32(-1e4), scores)
        mixed = self("Transpose", self("MatMul", self("Softmax", scores), values), perm=[0, 2, 1, 3])
        return self("Add", x, self("Reshape", mixed, [0, 0, WIDTH]))

    def attend_to_self(self, x, past=(), mask=None, causal=True):
        """Returns the present keys and values too."""
        present = [self.heads(x, name) for name in "kv"]
        present = [self("Concat", old, new, axis=2) for old, new in zip(past, present)] or present
        return self.attend(x, *present, mask, causal), present

    def cross(self, states):
        return [self.heads(states, name) for name in ("cross k", "cross v")]

    def logits(self, x, name="logits"):
        """The sine keeps it from settling on one token. Token 0 is left for padding."""
        scores = self("MatMul", self("Sin", x), 2 * weight("head", WIDTH, VOCABULARY))
        return self("Sub", scores, np.float32(20 * (np.arange(VOCABULARY) == 0)), outputs=[name])

    def graph(self, inputs, outputs):
        return helper.make_graph(self.nodes, f"{self.tag}graph", inputs, outputs, self.stored)

    def model(self, inputs, outputs):
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.graph(inputs, outputs), opset_imports=opsets, ir_version=9).SerializeToString()


IDS, MASK = info("input_ids", INT64, "batch", "new"), info("attention_mask", INT64, "batch", "total")
LOGITS = info("logits", FLOAT, "batch", "new", VOCABULARY)
STATES = info("encoder_hidden_states", FLOAT, "batch", "source", WIDTH)
SOURCE_MASK = info("encoder_attention_mask", INT64, "batch", "source")


def pair(prefix):
    return [f"{prefix}.key", f"{prefix}.value"]


def plain(has_cache=True):
    """As Optimum exports a decoder today."""
    n, past = Network(), pair("past_key_values.0") * has_cache
    x, present = n.attend_to_self(n.embed("input_ids", "position_ids"), past, "attention_mask")
    n.logits(x)
    outputs = [cache(n.name(y, name), "total") for y, name in zip(present, pair("present.0") * has_cache)]
    inputs = [IDS, MASK, info("position_ids", INT64, "batch", "new"), *map(cache, past)]
    return n.model(inputs, [LOGITS, *outputs])


def grouped(size=SIZE):
    """As onnxruntime-genai builds it, with the same numbers as `plain`."""
    n, past, present = Network(), pair("past_key_values.0"), pair("present.0")
    x = n.embed("input_ids", past=past[0])
    last = n("Cast", n("Sub", n("ReduceSum", "attention_mask", [1], keepdims=0), 1), to=INT32)
    total = n("Cast", n.length("attention_mask", 1), to=INT32)
    operands = [*(n.linear(x, name) for name in "qkv"), *past, last, total]
    n("com.microsoft.GroupQueryAttention", *operands, outputs=["y", *present], num_heads=HEADS, kv_num_heads=HEADS)
    n.logits(n("Add", x, "y"))
    outputs = [cache(name, "total", size) for name in present]
    return n.model([IDS, MASK, *(cache(name, size=size) for name in past)], [LOGITS, *outputs])


def recurrent():
    """Its cache is a sum, which cannot be cut back."""
    n = Network()
    words = n("Gather", weight("words", VOCABULARY, WIDTH), "input_ids")
    n.logits(n("Add", "past_conv.0", n("CumSum", words, 1)))
    n("Add", "past_conv.0", n("ReduceSum", words, [1]), outputs=["present_conv.0"])
    past, present = (info(f"{when}_conv.0", FLOAT, "batch", 1, WIDTH) for when in ("past", "present"))
    return n.model([IDS, past], [LOGITS, present])


def encoder(makes_cache=False):
    n = Network()
    states = n.name(n.embed("input_ids"), "last_hidden_state")
    names = ["present_key_cross_0", "present_value_cross_0"] * makes_cache
    outputs = [cache(n.name(y, name), "source") for y, name in zip(n.cross(states) if names else (), names)]
    return n.model([IDS, MASK], [info(states, FLOAT, "batch", "new", WIDTH), *outputs])


OWN, CROSS = pair("past_key_values.0.decoder"), pair("past_key_values.0.encoder")
PRESENT = pair("present.0.decoder") + pair("present.0.encoder")


def _branch(n, with_past):
    """As in Optimum's exports, the one with a past is right only for a single token."""
    x = n.embed("input_ids", past=OWN[0] if with_past else None)
    x, present = n.attend_to_self(x, OWN * with_past, causal=not with_past)
    cross = CROSS if with_past else n.cross("encoder_hidden_states")
    n.logits(n.attend(x, *cross, "encoder_attention_mask"), f"{n.tag}logits")
    present += [np.zeros((0, HEADS, 1, SIZE), np.float32)] * 2 if with_past else cross
    outputs = [info(n.name(y, n.tag + name), FLOAT, None, HEADS, None, SIZE) for y, name in zip(present, PRESENT)]
    return [info(f"{n.tag}logits", FLOAT, "batch", "new", VOCABULARY), *outputs]


def separate(with_past):
    n = Network()
    inputs = [IDS, SOURCE_MASK, *([*map(cache, OWN), *(cache(x, "source") for x in CROSS)] if with_past else [STATES])]
    return n.model(inputs, _branch(n, with_past)[: 3 if with_past else 5])


def merged():
    n, branches = Network(), {}
    for name, with_past in ("then_branch", True), ("else_branch", False):
        inner = Network(name)
        branches[name] = inner.graph([], _branch(inner, with_past))
    n("If", "use_cache_branch", outputs=["logits", *PRESENT], **branches)
    inputs = [IDS, SOURCE_MASK, STATES, *map(cache, OWN), *(cache(name, "source") for name in CROSS)]
    outputs = [info(name, FLOAT, None, HEADS, None, SIZE) for name in PRESENT]
    return n.model([*inputs, info("use_cache_branch", BOOL, 1)], [LOGITS, *outputs])


def after_caching_encoder():
    """As onnxruntime-genai has Whisper's decoder."""
    n = Network()
    own, cross = ([f"past_{part}_{kind}_0" for part in ("key", "value")] for kind in ("self", "cross"))
    x, present = n.attend_to_self(n.embed("input_ids", past=own[0]), own)
    n.logits(n.attend(x, *cross, "encoder_attention_mask"))
    outputs = [cache(n.name(y, name.replace("past", "present")), "total") for y, name in zip(present, own)]
    inputs = [info("input_ids", INT32, "batch", "new"), SOURCE_MASK, *map(cache, own)]
    return n.model([*inputs, *(cache(name, "source") for name in cross)], [LOGITS, *outputs])
