"""Steps that pass a large tensor on in bands give the same bits as when every tensor is kept whole."""

import numpy as np
import pytest
from onnx import helper
from tests.core.planning import assert_identical, execute, pick
from tests.ops.harness import check_model, floats, make_graph_model, to_tensor

from ortlet.lowering.axes import channels_first, channels_last
from ortlet.lowering.convolution.pooling import average_pool
from ortlet.ops.convolution.conv import conv
from ortlet.ops.convolution.pooling import max_pool

# A layer is a function of the plan and of all the tensors so far.


def pointwise(outputs):
    def layer(plan, *earlier):
        inputs = earlier[-1].shape[1]
        return conv(plan, earlier[-1], to_tensor(floats(outputs, inputs, 1, 1) / inputs), to_tensor(floats(outputs)))

    return layer


def depthwise(kernel_shape=(3, 3), **attributes):
    def layer(plan, *earlier):
        channels = earlier[-1].shape[1]
        w = to_tensor(floats(channels, 1, *kernel_shape) / 3)
        return conv(plan, earlier[-1], w, to_tensor(floats(channels)), group=channels, **attributes)

    return layer


def mapped(name, **parameters):
    return lambda plan, *earlier: plan.map(name, earlier[-1], **parameters)


def skip_connection(plan, *earlier):
    return plan.map("add", earlier[-1], next(x for x in earlier if x.shape == earlier[-1].shape))


def scale_rows(plan, *earlier):
    return plan.map("mul", earlier[-1], to_tensor(floats(earlier[-1].shape[2], 1)))


def random_window(rng, widest_padding):
    kernel = [pick(rng, 1, 2, 3, 3, 3, 5) for _ in range(2)]
    return {
        "kernel_shape": kernel,
        "strides": [pick(rng, 1, 1, 1, 1, 2, 3), pick(rng, 1, 1, 1, 2)],
        "dilations": pick(rng, (1, 1), (1, 1), (2, 1), (3, 2)),
        "pads": [pick(rng, size // 2, size // 2, 0, widest_padding or size - 1) for size in kernel * 2],
    }


def random_layer(rng):
    window = random_window(rng, 0)
    return pick(
        rng,
        *[pointwise(pick(rng, 8, 17, 32, 48, 70))] * 3,
        *[depthwise(**random_window(rng, pick(rng, 4, 4, 30)))] * 3,
        lambda plan, *earlier: max_pool(plan, earlier[-1], **window, outputs=[True])[0],
        lambda plan, *earlier: average_pool(plan, earlier[-1], **window, count_include_pad=1),
        pick(rng, mapped("clamp", p=-1, q=2), mapped("hard_swish", p=1 / 6, q=0.5), mapped("tanh")),
        pick(rng, skip_connection, scale_rows),
    )


def run_stack(layers, x, *, keep=(-1,), threads=1):
    """`keep` picks the tensors that are results, and so exist whole."""

    def record(plan, x):
        tensors = [channels_first(x)]
        for layer in layers:
            if min(tensors[-1].shape[2:]) >= 13:  # the widest window
                tensors.append(layer(plan, *tensors))
        return [channels_last(y) for y in (tensors if keep is None else [tensors[i] for i in keep])]

    return execute(record, x, threads=threads)


def check_stack(layers, x, thread_counts=(1, 2, 5)):
    whole = run_stack(layers, x, keep=None)
    assert "TiledFusion" not in whole.steps
    outcomes = [run_stack(layers, x, threads=threads) for threads in thread_counts]
    for outcome in outcomes:
        assert_identical(outcome.results, whole.results[-1:])
    return outcomes[0]


@pytest.mark.parametrize("seed", range(12))
def test_random_stacks(seed):
    rng, tiled = np.random.default_rng(seed), 0
    for _ in range(6):
        shape = pick(rng, (1, 101, 83, 24), (3, 50, 61, 19), (9, 21, 40, 32), (1, 700, 15, 16), (2, 14, 400, 20))
        layers = [random_layer(rng) for _ in range(rng.integers(2, 10))]
        tiled += "TiledFusion" in check_stack(layers, floats(*shape)).steps
    assert tiled


INVERTED_RESIDUAL = [
    pointwise(96),
    mapped("clamp", p=0, q=6),
    depthwise(pads=[1] * 4),
    mapped("hard_swish", p=1 / 6, q=0.5),
    pointwise(16),
    skip_connection,
]


def test_a_large_block_is_one_step_whose_expansion_never_exists():
    outcome = check_stack(INVERTED_RESIDUAL, floats(1, 112, 112, 16))
    assert outcome.steps == ["TiledFusion"]
    assert outcome.segment.arena_bytes < 112 * 112 * 96 * 4 / 4


def test_sizes_on_both_sides_of_the_threshold():
    tiled = [
        "TiledFusion" in check_stack(INVERTED_RESIDUAL, floats(1, rows, 30, 16)).steps for rows in range(13, 150, 9)
    ]
    assert not tiled[0]
    assert tiled[-1]


@pytest.mark.parametrize("kept", [1, 2, 3, 4, 5])
def test_a_tensor_that_is_also_a_result_exists_whole(kept):
    x = floats(1, 80, 80, 16)
    whole = run_stack(INVERTED_RESIDUAL, x, keep=None).results
    results = run_stack(INVERTED_RESIDUAL, x, keep=(kept, -1), threads=2).results
    assert_identical(results, [whole[kept], whole[-1]])


@pytest.mark.parametrize("pads", [(70, 0, 0, 0), (0, 0, 70, 0), (40, 1, 40, 1)])
@pytest.mark.parametrize("stride", [1, 7])
def test_bands_that_lie_wholly_in_the_padding(pads, stride):
    layers = [pointwise(32), depthwise(pads=pads), depthwise(pads=pads, strides=(stride, 1)), pointwise(8)]
    assert "TiledFusion" in check_stack(layers, floats(3, 40, 60, 8)).steps


def test_more_layers_than_a_tiled_fusion_holds():
    layers = [mapped("tanh"), *[depthwise(pads=[1] * 4)] * 14]
    assert check_stack(layers, floats(1, 600, 30, 16)).steps.count("TiledFusion") >= 2


def test_against_onnxruntime():
    nodes = [
        helper.make_node("Conv", ["x", "expand"], ["a"]),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "filter"], ["c"], group=48, pads=[2] * 4, strides=[2, 2]),
        helper.make_node("MaxPool", ["c"], ["d"], kernel_shape=[3, 3], pads=[1] * 4),
        helper.make_node("Conv", ["d", "project"], ["y"]),
    ]
    weights = {"expand": floats(48, 8, 1, 1), "filter": floats(48, 1, 5, 5), "project": floats(8, 48, 1, 1) / 100}
    feeds = {"x": floats(2, 8, 120, 90)}
    assert "TiledFusion" in check_model(make_graph_model(nodes, feeds, ["y"], weights), feeds, atol=1e-4).steps(feeds)
