"""Random networks, in which tuned steps meet each other's layouts, under random settings."""

import numpy as np
import pytest
from onnx import helper
from tests.core.planning import assert_identical, pick, random_settings
from tests.ops.harness import Loaded, floats, make_graph_model, on_onnxruntime
from tests.runtime.graphs import Running

from ortlet.errors import InvalidArgument
from ortlet.runtime.executor import Executor
from ortlet.runtime.settings import Settings

CHANNELS = (1, 3, 8, 16, 20, 48)


class Network:
    """Each method adds a layer after the image `x`, and returns the name and shape of its result."""

    def __init__(self, rng, shape):
        self.rng, self.nodes, self.constants, self.shapes = rng, [], {}, {"x": shape}

    def add(self, op, *inputs, **attributes):
        name = f"v{len(self.nodes)}"
        for i, value in enumerate(inputs):
            if not isinstance(value, str):
                self.constants[f"{name}_{i}"] = value
        names = [value if isinstance(value, str) else f"{name}_{i}" for i, value in enumerate(inputs)]
        self.nodes.append(helper.make_node(op, names, [name], **attributes))
        return name

    def weights(self, *shape, fan_in=1):
        return (self.rng.normal(size=shape) / np.sqrt(fan_in)).astype(np.float32)

    def window(self, image):
        kernel = pick(self.rng, (1, 1), (1, 1), (3, 3), (3, 3), (5, 5), (1, 5), (7, 1), (2, 3))
        stride = pick(self.rng, 1, 1, 1, 1, 2)
        pads = [size // 2 for size in kernel] + [(size - 1) // 2 for size in kernel]
        return {"kernel_shape": kernel, "pads": pads, "strides": [stride] * 2}, [
            -(-extent // stride) for extent in image
        ]

    def conv(self, x, n, c, *image):
        groups = pick(self.rng, 1, 1, c, 2 - c % 2)
        outputs = pick(self.rng, c, c, groups * (2 if groups > 2 else pick(self.rng, *CHANNELS)))
        attributes, image = self.window(image)
        kernel = (c // groups, *attributes["kernel_shape"])
        w, bias = self.weights(outputs, *kernel, fan_in=np.prod(kernel)), self.weights(outputs)
        return self.add("Conv", x, w, *pick(self.rng, [], [bias]), group=groups, **attributes), (n, outputs, *image)

    def pool(self, x, n, c, *image):
        attributes, image = self.window(image)
        return self.add(pick(self.rng, "MaxPool", "AveragePool"), x, **attributes), (n, c, *image)

    def product(self, x, *shape):
        columns = pick(self.rng, shape[-1], 16, 1)
        return self.add("MatMul", x, self.weights(shape[-1], columns, fan_in=shape[-1])), (*shape[:-1], columns)

    def activation(self, x, *shape):
        return self.add(pick(self.rng, "Relu", "Relu", "Tanh", "HardSwish", "Softmax"), x), shape

    def combination(self, x, *shape):
        earlier = [name for name, other in self.shapes.items() if other == shape]
        constant = self.weights(*[pick(self.rng, 1, extent) for extent in shape])
        return self.add(pick(self.rng, "Add", "Add", "Max"), x, pick(self.rng, constant, *earlier)), shape

    def gate(self, x, *shape):
        mean = self.add("ReduceMean", x, pick(self.rng, [2, 3], [1], [0, 2], [3]))
        return self.add("Mul", self.add("Sigmoid", mean), x), shape

    def join(self, x, *shape):
        other = pick(self.rng, *[name for name, other in self.shapes.items() if other == shape])
        return self.add("Concat", x, other, axis=1), (shape[0], 2 * shape[1], *shape[2:])

    def transpose(self, x, *shape):
        order = pick(self.rng, (0, 1, 3, 2), (0, 3, 1, 2), (0, 2, 3, 1))
        return self.add("Transpose", x, perm=order), tuple(shape[axis] for axis in order)

    def slice(self, x, *shape):
        axis, step = int(self.rng.integers(4)), pick(self.rng, 1, 2, -1)
        start, stop = (shape[axis] // 3, 9999) if step > 0 else (-1, -9999)
        count = len(range(shape[axis])[start:stop:step])
        return self.add("Slice", x, [start], [stop], [axis], [step]), (*shape[:axis], count, *shape[axis + 1 :])

    def spread(self, x, *shape):
        return self.add("Expand", self.add("ReduceMax", x, [int(self.rng.integers(4))]), shape), shape

    def grow(self, length):
        layers = [self.conv, self.conv, self.activation, self.combination] * 2
        layers += [self.pool, self.product, self.gate, self.join, self.transpose, self.slice, self.spread]
        for _ in range(length):
            x = pick(self.rng, *list(self.shapes)[-pick(self.rng, 1, 1, 1, 4) :])
            layer = pick(self.rng, *layers) if np.prod(self.shapes[x]) < 500_000 else self.slice
            y, self.shapes[y] = layer(x, *self.shapes[x])
        names = list(self.shapes)[1:]
        return sorted({names[-1], pick(self.rng, *names), pick(self.rng, *names[-3:])})


@pytest.mark.parametrize("seed", range(60))
def test_random_networks(seed):
    rng = np.random.default_rng(seed)
    feeds = {"x": floats(pick(rng, 1, 1, 2), pick(rng, *CHANNELS), *[pick(rng, 1, 7, 30, 61, 90) for _ in range(2)])}
    network = Network(rng, feeds["x"].shape)
    outputs = network.grow(14)
    model = make_graph_model(network.nodes, feeds, outputs, network.constants)
    loaded = Loaded(model)
    results = loaded.run(feeds)
    for ours, theirs in zip(results, on_onnxruntime(model, feeds), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * max(abs(theirs).max(), 1), strict=True)
    for threads in (2, 3):
        loaded.executor = Executor(loaded.graph, threads, None, random_settings(rng))
        assert_identical(loaded.run(feeds), results)


@pytest.mark.parametrize("one_block", [True, False])
def test_bad_data_in_one_of_several_parallel_steps_fails_that_call_alone(one_block):
    graph = Running(
        """(float[] x, int64[] i, int64[] j, int64[] k) => (float[] y) {
            a = Gather(x, i) b = Gather(x, j) c = Gather(x, k) y = Concat<axis=0>(a, b, c)
        }""",
        threads=3,
        settings=Settings(parallel=True, one_block=one_block),
    )
    x, good = floats(5, 50_000), np.array([0, 1, 2])
    with pytest.raises(InvalidArgument, match=r"Gather.*77"):
        graph(x=x, i=good, j=np.array([0, 77, 2]), k=good)
    assert "ParallelGroup" in graph.steps({"x": x, "i": good, "j": good, "k": good})
    assert_identical(graph(x=x, i=good, j=good, k=good), [np.concatenate([x[:3]] * 3)])
