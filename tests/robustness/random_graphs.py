"""Runs random graphs of 5 to 40 nodes on one session with changing shapes, and holds the results against NumPy's.

Values are shared, some are float16, and inputs have NaNs and axes of 0 and 1. The oracle works in float64, and again
with noise in place of each rounding: how far that moves a result says how closely ortlet must match it.
"""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tests.api.option_sets import OPTION_SETS, options_for
from tests.robustness import campaign
from tests.robustness.graph_steps import KINDS, Step, one_of
from tests.runtime.graphs import model

import ortlet

NOISE = {"float": 1e-6, "float16": 1e-3}  # twice the rounding error of float16, and what a long sum has in float32
NOISY_RUNS, SAFETY = 3, 8
LARGEST, MAX_ELEMENTS = 200, 300_000  # so that no square overflows float16, and the oracle stays quick
NUMPY_TYPES = {"float": np.float32, "float16": np.float16}


class Value(NamedTuple):
    name: str
    type: str
    is_exact: bool
    runs: list  # for each call, the oracle's result and then its noisy ones


class RandomGraph:
    def __init__(self, random):
        self.random, self.lines, self.constants = random, [], {}
        channels, is_large = one_of(random, 1, 3, 8, 16), random.random() < 0.1
        sizes = [(random.integers(4), *random.integers(1, 10, 2)) for _ in range(3)]
        sizes += [(1, 1, 1), (1, 64, 100) if is_large else (2, 12, 17), sizes[0]]  # the last finds its plan made
        self.inputs = [
            self._input("x", [(n, channels, h, w) for n, h, w in sizes]),
            self._input("z", [(n, h - 1, channels) for n, h, _ in sizes]),
        ]
        self.values, wanted = list(self.inputs), random.integers(5, 41)
        while (nodes := self.count_nodes(self.lines)) < wanted:
            self._try_step(wanted - nodes)
        made = self.values[len(self.inputs) :]
        unread = [value for value in made if len(re.findall(rf"\b{value.name}\b", " ".join(self.lines))) == 1]
        self.outputs = list({value.name: value for value in [*unread, one_of(random, *made)]}.values())

    @staticmethod
    def count_nodes(lines):
        return sum(line.count(" = ") for line in lines)

    def _input(self, name, shapes):
        random, runs = self.random, []
        for shape in shapes:
            x = np.round(random.normal(size=shape) * 64) / 64
            if x.size and random.random() < 0.3:
                x.flat[random.integers(x.size)] = np.nan
            runs.append([x] * (1 + NOISY_RUNS))
        return Value(name, one_of(random, "float", "float", "float16"), True, runs)

    def _try_step(self, most_nodes):
        random, prefix = self.random, f"v{len(self.values)}"
        a = self.values[-1] if random.random() < 0.6 else one_of(random, *self.values)
        b = one_of(random, *[value for value in self.values if value.type == a.type])
        try:
            if random.random() < 0.06:
                kind = "float16" if a.type == "float" else "float"
                step = Step(f"$y = Cast<to={1 if kind == 'float' else 10}>($a)", lambda a: a, kind == "float16")
            else:
                kind, step = a.type, one_of(random, *KINDS)(random, a.runs[0][0].shape)
            operands = [a, b] if "$b" in step.text else [a]
            are_exact = all(value.is_exact for value in operands)
            if self.count_nodes([step.text]) > most_nodes or (step.compares and not are_exact):
                return
            runs = [self._evaluate(step, kind, call) for call in zip(*[value.runs for value in operands])]
        except (ValueError, IndexError, ZeroDivisionError, MemoryError):  # it does not suit the shapes of every call
            return
        self.lines.append(step.text.replace("$a", a.name).replace("$b", b.name).replace("$", prefix))
        for name, constant in step.constants.items():
            array = np.asarray(constant)
            self.constants[prefix + name] = array.astype(NUMPY_TYPES[kind]) if array.dtype.kind == "f" else array
        self.values.append(Value(prefix + "y", kind, are_exact and not step.rounds, runs))

    def _evaluate(self, step, kind, operands):
        exact = np.asarray(step.meaning(*[runs[0] for runs in operands]))
        if exact.size > MAX_ELEMENTS or exact.ndim > 6 or (peak := _peak(exact)) > LARGEST:
            raise ValueError("it is too large")
        noise = step.rounds * NOISE[kind] * (1 + peak + max(_peak(runs[0]) for runs in operands))
        noisy = [np.asarray(step.meaning(*arrays)) for arrays in zip(*[runs[1:] for runs in operands])]
        return [exact, *[y + self.random.uniform(-noise, noise, y.shape) if noise else y for y in noisy]]

    def model(self):
        inputs = [f"{value.type}[{', '.join('?' * value.runs[0][0].ndim)}] {value.name}" for value in self.inputs]
        outputs = [f"{value.type}[] {value.name}" for value in self.outputs]
        return model(f"({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {' '.join(self.lines)} }}", **self.constants)

    def check(self, session):
        for call in range(len(self.inputs[0].runs)):
            feeds = {value.name: value.runs[call][0].astype(NUMPY_TYPES[value.type]) for value in self.inputs}
            for value, actual in zip(self.outputs, session.run(None, feeds), strict=True):
                exact, *noisy = value.runs[call]
                what = f"{value.name} for {[x.shape for x in feeds.values()]}"
                assert (actual.shape, actual.dtype) == (exact.shape, NUMPY_TYPES[value.type]), f"{what}: {actual!r}"
                tolerance = SAFETY * max(_peak(y - exact) for y in noisy)
                np.testing.assert_allclose(actual.astype(float), exact, 0, tolerance, err_msg=what)


def _peak(x):
    return np.fmax.reduce(abs(x), None, initial=0)


def attempt(trial):
    random = np.random.default_rng(trial.number)
    with np.errstate(all="ignore"):
        graph = RandomGraph(random)
    option_set, is_optimized = one_of(random, *OPTION_SETS, *[None] * len(OPTION_SETS)), random.random() < 0.6
    trial.note(subject="\n".join([f"with {option_set}, {'' if is_optimized else 'not '}optimized", *graph.lines]))
    with tempfile.TemporaryDirectory() as folder:
        options = options_for(option_set, Path(folder)) if option_set else ortlet.SessionOptions()
        if not is_optimized:
            options.graph_optimization_level = ortlet.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = ortlet.InferenceSession(graph.model().SerializeToString(), options)
        graph.check(session)
        session.end_profiling()
    return "agrees"


if __name__ == "__main__":
    campaign.main(attempt, campaign.make_parser(__doc__, 10_000).parse_args())
