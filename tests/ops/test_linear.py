from itertools import product

import numpy as np
import pytest
from onnx import helper
from tests.core.planning import assert_identical, execute, pick, random_layout, whole_numbers
from tests.ops.harness import Constant, Loaded, check, floats, make_model, on_reference, run, to_tensor

from ortlet.errors import InvalidArgument
from ortlet.lowering.products.matrices import gemm, matmul

STORED_OR_FED = pytest.mark.parametrize("given", [Constant, np.asarray], ids=["stored", "fed"])
BFLOAT16 = helper.tensor_dtype_to_np_dtype(16)


def check_exactly(a, b, given=np.asarray):
    assert_identical(run("MatMul", [a, given(b)]), [a @ b])


@STORED_OR_FED
@pytest.mark.parametrize(
    ("rows", "depth", "columns", "transposed", "unpacked"),
    [
        (1, 128, 512, True, True),
        (1, 1001, 77, True, True),
        (1, 127, 600, True, False),
        (1, 128, 511, True, False),
        (2, 128, 512, True, False),
        (1, 128, 512, False, False),
    ],
)
def test_one_row_needs_no_packing(given, rows, depth, columns, transposed, unpacked):
    rng = np.random.default_rng(depth)
    a, b, c = whole_numbers(rng, rows, depth), whole_numbers(rng, depth, columns), whole_numbers(rng, columns)
    w = b.T.copy() if transposed else b
    assert_identical(run("Gemm", [a, given(w), given(c)], transB=int(transposed)), [a @ b + c])
    for threads in (1, 3):
        outcome = execute(lambda plan, a, w: [gemm(plan, a, w, transB=transposed)], a, w, threads=threads)
        assert (outcome.steps == ["Gemv"]) == unpacked
        assert_identical(outcome.results, [a @ b])


def test_a_pointwise_convolution_of_one_pixel():
    check("Conv", [floats(1, 300, 1, 1), Constant(floats(230, 300, 1, 1) / 20), Constant(floats(230))])


@STORED_OR_FED
@pytest.mark.parametrize("rows", [1, 2, 7, 9, 25, 241])
def test_remainders_of_tiles_and_panels(given, rows):
    rng = np.random.default_rng(rows)
    for depth, columns in product([1, 3, 17], [1, 3, 4, 8, 15, 16, 17, 48, 63, 64, 65, 144, 200]):
        check_exactly(whole_numbers(rng, rows, depth), whole_numbers(rng, depth, columns), given)


@STORED_OR_FED
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 5000, 70), (9, 5000, 70), (13, 9001, 1), (500, 513, 130)])
def test_in_blocks_of_depth_and_rows(given, rows, depth, columns):
    rng = np.random.default_rng(0)
    check_exactly(whole_numbers(rng, rows, depth), whole_numbers(rng, depth, columns), given)


@STORED_OR_FED
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((4, 5), (5,)),
        ((5,), (2, 3, 5, 4)),
        ((2, 3, 4, 5), (5,)),
        ((2, 3, 4, 5), (5, 16)),
        ((4, 5), (2, 3, 5, 16)),
        ((2, 1, 4, 5), (3, 5, 7)),
        ((1, 3, 1, 5), (2, 1, 5, 1)),
        ((0, 5), (5, 3)),
        ((4, 0), (0, 3)),
        ((4, 5), (5, 0)),
        ((0,), (0,)),
        ((0, 4, 5), (1, 5, 3)),
        ((1, 4, 5), (0, 5, 3)),
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int32])
def test_vectors_batches_and_empty_matrices(given, a, b, dtype):
    rng = np.random.default_rng(0)
    check_exactly(whole_numbers(rng, *a, dtype=dtype), whole_numbers(rng, *b, dtype=dtype), given)


def check_random_views(rng):
    rows, depth, columns = (pick(rng, 1, 2, 5, 16, 31, 64, 96) for _ in range(3))
    batches = pick(rng, ((), ()), ((3,), ()), ((2, 3), ()), ((), (2,)), ((2, 1), (2, 3)))
    a, b = random_layout(rng, (*batches[0], rows, depth)), random_layout(rng, (*batches[1], depth, columns))
    dtype, stored = pick(rng, np.float32, np.float32, np.float32, np.float64, np.int32), pick(rng, False, True)
    x, w = whole_numbers(rng, a.size, dtype=dtype), whole_numbers(rng, b.size, dtype=dtype)

    def record(plan, left, right):
        return [matmul(plan, a.of_tensor(left), b.of_tensor(to_tensor(w) if stored else right))]

    assert_identical(execute(record, x, w, threads=pick(rng, 1, 3)).results, [a.of_array(x) @ b.of_array(w)])


@pytest.mark.parametrize("seed", range(8))
def test_operands_may_be_any_views(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        check_random_views(rng)


def test_a_constant_on_the_left_and_on_both_sides():
    for side in (3, 40):
        check("MatMul", [Constant(floats(side, side)), floats(side, 5)])
        check("MatMul", [Constant(floats(side, side)), Constant(floats(side, side, seed=1))])


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_integers_are_exact_and_wrap(dtype):
    a, b = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (2, 6, 6), dtype)
    check_exactly(a, b)


def test_doubles_keep_their_precision():
    a, b = np.random.default_rng(0).normal(size=(2, 20, 20))
    check("MatMul", [a, b], rtol=0, atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16])
def test_narrow_floats_are_summed_in_float32(dtype):
    (y,) = run("MatMul", [np.ones((1, 4096), dtype), np.ones((4096, 2), dtype)])
    assert y.dtype == dtype
    assert y.tolist() == [[4096, 4096]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_memory_grows_with_the_matrices_and_not_with_their_products(dtype):
    a, b = whole_numbers(np.random.default_rng(0), 2, 128, 128, dtype=dtype)
    model, feeds = make_model("MatMul", [a, b])
    loaded = Loaded(model)
    assert_identical(loaded.run(feeds), [a @ b])
    assert loaded.executor.arena_bytes <= 8 * a.nbytes


def test_infinities_and_nans_stay_in_their_rows_and_columns():
    a, b = floats(9, 5), floats(5, 19)
    a[2, 1], b[3, 18] = np.nan, np.inf
    check("MatMul", [a, Constant(b)])


@STORED_OR_FED
@pytest.mark.parametrize(("trans_a", "trans_b"), list(product([0, 1], repeat=2)))
@pytest.mark.parametrize("addend", [None, (), (1,), (18,), (1, 18), (7, 1), (7, 18)], ids=str)
def test_gemm(given, trans_a, trans_b, addend):
    a, b = floats(5, 7) if trans_a else floats(7, 5), floats(18, 5) if trans_b else floats(5, 18)
    inputs = [a, given(b)] + ([] if addend is None else [given(floats(*addend))])
    for alpha, beta in [(1.0, 1.0), (0.5, 1.0), (1.0, -2.0), (0.0, 0.25), (3.0, 0.0)]:
        check("Gemm", inputs, transA=trans_a, transB=trans_b, alpha=alpha, beta=beta)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int32, np.int64])
def test_gemm_of_other_types(dtype):
    a, b, c = whole_numbers(np.random.default_rng(0), 3, 4, 4, dtype=dtype)
    assert_identical(run("Gemm", [a, b, c], alpha=2.0, beta=-3.0, transB=1), [2 * a @ b.T - 3 * c])


@pytest.mark.parametrize(("alpha", "beta"), [(0.5, 0.5), (1.0, -0.25), (0.75, 1.0)])
def test_a_gemm_of_integers_is_truncated_once(alpha, beta):
    a, b, c = whole_numbers(np.random.default_rng(0), 3, 8, 8, dtype=np.int32)
    assert_identical(run("Gemm", [a, b, c], alpha=alpha, beta=beta), [(alpha * (a @ b) + beta * c).astype(np.int32)])


def test_gemm_of_float16_may_pass_its_range_before_alpha_brings_it_back():
    a = np.full((1, 64), 64, np.float16)
    check("Gemm", [a, a.T], alpha=1 / 64)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(0, 3, 4), (2, 0, 4), (2, 3, 0)])
def test_an_empty_gemm(rows, depth, columns):
    check("Gemm", [floats(rows, depth), floats(depth, columns), floats(columns)], beta=2.0, oracle=on_reference)


@pytest.mark.parametrize(
    "activation",
    [
        {"activation": "Relu"},
        {"activation": "Tanh"},
        {"activation": "LeakyRelu", "activation_alpha": 0.3},
        {"activation": "HardSigmoid", "activation_alpha": 0.3, "activation_beta": 0.4},
        {"activation": "Selu", "activation_alpha": 0.3, "activation_gamma": 2.0},
    ],
    ids=lambda attributes: attributes["activation"],
)
def test_fused_gemm(activation):
    check("FusedGemm", [floats(7, 5), Constant(floats(5, 18)), floats(18)], domain="com.microsoft", **activation)


@pytest.mark.parametrize("flags", list(product([0, 1], repeat=4)), ids=str)
def test_fused_matmul(flags):
    attributes = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags))
    inputs = [floats(3, 3, 3, 3), floats(3, 3, 3, 3, seed=1)]
    check("FusedMatMul", inputs, domain="com.microsoft", alpha=0.5, **attributes)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("MatMul", [(2, 3), (4, 2)]),
        ("MatMul", [(2, 1), (4, 2)]),
        ("MatMul", [(3,), (4,)]),
        ("MatMul", [(), (1, 1)]),
        ("MatMul", [(2, 3, 3), (4, 3, 3)]),
        ("Gemm", [(3,), (3, 2)]),
        ("Gemm", [(2, 3), (3, 4), (3,)]),
        ("Gemm", [(1, 3), (3, 4), (2, 4)]),
    ],
    ids=str,
)
def test_shapes_that_do_not_fit(op, shapes):
    with pytest.raises(InvalidArgument, match=op):
        run(op, [floats(*shape) for shape in shapes])


def test_types_that_differ():
    with pytest.raises(InvalidArgument, match="MatMul"):
        run("MatMul", [floats(2, 2), np.ones((2, 2))])
