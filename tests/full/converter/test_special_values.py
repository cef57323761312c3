"""Every rewrite keeps what the graph makes of NaN, of infinities and of the sign of zero."""

import re

import numpy as np
import pytest
from tests.full.models import floats, generated_feeds, model
from tests.full.selectors.groups import GROUPS, STEP
from tests.full.selectors.patterns import PATTERNS
from tests.optimize import first_release

from ortlet import InferenceSession
from ortlet.format.reader import read_model
from ortlet.graph.ir import Record, Selection
from ortlet.optimize import actions, matcher
from ortlet_full import convert_to_bytes
from ortlet_full.converter.pipeline import run_conversion
from ortlet_full.ort_writer import write_model
from ortlet_full.passes import PASS_NAMES

f32 = np.float32
SPECIAL = (np.nan, np.inf, -np.inf, 0.0, -0.0)
CONSTANTS = {
    **{name: f32(n) for name, n in {"one": 1, "two": 2, "zero": 0, "minus_zero": -0.0, "minus": -2}.items()},
    **{name: f32(n) for name, n in {"infinite": np.inf, "nan": np.nan, "tiny": 1e-30, "three": 3}.items()},
    "w": floats(2, 2, 3, 3),
    "negative": -np.ones((2, 2, 1, 1), f32),
    "small": np.full((2, 2, 1, 1), 1e-30, f32),
    "unbounded": np.full((2, 1, 3, 3), np.inf, f32),
    "matrix": -np.abs(floats(4, 2)),
    "bytes": np.ones((4, 2), np.int8),
    "unsigned": np.ones((4, 2), np.uint8),
    "halves": np.resize(np.float16([np.inf, -0.0, np.nan, 6e-8, 1]), (300, 4)),
    "signs": f32([1, -1]),
    "also_signs": f32([1, -1]),
    "zeros": f32([0, -0.0]),
    "other_zeros": f32([-0.0, 0]),
    "ones": f32([1, 1]),
    "wild": f32([1, np.inf]),
    "no": False,
    "rows": [-1, 4],
    "pairs": [-1, 2],
    "groups": [0, 1, -1],
    "gain": f32([-2]),
    "border": [0, 0, 1, 1, 0, 0, 1, 1],
    "no_pads": [0] * 8,
    "free": [-1] * 4,
    "i0": [0],
    "i1": [1],
}
ROWS = "r = Reshape(x, rows) "
QUANTIZED = "q = QuantizeLinear(r, one) d = DequantizeLinear(q, one) "
NARROW = ROWS + "h = Cast<to=1>(halves) t = Transpose(h) y = MatMul(r, t)"
BODIES = [
    "a = Identity(x) b = Dropout(a) c = Pad(b, no_pads) d = Expand(c, i1) y = Neg(d)",
    *(f"a = {op}(x) y = Neg(a)" for op in ("Sum", "Mean", "Min", "Max")),
    *(f"a = {op}(x, {n}) y = Neg(a)" for op in ("Add", "Sub", "Mul", "Div") for n in ("one", "zero", "minus_zero")),
    *(f"a = Cast<to=11>(x) b = Cast<to={to}>(a) y = Cast<to=1>(b)" for to in (1, 9, 10)),
    "a = Neg(zero) b = Sub(infinite, infinite) c = Div(one, a) d = Mul(x, a) y = Concat<axis=0>(d, x) z = Max(b, c)",
    "y = If<then_branch=t() => (a) {a = Exp(x)}, else_branch=e() => (b) {b = Neg(x)}>(no)",
    "m = ReduceMax<keepdims=0>(x) c = IsNaN(m) n = Neg(x) "
    "y = If<then_branch=t() => (a) {a = Abs(x)}, else_branch=e() => (b) {b = Exp(n)}>(c)",
    "s = Shape(x) c = Equal(s, free) t = Where(c, free, s) u = Shape<start=1>(x) e = Expand(x, t) y = Expand(e, u)",
    "a = Neg(x) s = Shape(x) t = Shape(a) b = Expand(a, s) c = Expand(x, t) y = Mul(b, c)",
    "s = Shape(x) n = Gather(s, i0) k = Shape<start=1>(x) t = Concat<axis=0>(n, i1, k) y = Reshape(x, t)",
    "a = Flatten(x) b = Reshape(a, rows) c = Transpose(b) d = Transpose(c) y = Neg(d)",
    ROWS + "t = Transpose(r) y = Gemm(t, r)",
    "p = Reshape(x, pairs) a = Mul(p, zeros) b = Mul(p, other_zeros) y = Concat<axis=0>(a, b)",
    "p = Reshape(x, pairs) a = Mul(p, signs) b = Mul(p, also_signs) y = Concat<axis=0>(a, b)",
    "p = Reshape(x, pairs) a = Mul(p, signs) y = Div(a, also_signs)",
    "a = LeakyRelu<alpha=0.0>(x) b = LeakyRelu<alpha=-0.0>(x) y = Concat<axis=0>(a, b)",
    *(
        f"c = Conv(x, {weights}) y = {op}(c, {n})"
        for weights in ("w", "negative")
        for op in ("Add", "Sub", "Mul", "Div")
        for n in ("two", "minus", "zero", "minus_zero", "infinite")
    ),
    *(f"c = Conv(x, w) m = Mul(c, minus) y = {op}(m, {n})" for op in ("Add", "Sub") for n in ("zero", "minus_zero")),
    "c = Conv(x, small) y = Mul(c, tiny)",
    *(f"c = Conv(x, w) y = BatchNormalization(c, signs, {b}, zeros, ones)" for b in ("ones", "zeros", "other_zeros")),
    *(ROWS + f"c = Gemm<alpha={a}>(r, matrix) y = {op}(c, zero)" for a in (1.0, -1.0) for op in ("Add", "Sub")),
    NARROW,
    ROWS + "q = QuantizeLinear(r, one) m = MatMulInteger(q, unsigned) y = Cast<to=1>(m)",
    "s = Shape(x) g = Reshape(x, groups) m = InstanceNormalization(g, gain, gain) y = Reshape(m, s)",
    "p = Pad(x, border) y = Conv(p, w)",
    "p = Pad(x, border, minus_zero) y = Conv(p, w)",
    "p = Pad(x, border) y = Conv<group=2>(p, unbounded)",
    *(f"c = Conv(x, w) y = Clip(c, {low}, two)" for low in ("zero", "minus_zero", "nan", "three")),
    *(f"a = Mul(x, {n}) b = Sigmoid(a) y = Mul(x, b)" for n in ("minus", "infinite", "zero")),
    "a = Mul(x, three) b = Mul(x, minus) c = Add(a, b) d = Sigmoid(c) y = Mul(x, d)",
    *(
        ROWS + f"{QUANTIZED} k = DequantizeLinear(bytes, {scales}) y = {op}({rows}, k)"
        for scales in ("signs", "zeros", "wild")
        for op, rows in (("MatMul", "d"), ("Gemm", "d"), ("MatMul", "r"))
    ),
]


def with_constants(body):
    named = {name: constant for name, constant in CONSTANTS.items() if re.search(rf"\b{name}\b", body)}
    return model(f"(float[n,2,4,4] x) => ({'y, z' if 'z =' in body else 'y'}) {{ {body} }}", **named)


def in_both_styles(proto, feeds=None, step=0.0, **options):
    return (
        proto,
        feeds or generated_feeds(proto),
        step,
        lambda: [convert_to_bytes(proto, s, **options) for s in ("fixed", "runtime")],
    )


def with_residual_record(proto):
    """As earlier releases of onnxruntime saved it."""
    saved = read_model(convert_to_bytes(proto, level="disable"))
    conv, add, relu = saved.graph.nodes
    saved.graph.records = [Record("ConvActivationFusion", "ConvAddRelu", Selection(conv, outputs=(add, relu)))]
    return [bytes(write_model(saved))]


RESIDUAL = with_constants("c = Conv<pads=[1,1,1,1]>(x, w) a = Add(c, x) y = Relu(a)")
CASES = {
    **{body: in_both_styles(with_constants(body)) for body in BODIES},
    **{name: in_both_styles(proto) for name, (proto, fused) in PATTERNS.items() if fused},
    **{name: in_both_styles(proto, feeds, STEP) for name, (proto, feeds, fused) in GROUPS.items() if fused},
    "residual": (RESIDUAL, generated_feeds(RESIDUAL), 0, lambda: with_residual_record(RESIDUAL)),
    "widened weights": in_both_styles(with_constants(NARROW), disabled_optimizers=["NarrowWeights"]),
    "phase": in_both_styles(first_release.PHASE),
    "attention of the first release": (
        *(first_release.ATTENTION, generated_feeds(first_release.ATTENTION), 0),
        lambda: [first_release.read(f"attention.{style}") for style in ("fixed", "runtime")],
    ),
}


def special_feeds(feeds):
    """Each special value in each input: in its last element, and in all of them."""
    for name, array in feeds.items():
        for value in SPECIAL if array.dtype.kind == "f" else ():
            for place in (-1, slice(None)):
                changed = array.copy()
                changed.flat[place] = value
                yield f"{name}[{place}] = {value}", feeds | {name: changed}


@pytest.mark.parametrize("name", CASES)
def test_special_values_are_kept(name):
    proto, feeds, step, files = CASES[name]
    source, sessions = InferenceSession(convert_to_bytes(proto, level="disable")), [*map(InferenceSession, files())]
    for label, special in special_feeds(feeds):
        for session in sessions:
            for actual, expected in zip(session.run(None, special), source.run(None, special), strict=True):
                np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4 + step, err_msg=label)
                zeros = (actual == 0) & (expected == 0)
                np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]), label)


def test_every_rewrite_has_a_case(monkeypatch):
    fired, match = set(), matcher.Pattern.match

    def noted(pattern, looker):
        found = match(pattern, looker)
        fired.add(pattern.function)
        return found

    monkeypatch.setattr(matcher.Pattern, "match", noted)
    for *_, files in CASES.values():
        InferenceSession(files()[0])
    for optimizer in actions.OPTIMIZERS:
        actions.patterns_of(optimizer)
    written = {pattern.function for patterns in matcher.PATTERNS.values() for pattern in patterns}
    assert sorted(function.__name__ for function in written - fired) == []
    conversions = (run_conversion(with_constants(body), "fixed", "basic", (), None) for body in BODIES)
    assert {name for conversion in conversions for name in conversion.simplified} == PASS_NAMES
