"""Data that no kernel may trip over, given to a whole session."""

import numpy as np
import pytest
from tests import corpus
from tests.api.models import parse
from tests.format import handmade

import ortlet

SIGNED = ["int8", "int16", "int32", "int64"]


def session_of(text):
    return ortlet.InferenceSession(parse(text).SerializeToString())


@pytest.mark.parametrize("op", ["Div", "Mod", "Mod<fmod=1>"])
@pytest.mark.parametrize("dtype", SIGNED)
def test_divisions_that_would_trap(op, dtype):
    session = session_of(f"({dtype}[N] a, {dtype}[N] b) => ({dtype}[N] y) {{ y = {op}(a, b) }}")
    lowest = np.full(37, np.iinfo(dtype).min, dtype)
    with pytest.raises(ortlet.InvalidArgument, match="zero"):
        session.run(None, {"a": lowest, "b": np.zeros(37, dtype)})
    (y,) = session.run(None, {"a": lowest, "b": np.full(37, -1, dtype)})
    np.testing.assert_array_equal(y, lowest if op == "Div" else 0)


@pytest.mark.parametrize("index", [4, -5, 2**31, 2**32, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize(
    "call",
    [
        "Gather(x, i)",
        "GatherElements(x, i)",
        "GatherND(x, i)",
        "ScatterElements(x, i, u)",
        "ScatterND(x, i, row)",
    ],
)
def test_an_index_out_of_range(call, index):
    session = session_of(
        f"(float[4, 1] x, int64[1, 1] i) => (float[] y) {{ u = Cast<to=1>(i) row = Abs(u) y = {call} }}"
    )
    x = np.arange(4, dtype=np.float32).reshape(4, 1)
    (before,) = session.run(None, {"x": x, "i": [[1]]})
    with pytest.raises(ortlet.InvalidArgument, match=f"{call.partition('(')[0]} node.*{index}"):
        session.run(None, {"x": x, "i": [[index]]})
    np.testing.assert_array_equal(session.run(None, {"x": x, "i": [[1]]})[0], before)


@pytest.mark.parametrize(("op", "actual"), [("SplitToSequence", "is no tensor"), ("Shape", "holds int64")])
def test_an_output_that_is_not_what_the_model_declares(op, actual):
    types = dict.fromkeys("xy", handmade.tensor_type())
    graph = handmade.graph([handmade.node(op, ["x"], ["y"])], outputs=["y"], types=types)
    with pytest.raises(ortlet.InvalidGraph, match=rf"output 'y' is declared tensor\(float\), but {actual}"):
        ortlet.InferenceSession(handmade.file(graph)).run(None, {"x": [1.0, 2.0]})


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)  # and read-only


def byte_swapped(x):
    return x.astype(x.dtype.newbyteorder())


def strided(x):
    return np.stack([x, x], -1)[..., 1]


@pytest.mark.parametrize("case", corpus.CASES.values(), ids=str)
def test_whole_models_on_awkward_inputs(case):
    session, inputs = ortlet.InferenceSession(case.file("runtime").path), case.inputs
    first = session.run(case.output_names, inputs)
    for poison in (np.nan, np.inf, -np.inf, 3e38):
        with np.errstate(over="ignore"):
            feeds = {name: np.full_like(x, poison) if x.dtype.kind == "f" else x for name, x in inputs.items()}
        session.run(None, feeds)
    for disguise in (unaligned, byte_swapped, strided):
        case.check(session.run(case.output_names, {name: disguise(x) for name, x in inputs.items()}))
    case.check(first)
    assert all(x.tobytes() == case.inputs[name].tobytes() for name, x in inputs.items())
