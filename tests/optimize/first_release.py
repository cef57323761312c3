"""Small models, and the files that ortlet's first release made of them."""

from pathlib import Path

import numpy as np
from tests.full.models import model

f32 = np.float32
FOLDER = Path(__file__).parents[1] / "data" / "released" / "0.1.0" / "rewrites"

ATTENTION = model(
    """(float[n,2,a,4] q, float[n,2,4,3] k, float[n,2,3,4] v) => (y) {
    s = MatMul(q, k) m = Where(seen, s, lowest) w = Softmax(m) o = MatMul(w, v) y = Transpose<perm=[0,2,1,3]>(o) }""",
    seen=[True, True, False],
    lowest=f32(-1e30),
)

ATAN2 = """r = Div(im, re) t = Atan(r) up = Greater(im, zero) more = Add(t, pi) less = Sub(t, pi)
    turned = Where(up, more, less) left = Less(re, zero) y = Where(left, turned, t)"""
PARTS = "re = Gather<axis=-1>(s, first) im = Gather<axis=-1>(s, second) "


def phase(body, dtype="float", **others):
    number = np.dtype("float32" if dtype == "float" else dtype).type
    constants = {"zero": number(0), "pi": number(np.pi), "first": 0, "second": 1, "eight": 8, **others}
    return model(f"({dtype}[1,32,1] x) => (y) {{ {body} }}", **constants)


PHASE = phase(f"s = STFT(x, eight, , eight) {PARTS} {ATAN2}")

# Conversion merges b into a, and folds Neg(w).
WEIGHTS = model(
    "(float[2] x) => (y) { t = Mul(x, a) u = Add(t, b) n = Neg(w) v = Mul(u, w) y = Add(v, n) }",
    a=f32([1, 2]),
    b=f32([1, 2]),
    w=f32([3, 4]),
)


def read(name):
    return (FOLDER / f"{name}.ort").read_bytes()
