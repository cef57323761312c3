"""Every level and both styles against the unoptimized graph, on seeded graphs that are rich in things to rewrite."""

import itertools

import numpy as np
import pytest
from tests.full.models import assert_same, floats, model, onnxruntime_session

from ortlet import InferenceSession
from ortlet_full import convert_to_bytes
from ortlet_full.converter.choices import LEVELS, STYLES

# Each takes a and b of shape [N, 4, 4, 4] and gives y of the same shape. Other names are its own, or constants.
STEPS = [
    "$y = Identity($a)",
    "$y = Relu($a)",
    "$y = Tanh($a)",
    "$y = HardSwish($a)",
    "$y = Clip($a, zero, six)",
    "$y = Add($a, $b)",
    "$y = Mul($a, one)",
    "$y = Mul(channels, $a)",
    "$y = Sub($a, channels)",
    "$y = Add($a, vector)",
    "$y = Div($a, six)",
    "$y = Conv($a, pointwise)",
    "$y = Conv<pads=[1,1,1,1], group=4>($a, depthwise, vector)",
    "$y = BatchNormalization($a, vector, vector, vector, variance)",
    "$y = Transpose<perm=[0,2,3,1]>($a)",
    "$y = Transpose<perm=[0,3,1,2]>($a)",
    "$t = Cast<to=11>($a) $y = Cast<to=1>($t)",
    "$t = Flatten($a) $s = Shape($b) $y = Reshape($t, $s)",
    "$t = Flatten($a) $g = Gemm($t, matrix) $m = Mul($g, six) $y = Reshape($m, images)",
    "$k = Exp(channels) $y = Add($a, $k)",
    "$y = If<then_branch=t() => ($t) { $t = Conv($a, pointwise) }, else_branch=e() => ($e) { $e = Identity($b) }>(yes)",
    "$y = If<then_branch=t() => ($t) { $t = Relu($a) }, else_branch=e() => ($e) { $e = Mul($b, one) }>(flag)",
]
CONSTANTS = {
    "zero": np.float32(0),
    "one": np.float32(1),
    "six": np.float32(6),
    "yes": True,
    "vector": floats(4),
    "variance": floats(4) ** 2 + 0.5,
    "channels": floats(4, 1, 1),
    "pointwise": floats(4, 4, 1, 1) / 2,
    "depthwise": floats(4, 1, 3, 3) / 3,
    "matrix": floats(64, 64) / 48,
    "images": [-1, 4, 4, 4],
}


def random_model(generator, steps=14):
    values, lines = ["x"], []
    for index in range(steps):
        recent = values[-1] if generator.random() < 0.75 else generator.choice(values)
        step = generator.choice(STEPS).replace("$a", recent).replace("$b", generator.choice(values))
        lines.append(step.replace("$", f"v{index}"))
        values.append(f"v{index}y")
    outputs = dict.fromkeys([values[-1], *generator.choice(values[1:], 2)])
    return model(f"(float[N,4,4,4] x, bool flag) => ({', '.join(outputs)}) {{ {' '.join(lines)} }}", **CONSTANTS)


@pytest.mark.parametrize("seed", range(40))
def test_answers_are_kept(seed):
    proto = random_model(np.random.default_rng(seed))
    feeds = {"x": floats(1 + seed % 3, 4, 4, 4), "flag": np.array(seed % 2 == 0)}
    # onnxruntime cannot be given the source: it drops Casts there even at its lowest level, and loses captured values.
    expected = onnxruntime_session(convert_to_bytes(proto, level="disable")).run(None, feeds)
    for level, style in itertools.product(LEVELS, STYLES):
        data = convert_to_bytes(proto, style, level=level)
        assert data == convert_to_bytes(proto, style, level=level)
        assert_same(InferenceSession(data).run(None, feeds), expected, 1e-4)
        assert_same(onnxruntime_session(data, replay=True).run(None, feeds), expected, 1e-4)
