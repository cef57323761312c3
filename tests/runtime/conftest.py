import pytest

from ortlet.plan import registry


@pytest.fixture
def define(monkeypatch):
    """`@define` makes a function an operator, under its own name, for the length of a test."""
    functions, find_function = {}, registry.find_function
    monkeypatch.setattr(registry, "find_function", lambda name, at: functions.get(name) or find_function(name, at))
    monkeypatch.setattr(registry, "_definition", registry._definition.__wrapped__)  # without its cache
    return lambda function: functions.setdefault(function.__name__, function)
