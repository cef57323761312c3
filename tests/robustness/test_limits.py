"""A small model that asks for too much is refused at once, and the session goes on working."""

import sys

import numpy as np
import pytest
from tests.api.models import parse
from tests.format import handmade
from tests.robustness.campaign import run_trials

import ortlet
from ortlet.base import cgroups, limits
from ortlet.base.dtype import DType
from ortlet.base.limits import default_memory_limit
from ortlet.format import reader

# Each takes x, a float[1, 1, 2, 2], and n, an int64[1] that says how much to make of it.
GREEDY = {
    "ConstantOfShape": "y = ConstantOfShape(n)",
    "Expand": "c = Constant<value_float=1.0>() wide = Expand(c, n) y = ReduceSum(wide)",
    "Range": "o = Constant<value_float=1.0>() s = Squeeze(n) f = Cast<to=1>(s) y = Range(o, f, o)",
    "Tile": "o = Constant<value_ints=[1, 1, 1]>() r = Concat<axis=0>(o, n) y = Tile(x, r)",
    "Pad": "z = Constant<value_ints=[0, 0, 0, 0, 0, 0, 0]>() p = Concat<axis=0>(z, n) y = Pad(x, p)",
    "Resize": 'o = Constant<value_ints=[1, 1, 1]>() s = Concat<axis=0>(o, n) y = Resize<mode="linear">(x, , , s)',
    "OneHot": "v = Constant<value_floats=[0.0, 1.0]>() y = OneHot(x, n, v)",
    "HannWindow": "s = Squeeze(n) y = HannWindow(s)",
    "DFT": "s = Squeeze(n) y = DFT(x, s)",
}


def load(body, limit=None, one_block=True):
    options = ortlet.SessionOptions()
    options.enable_mem_pattern = one_block
    if limit:
        options.add_session_config_entry("session.memory_limit", str(limit))
    model = parse(f"(float[1, 1, 2, 2] x, int64[1] n) => (float[] y) {{ {body} }}")
    return ortlet.InferenceSession(model.SerializeToString(), options)


def feeds(n):
    return {"x": np.ones((1, 1, 2, 2), np.float32), "n": np.array([n])}


@pytest.mark.parametrize("op", GREEDY)
def test_a_huge_value_is_refused_at_once(op):
    def attempt(trial):
        session = load(GREEDY[op], limit=2**30 - 1)
        (before,) = session.run(None, feeds(3))
        with pytest.raises(ortlet.Fail, match=f"{op} node.* would take .* bytes, and the limit is"):
            session.run(None, feeds(2**30))
        np.testing.assert_array_equal(session.run(None, feeds(3))[0], before)
        return "refused"

    assert run_trials(attempt, range(1)) == ({"refused": 1}, [])


@pytest.mark.parametrize(
    "body",
    [
        "p = Constant<value_ints=[1, 4]>() r = Reshape(x, p) y = RoiAlign<output_width=2147483648>(x, r, n)",
        "r = Constant<value=float[1, 5] {0, 0, 0, 1, 1}>() y = MaxRoiPool<pooled_shape=[65536, 65536]>(x, r)",
        'y = TfIdfVectorizer<mode="TF", min_gram_length=1, max_gram_length=1, max_skip_count=0, ngram_counts=[0], '
        "ngram_indexes=[1099511627776], pool_int64s=[1]>(n)",
    ],
)
def test_huge_bins_are_refused_before_python_tries_them(body):
    with pytest.raises(ortlet.Fail, match="would take"):
        load(body, limit=2**20).run(None, feeds(0))


def test_the_default_is_what_the_machine_has():
    with pytest.raises(ortlet.Fail, match=f"the limit is {default_memory_limit():,}"):
        load(GREEDY["Expand"]).run(None, feeds(2**50))


def test_the_limit_is_an_option():
    session = load(GREEDY["ConstantOfShape"], limit=4000)
    assert session.run(None, feeds(1000))[0].nbytes == 4000
    with pytest.raises(ortlet.Fail, match=r"shape \[1001\] would take 4,004 bytes, and the limit is 4,000"):
        session.run(None, feeds(1001))
    with pytest.raises(ortlet.InvalidArgument, match="must be a number of bytes, not '1 GB'"):
        load("y = Relu(x)", limit="1 GB")


def test_a_loop_cannot_accumulate_past_the_limit():
    body = "b (int64 i, bool go) => (bool on, float[] row) { on = Identity(go) row = Neg(x) }"
    session = load(f"s = Squeeze(n) y = Loop<body = {body}>(s, )", limit=1600)
    assert session.run(None, feeds(100))[0].nbytes == 1600
    with pytest.raises(ortlet.Fail, match="scan output 'row', after 101 iterations, would take 1,616 bytes"):
        session.run(None, feeds(10**12))


def test_what_a_cgroup_cannot_spare_is_refused(monkeypatch):
    session, spare = load(GREEDY["ConstantOfShape"]), [cgroups.Allowance(1 << 30, 50 << 20)]
    monkeypatch.setattr(limits, "memory_allowances", lambda: spare)
    with pytest.raises(ortlet.Fail, match=r"67,108,864 more bytes are needed.* the limit is 1,073,741,824"):
        session.run(None, feeds(16 << 20))
    spare.clear()
    assert session.run(None, feeds(16 << 20))[0].nbytes == 64 << 20


def test_a_steady_state_asks_the_system_nothing(monkeypatch):
    session = load(GREEDY["ConstantOfShape"])
    for _ in range(2):
        session.run(None, feeds(2 << 20))
    monkeypatch.setattr(limits, "memory_allowances", lambda: pytest.fail("it asked"))
    for _ in range(20):
        session.run(None, feeds(2 << 20))


def test_values_that_fit_only_one_at_a_time():
    body = GREEDY["Tile"].replace("y =", "a =") + " b = Softmax(a) c = Softmax(b) d = Add(a, c) y = ReduceSum(d)"
    with pytest.raises(ortlet.Fail, match="the values that this call needs at once"):
        load(body, limit=20_000).run(None, feeds(1000))


def test_shared_tables_that_unfold_to_a_billion_graphs():
    graph = handmade.graph(inputs=[])
    for _ in range(30):
        branches = [handmade.attribute(name, "GRAPH", graph) for name in ("then_branch", "else_branch")]
        graph = handmade.graph([handmade.node("If", [], ["y"], *branches)], inputs=[])
    with pytest.raises(ortlet.InvalidGraph, match="refer to the same bytes over and over"):
        ortlet.InferenceSession(handmade.file(graph))


def test_the_number_of_nodes(monkeypatch):
    monkeypatch.setattr(reader, "MAX_NODES", 2)
    nodes = [handmade.node("Relu", ["x"], [name]) for name in "abc"]
    reader.read_model(handmade.file(handmade.graph(nodes[:2])))
    with pytest.raises(ortlet.InvalidGraph, match="more than the 2 nodes"):
        reader.read_model(handmade.file(handmade.graph(nodes)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
@pytest.mark.parametrize("one_block", [True, False])
@pytest.mark.parametrize("rest", ["y = Relu(a)", "b = Softmax(a) y = ReduceSum(b)"], ids=["output", "temporary"])
def test_a_session_outlives_a_failed_allocation(rest, one_block):
    def attempt(trial):  # whose process may grow by 1 GiB
        session = load(f"{GREEDY['Tile'].replace('y =', 'a =')} {rest}", limit=2**40, one_block=one_block)
        (before,) = session.run(None, feeds(3))
        with pytest.raises(ortlet.Fail, match=r"could not allocate|out of memory"):
            session.run(None, feeds(2**28))
        np.testing.assert_array_equal(session.run(None, feeds(3))[0], before)
        return "refused"

    assert run_trials(attempt, range(1)) == ({"refused": 1}, [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_a_failed_allocation_outside_any_operator():
    def attempt(trial):
        one = handmade.tensor("w", DType.FLOAT, [1], bytes(4))
        with pytest.raises(ortlet.Fail, match="out of memory while loading"):
            ortlet.InferenceSession(handmade.file(handmade.graph(sparse=[handmade.sparse(one, [0], [3 << 27])])))
        session = ortlet.InferenceSession(parse("(float[N] x) => (float[N] y) { y = Neg(x) }").SerializeToString())
        for run in (session.run, session.run_with_ort_values):
            with pytest.raises(ortlet.Fail, match="out of memory while preparing"):
                run(None, {"x": np.broadcast_to(np.float32(1), 2**30)})
        assert session.run(None, {"x": [1.0]})[0] == -1
        return "refused"

    assert run_trials(attempt, range(1)) == ({"refused": 1}, [])
