import numpy as np
import pytest


@pytest.fixture
def fed(ortlet, save):
    """`fed(type, words...)` is what an input of that type gets, and the line that says how it was made."""

    def run(declared, *words):
        model = save(f"({declared} x) => ({declared} y) {{ y = Identity(x) }}")
        line = ortlet.lines("run", model, *words, "-o", "y.npy")[1]
        return np.load("y.npy"), line

    return run


@pytest.fixture
def refusal(ortlet, save):
    return lambda declared, *words: ortlet.message(
        "run", save(f"({declared} x) => ({declared} y) {{ y = Identity(x) }}"), *words
    )
