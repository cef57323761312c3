"""Misuses the nodes of the operators' own tests: other ranks, types, inputs and attributes, as a file might have them.

No converter stands in between, and operators that ONNX has no examples of are tried too. Each must work or say what is
wrong with it. This module is also the pytest plugin that gathers the nodes.
"""

import pickle
import subprocess
import sys
from collections import defaultdict
from inspect import Parameter
from random import Random

import numpy as np
import pytest
from tests.distributions import ROOT
from tests.ops import harness
from tests.robustness import campaign
from tests.robustness.edits import FLOATS, INTEGERS

import ortlet
from ortlet.plan import registry, signatures
from ortlet.runtime.executor import Executor
from ortlet.runtime.settings import Settings

CACHE = ROOT / "build" / "tested-nodes.pickle"
MAX_ELEMENTS, NODES_PER_TEST = 20_000, 3
DTYPES = ["float32", "float64", "float16", "int8", "uint8", "int32", "int64", "uint64", "bool", "complex64", "str"]
gathered = defaultdict(list)  # by operator: pairs of inputs and keywords for `make_model`


def pytest_configure():
    make_model, counts = harness.make_model, defaultdict(int)

    def gather(op, inputs, **keywords):
        result = make_model(op, inputs, **keywords)
        arrays = [x if x is None else np.asarray(x.array if type(x) is harness.Constant else x) for x in inputs]
        if all(x is None or x.size <= MAX_ELEMENTS for x in arrays):
            gathered[keywords.get("domain", ""), op].append((arrays, keywords))
        counts[op] += 1
        if counts[op] % NODES_PER_TEST == 0:
            pytest.skip("that is enough of this test")
        return result

    harness.make_model = gather


def pytest_sessionfinish():
    CACHE.parent.mkdir(exist_ok=True)
    CACHE.write_bytes(pickle.dumps(sorted(gathered.items())))


def tested_nodes():
    if not CACHE.exists():
        command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.robustness.misused", "tests/ops"]
        subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL)
    return pickle.loads(CACHE.read_bytes())


def integer(random):
    return random.choice(INTEGERS) if random.random() < 0.3 else random.randrange(-3, 7)


def other_array(x, random):
    if x is None or random.random() < 0.15:
        return np.ones([random.randrange(4) for _ in range(random.randrange(5))], "f") if x is None else None
    shape, x = list(x.shape), x.astype(str) if x.dtype.kind == "O" else x
    match random.randrange(6):
        case 0:
            return np.resize(x, shape[: random.randrange(len(shape) + 1)])
        case 1:
            shape.insert(random.randrange(len(shape) + 1), random.randrange(3))
        case 2 if shape:
            axis = random.randrange(len(shape))
            shape[axis] = random.choice([0, 1, shape[axis] + 1, 2 * shape[axis]])
        case 3 if x.size and x.dtype.kind in "fiu":
            x = x.copy()
            value = random.choice(FLOATS) if x.dtype.kind == "f" else integer(random)
            x.flat[random.randrange(x.size)] = np.array(value).astype(x.dtype)
        case _:
            return (x if x.dtype.isbuiltin == 1 and x.dtype.kind in "fiub" else np.ones(shape)).astype(
                random.choice(DTYPES)
            )
    return np.resize(x, shape)


def other_attribute(old, random):
    if isinstance(old, list | tuple | np.ndarray) and len(old) > 1 and random.random() < 0.8:
        new, place = list(old), random.randrange(len(old))
        if random.random() < 0.5 or not isinstance(new[place], int):
            return random.choice([new[1:], new + new[:1]])
        return [*new[:place], integer(random), *new[place + 1 :]]
    if isinstance(old, int) and random.random() < 0.9:
        return integer(random)
    numbers = [integer(random) for _ in range(random.randrange(1, 5))]
    return random.choice([None, integer(random), random.choice(FLOATS), "word", numbers, [0.5], ["word"]])


def attribute_defaults(domain, op, opset):
    function = registry.find_function(f"{domain}.{op}" if domain else op, opset)
    parameters = signatures.parameters_of(function) if function else ()
    named = {each.name: each.default for each in parameters if each.kind is Parameter.KEYWORD_ONLY}
    return {name: default for name, default in named.items() if name not in signatures.FROM_THE_REGISTRY}


def attempts_on(groups):
    def attempt(trial):
        random = Random(trial.number)
        (domain, op), nodes = random.choice(groups)
        inputs, keywords = (part.copy() for part in random.choice(nodes))
        defaults, notes = attribute_defaults(domain, op, keywords.get("opset", harness.OPSET)), []
        for _ in range(random.choice([1, 1, 2])):
            if defaults and random.random() < 0.35:
                name = random.choice(sorted(defaults))
                keywords[name] = other_attribute(keywords.get(name, defaults[name]), random)
                notes.append(f"{name}={keywords[name]}"[:60])
            elif not inputs or random.random() < 0.1:
                inputs = random.choice([inputs[:-1], [*inputs, other_array(None, random)]])
            elif random.random() < 0.15:  # what must agree may change together
                inputs = [x if x is None else other_array(x, Random(trial.number)) for x in inputs]
            else:
                place = random.randrange(len(inputs))
                inputs[place] = other_array(inputs[place], random)
        shapes = " ".join("-" if x is None else f"{x.dtype}{list(x.shape)}" for x in inputs)
        trial.note(subject=f"{op}: {'; '.join(notes)}; {shapes}")
        stored = random.random() < 0.5
        inputs[1:] = [harness.Constant(x) if stored and x is not None else x for x in inputs[1:]]
        try:
            model, feeds = harness.make_model(op, inputs, **keywords)
        except (TypeError, ValueError):
            return "not a model"
        try:
            with campaign.only_proper_errors():
                loaded = harness.Loaded(model)
                settings = Settings(one_block=False, reuse_memory=False, memory_limit=campaign.MEMORY_LIMIT)
                loaded.executor = Executor(loaded.graph, 1, lambda feeds: feeds, settings)
                tensors = {name: harness.to_tensor(x) for name, x in feeds.items()}
                if tensors and random.random() < 0.1:
                    name = random.choice(sorted(tensors))
                    tensors[name] = (tensors[name],) * random.randrange(3)  # a sequence
                loaded.executor.runner(tuple(loaded.graph.outputs)).run(tensors)
        except ortlet.OrtletError:
            return "refused"
        return "ran"

    return attempt


if __name__ == "__main__":
    args = campaign.make_parser(__doc__, 100_000).parse_args()
    campaign.main(attempts_on(tested_nodes()), args)
