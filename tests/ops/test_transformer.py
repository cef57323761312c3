import numpy as np
import pytest
from tests.ops.harness import Constant, Loaded, assert_same, check, floats, make_model, on_reference, run

from ortlet.errors import InvalidArgument, Unsupported

MICROSOFT = {"domain": "com.microsoft"}
ONNX = {"opset": 24, "oracle": on_reference}


def heads(queries=5, keys=7, size=8, value_size=8, batch=2, count=4, groups=4):
    q, k = floats(batch, count, queries, size), floats(batch, groups, keys, size, seed=1)
    return [q, k, floats(batch, groups, keys, value_size, seed=2)]


def joined(queries=5, keys=7):
    return [floats(2, queries, 24), floats(2, keys, 24, seed=1), floats(2, keys, 12, seed=2)]


def flags(*shape):
    """The first key is never hidden."""
    return np.concatenate([np.ones((*shape[:-1], 1), bool), floats(*shape)[..., 1:] > 0], axis=-1)


@pytest.mark.parametrize("is_causal", [0, 1])
@pytest.mark.parametrize("keys", [1, 3, 8, 15, 16, 17, 33, 64, 65, 130])
def test_lengths_around_the_vectors_and_tiles(keys, is_causal):
    for queries, size, value_size in ((1, 1, 1), (7, 15, 15), (24, 32, 32), (25, 3, 17), (53, 8, 70)):
        inputs = heads(queries, keys, size, value_size, batch=1, count=2, groups=2)
        check("Attention", inputs, is_causal=is_causal, **ONNX)
        check("Attention", [*inputs, floats(queries, keys)], is_causal=is_causal, **ONNX)


@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize("mask", [(7,), (5, 7), (4, 5, 7), (2, 1, 1, 7), (2, 4, 5, 7), (5, 4)])
def test_masks_and_groups(mask, groups):
    check("Attention", [*heads(groups=groups), floats(*mask)], **ONNX)
    check("Attention", [*heads(groups=groups), floats(*mask) > 0.5], scale=0.2, **ONNX)  # some queries see nothing


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_types(dtype):
    tolerance = 1e-2 if dtype is np.float16 else 1e-12
    inputs = [x.astype(dtype) for x in heads(groups=2)]
    check("Attention", inputs, is_causal=1, rtol=tolerance, atol=tolerance, **ONNX)
    check("Attention", [*inputs, flags(5, 7)], rtol=tolerance, atol=tolerance, **ONNX)


@pytest.mark.parametrize("mode", range(4))
def test_scores_at_each_stage(mode):
    inputs = [*heads(groups=2), floats(5, 10), floats(2, 2, 3, 8), floats(2, 2, 3, 8, seed=1)]
    options = ONNX if mode else {"opset": 24}  # the reference caps even the raw scores, against the specification
    check("Attention", inputs, outputs=4, softcap=2.0, is_causal=1, qk_matmul_output_mode=mode, **options)


@pytest.mark.parametrize(
    "window",
    [{"is_causal": 1}, {"left_window_size": 2}, {"right_window_size": 1}, {"left_window_size": 0, "is_causal": 1}],
)
def test_windows_follow_the_cache(window):
    options = ONNX | {"opset": 25} | window
    check("Attention", [*heads(), None, floats(2, 4, 3, 8), floats(2, 4, 3, 8, seed=1)], outputs=3, **options)
    check("Attention", [*heads(), None, None, None, np.array([6, 3])], **options)


def test_heads_are_neither_split_nor_joined_by_copying():
    model, feeds = make_model("Attention", joined(), opset=24, q_num_heads=3, kv_num_heads=3)
    assert_same(Loaded(model).run(feeds), on_reference(model, feeds))
    assert Loaded(model).steps(feeds) == ["Elementwise", "Attention"]


def test_threads_do_not_change_the_result():
    model, feeds = make_model("Attention", heads(100, 90, 32, 32, count=3, groups=3), opset=24, is_causal=1)
    np.testing.assert_array_equal(Loaded(model, threads=4).run(feeds)[0], Loaded(model).run(feeds)[0])


def test_constant_heads_are_folded():
    q, k, v = heads(2, 3, 2, 2, batch=1, count=1, groups=1)
    check("Attention", [Constant(q), Constant(k), Constant(v)], **ONNX)


def test_empty_heads():
    assert run("Attention", heads(queries=0), opset=24)[0].shape == (2, 4, 0, 8)
    assert run("Attention", heads(batch=0), opset=24)[0].shape == (0, 4, 5, 8)
    np.testing.assert_array_equal(run("Attention", heads(keys=0), opset=24)[0], np.zeros((2, 4, 5, 8)))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (heads(groups=3), "do not fit each other"),
        ([*heads()[:2], floats(2, 4, 6, 8)], "do not fit each other"),
        ([*heads(), floats(5, 8)], "does not fit 7 keys"),
        ([*heads(), floats(4, 7)], "cannot be broadcast"),
        ([*heads(), None, floats(2, 4, 3, 8)], "go together"),
        (joined(), "cannot be split into 0 heads"),
    ],
)
def test_invalid_attention(inputs, message):
    with pytest.raises(InvalidArgument, match=message):
        run("Attention", inputs, opset=24)


KEY_MASKS = [None, np.int32([7, 4]), flags(2, 7).astype(np.int32), flags(2, 5, 7).astype(np.int32)]


@pytest.mark.parametrize("mask", KEY_MASKS, ids=lambda mask: str(np.shape(mask)))
def test_multi_head_attention(mask):
    check("MultiHeadAttention", [*joined(), None, mask], num_heads=3, **MICROSOFT)
    inputs = [*joined(), floats(60), mask, floats(1, 3, 5, 7)]
    check("MultiHeadAttention", inputs, num_heads=3, scale=0.3, mask_filter_value=-2.0, **MICROSOFT)


def test_multi_head_attention_over_heads():
    inputs = [floats(2, 5, 32), *heads()[1:]]
    check("MultiHeadAttention", inputs, num_heads=4, **MICROSOFT)
    check("MultiHeadAttention", [*inputs, floats(96)], num_heads=4, **MICROSOFT)


@pytest.mark.parametrize("length", [1, 5])
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_caches(length, unidirectional):
    x, past = floats(2, length, 24), floats(2, 2, 3, 4, 8)
    options = {"num_heads": 3, "unidirectional": unidirectional} | MICROSOFT
    check("MultiHeadAttention", [x, x + 1, x * 2, None, None, None, *past], outputs=3, **options)
    check("Attention", [x, Constant(floats(24, 72) / 5), Constant(floats(72)), None, past], outputs=2, **options)


@pytest.mark.parametrize("mask", [*KEY_MASKS[:3], np.int32([7, 5, 0, 2])], ids=lambda mask: str(np.shape(mask)))
@pytest.mark.parametrize("sizes", [(24, 24, 24), (12, 12, 6)])
def test_attention_with_projections(mask, sizes):
    inputs = [floats(2, 7, 10), Constant(floats(10, sum(sizes)) / 3), Constant(floats(sum(sizes))), mask]
    check("Attention", inputs, num_heads=3, qkv_hidden_sizes=sizes, **MICROSOFT)
    check("Attention", [*inputs, None, floats(2, 1, 7, 7)], num_heads=3, qkv_hidden_sizes=sizes, scale=0.5, **MICROSOFT)


def test_forms_that_are_refused():
    with pytest.raises(Unsupported, match="packed"):
        run("MultiHeadAttention", [floats(2, 5, 3, 3, 8)], num_heads=3, **MICROSOFT)
    with pytest.raises(Unsupported, match="rotary"):
        run("Attention", [floats(2, 5, 8), floats(8, 24)], num_heads=2, do_rotary=1, **MICROSOFT)
    with pytest.raises(Unsupported, match="no mask of shape"):
        run("MultiHeadAttention", [*joined(), None, np.zeros(8, np.int32)], num_heads=3, **MICROSOFT)
    with pytest.raises(InvalidArgument, match="does not hold queries, keys and values"):
        run("Attention", [floats(2, 5, 8), floats(8, 25)], num_heads=2, **MICROSOFT)


def embedding(ids, segments=True):
    tables = [Constant(floats(9, 20)), Constant(floats(6, 20)), Constant(floats(2, 20)) if segments else None]
    return [ids, ids % 2 if segments else None, *tables, Constant(floats(20)), Constant(floats(20, seed=1))]


@pytest.mark.parametrize("segments", [False, True])
def test_embedding(segments):
    ids = np.int32([[1, 8, 0, 3], [2, 2, 7, 5]])
    inputs = embedding(ids, segments)
    check("EmbedLayerNormalization", inputs, outputs=2, **MICROSOFT)
    check(
        "EmbedLayerNormalization",
        [*inputs, np.int32([[1, 1, 1, 1], [1, 1, 0, 0]]), ids[:1] % 6],
        outputs=3,
        **MICROSOFT,
    )


def test_embedding_of_no_tokens_or_unknown_ones():
    assert run("EmbedLayerNormalization", embedding(np.zeros((2, 0), np.int32)), **MICROSOFT)[0].shape == (2, 0, 20)
    for ids in ([[9]], [[-1]], [[0] * 7]):
        with pytest.raises(InvalidArgument, match=r"do not fit axis 0|outside an axis of size 9"):
            run("EmbedLayerNormalization", embedding(np.int32(ids)), **MICROSOFT)


def check_einsum(equation, *shapes, dtype=np.float32):
    operands = [np.asarray(floats(*shape, seed=seed) * 3).astype(dtype) for seed, shape in enumerate(shapes)]
    expected = np.einsum(equation.replace(" ", ""), *operands)
    assert_same(run("Einsum", operands, equation=equation), [expected], rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij->ji", [(2, 3)]),
        ("ba", [(2, 3)]),
        ("aB", [(2, 3)]),
        ("ii", [(3, 3)]),
        ("->", [()]),
        ("...ii -> ...i", [(2, 3, 3)]),
        ("i...j", [(2, 3, 4, 5)]),
        ("i,i", [(5,), (5,)]),
        ("i,j", [(5,), (3,)]),
        (",i->i", [(), (3,)]),
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("ij,jk->ik", [(3, 1), (4, 2)]),
        ("ij,jk->ik", [(3, 0), (0, 2)]),
        ("ij,jk->ki", [(0, 3), (3, 2)]),
        ("ij,jk,kl,lj->i", [(2, 3), (3, 4), (4, 5), (5, 3)]),
    ],
)
def test_einsum(equation, shapes, dtype):
    check_einsum(equation, *shapes, dtype=dtype)


@pytest.mark.parametrize("seed", range(60))
def test_random_equations(seed):
    random = np.random.default_rng(seed)
    sizes = dict(zip("abcde", random.integers(1, 4, 5).tolist()))
    terms = ["".join(random.choice(list(sizes), random.integers(0, 5))) for _ in range(random.integers(1, 4))]
    used = random.permutation(sorted(set("".join(terms))))
    equation = ",".join(terms) + "->" + "".join(used[: random.integers(0, len(used) + 1)])
    check_einsum(equation, *[[sizes[label] for label in term] for term in terms])


@pytest.mark.parametrize(
    "equation", ["ij", "ij,jk->ikk", "ij,jk->x", "ijk,jk", "ij,kj", "ii,jk", "i1,1k", "i...j...,jk"]
)
def test_invalid_equations(equation):
    with pytest.raises(InvalidArgument, match=r"differ in size|is not for|repeats a label|not made of letters"):
        run("Einsum", [floats(2, 3), floats(3, 4)], equation=equation)
