"""What random graphs are made of: a few nodes in ONNX's text format, beside what they mean in NumPy.

Each function is given a source of chance and the first call's shape of `$a`. A meaning raises for shapes that it
does not suit, and the step is then not taken.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Step(NamedTuple):
    text: str  # makes $y of $a, and perhaps $b; other names with a $ are its own
    meaning: Callable  # of float64 arrays
    rounds: bool = True  # or else its result is exact
    constants: dict = {}  # noqa: RUF012 - floats take the type of $a
    compares: bool = False  # so that its operands must be exact


def weights(random, *shape):
    return (random.integers(-8, 9, shape) / 16).astype(float)


def one_of(random, *choices):
    return choices[random.integers(len(choices))]


def elementwise(random, shape):
    return one_of(
        random,
        Step("$y = Relu($a)", lambda a: np.maximum(a, 0), False),
        Step("$y = Neg($a)", np.negative, False),
        Step("$y = Identity($a)", lambda a: a, False),
        Step("$y = Clip($a, $l, $h)", lambda a: np.clip(a, -1, 2), False, {"l": -1.0, "h": 2.0}),
        Step("$y = Floor($a)", np.floor, False, compares=True),
        Step("$y = Tanh($a)", np.tanh),
        Step("$y = LeakyRelu<alpha=0.25>($a)", lambda a: np.where(a < 0, a / 4, a)),
        Step("$y = HardSwish($a)", lambda a: a * np.clip(a / 6 + 0.5, 0, 1)),
        Step("$s = Sigmoid($a) $y = Mul($a, $s)", lambda a: a / (1 + np.exp(-a))),
        Step("$m = Abs($a) $p = Add($m, $o) $y = Sqrt($p)", lambda a: np.sqrt(abs(a) + 1), constants={"o": 1.0}),
    )


def with_constant(random, shape):
    k = weights(random, *[one_of(random, 1, 1, extent) for extent in shape[random.integers(len(shape) + 1) :]])
    op, meaning = one_of(random, ("Add", np.add), ("Mul", np.multiply), ("Sub", np.subtract))
    return Step(f"$y = {op}($k, $a)", lambda a: meaning(k, a), constants={"k": k})


def binary(random, shape):
    return one_of(
        random,
        Step("$y = Add($a, $b)", np.add),
        Step("$y = Sub($a, $b)", np.subtract),
        Step("$y = Mul($a, $b)", np.multiply),
        Step("$y = Max($a, $b)", np.maximum, False),
        Step("$m = Abs($b) $p = Add($m, $o) $y = Div($a, $p)", lambda a, b: a / (abs(b) + 1), constants={"o": 1.0}),
        Step("$c = Greater($a, $b) $y = Where($c, $b, $a)", lambda a, b: np.where(a > b, b, a), False, compares=True),
        Step("$c = IsNaN($a) $y = Where($c, $b, $a)", lambda a, b: np.where(np.isnan(a), b, a), False),
        Step("$s = Shape($b) $y = Expand($a, $s)", lambda a, b: np.broadcast_arrays(a, b)[0], False),
        Step("$s = Shape($b) $y = Reshape<allowzero=1>($a, $s)", lambda a, b: a.reshape(b.shape), False),
    )


def view(random, shape):
    axis, order, stride = random.integers(len(shape)), random.permutation(len(shape)).tolist(), one_of(random, 1, 2, -1)
    start, end = (one_of(random, 0, 1), 1000) if stride > 0 else (-1, -1000)
    cut = {"s": [start], "e": [end], "x": [axis], "t": [stride]}
    return one_of(
        random,
        Step(f"$y = Transpose<perm={order}>($a)", lambda a: a.transpose(order), False),
        Step(
            "$y = Slice($a, $s, $e, $x, $t)",
            lambda a: a[(*[slice(None)] * axis, slice(start, end, stride))],
            False,
            cut,
        ),
        Step("$y = Unsqueeze($a, $x)", lambda a: np.expand_dims(a, axis), False, {"x": [axis]}),
        Step(
            f"$y = Flatten<axis={axis}>($a)",
            lambda a: a.reshape(np.prod(a.shape[:axis], dtype=int), np.prod(a.shape[axis:])),
            False,
        ),
    )


def copy(random, shape):
    axis, picks, pads = random.integers(len(shape)), random.integers(-2, 2, 3), random.integers(0, 2, (2, len(shape)))
    repeats = [1 + (each == axis) for each in range(len(shape))]

    def filled(a):
        if a.shape[axis] < 2:
            raise ValueError("there is too little to pick from")
        return a

    return one_of(
        random,
        Step(f"$y = Concat<axis={axis}>($a, $b)", lambda a, b: np.concatenate([a, b], axis), False),
        Step(f"$u, $y = Split<axis={axis}, num_outputs=2>($a)", lambda a: np.split(filled(a), 2, axis)[1], False),
        Step(f"$y = Gather<axis={axis}>($a, $i)", lambda a: filled(a).take(picks, axis), False, {"i": picks}),
        Step("$y = Pad($a, $p)", lambda a: np.pad(a, pads.T), False, {"p": pads.ravel()}),
        Step('$y = Pad<mode="edge">($a, $p)', lambda a: np.pad(a, pads.T, "edge"), False, {"p": pads.ravel()}),
        Step("$y = Tile($a, $r)", lambda a: np.tile(a, repeats), False, {"r": repeats}),
        # Its shape is known only once the call has come this far.
        Step(
            "$c = Greater($a, $o) $f = Reshape($c, $v) $y = Compress($a, $f)",
            lambda a: a[a > 1],
            False,
            {"o": 1.0, "v": [-1]},
            True,
        ),
    )


def along_an_axis(random, shape):
    axis, keeps, gain = random.integers(len(shape)), int(random.integers(2)), weights(random, shape[-1])

    def softmax(a):
        powers = np.exp(a - a.max(axis, keepdims=True, initial=-np.inf))
        return powers / powers.sum(axis, keepdims=True)

    def normalized(a):
        a.reshape(*a.shape[:-1], gain.size).max(-1)  # which raises unless the rows fit the gain, and are not empty
        return (a - a.mean(-1, keepdims=True)) / np.sqrt(a.var(-1, keepdims=True) + 0.25) * gain

    def reduction(op, meaning, rounds=True):
        text = f"$y = {op}<keepdims={keeps}>($a, $x)"
        return Step(text, lambda a: meaning(a, axis, keepdims=bool(keeps)), rounds, {"x": [axis]})

    return one_of(
        random,
        reduction("ReduceSum", np.sum),
        reduction("ReduceMax", np.max, False),
        reduction("ReduceMean", lambda a, axis, keepdims: np.sum(a, axis, keepdims=keepdims) * (1 / a.shape[axis])),
        Step("$y = CumSum($a, $x)", lambda a: a.cumsum(axis), constants={"x": axis}),
        Step(f"$y = Softmax<axis={axis}>($a)", softmax),
        Step("$y = LayerNormalization<epsilon=0.25>($a, $g)", normalized, constants={"g": gain}),
    )


def product(random, shape):
    w = weights(random, shape[-1], one_of(random, 1, 3, 8, 17, shape[-1]))
    order = [*range(len(shape) - 2), len(shape) - 1, abs(len(shape) - 2)]  # which no vector suits
    return one_of(
        random,
        Step("$y = MatMul($a, $w)", lambda a: a @ w, constants={"w": w}),
        Step("$p = MatMul($a, $w) $y = Add($p, $k)", lambda a: a @ w + w[0], constants={"w": w, "k": w[:1].ravel()}),
        Step(f"$t = Transpose<perm={order}>($b) $y = MatMul($a, $t)", lambda a, b: a @ b.transpose(order)),
    )


def over_windows(random, shape):
    _, channels, _, _ = shape
    size, stride, filters = one_of(random, 1, 3), one_of(random, 1, 1, 2), one_of(random, 3, 8, 16, 24)
    w, depthwise = weights(random, filters, channels, size, size) / size, weights(random, channels, 1, size, size)
    bias, margin = weights(random, filters), size // 2
    window = f"kernel_shape={[size] * 2}, strides={[stride] * 2}, pads={[margin] * 4}"

    def patches(a, border=0.0):
        if a.shape[1] != channels or 0 in a.shape[1:]:
            raise ValueError("these are not images of the weights' channels")
        padded = np.pad(a, [(0, 0), (0, 0), (margin, margin), (margin, margin)], constant_values=border)
        return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]

    def convolved(a):
        return np.moveaxis(np.tensordot(patches(a), w, ([1, 4, 5], [1, 2, 3])) + bias, -1, 1)

    return one_of(
        random,
        *[Step(f"$y = Conv<{window}>($a, $w, $k)", convolved, constants={"w": w, "k": bias})] * 3,
        Step(
            f"$y = Conv<{window}, group={channels}>($a, $w)",
            lambda a: np.einsum("nchwij,cij->nchw", patches(a), depthwise[:, 0]),
            constants={"w": depthwise},
        ),
        Step(f"$y = MaxPool<{window}>($a)", lambda a: patches(a, -np.inf).max((4, 5)), False),
        Step(f"$y = AveragePool<{window}, count_include_pad=1>($a)", lambda a: patches(a).mean((4, 5))),
    )


def control_flow(random, shape):
    branches = "then_branch=t() => ($t) { $t = Neg($a) }, else_branch=e() => ($e) { $e = Max($a, $b) }"
    body = "body=b(int64 $i, bool $c, $v) => (bool $d, $w) { $d = Identity($c) $u = Tanh($v) $w = Add($u, $a) }"
    return one_of(
        random,
        Step(
            f"$n = Size($b) $r = Mod($n, $two) $c = Cast<to=9>($r) $y = If<{branches}>($c)",
            lambda a, b: np.where(b.size % 2, -a, np.maximum(a, np.broadcast_to(b, a.shape))),
            False,
            {"two": 2},
        ),
        Step(f"$y = Loop<{body}>($n, $g, $a)", lambda a: np.tanh(np.tanh(a) + a) + a, constants={"n": 2, "g": True}),
    )


KINDS = [elementwise, with_constant, binary, view, copy, along_an_axis, product, over_windows] * 2 + [control_flow]
