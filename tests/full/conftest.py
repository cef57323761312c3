import pytest


@pytest.fixture
def every_kernel(monkeypatch):
    """Converts as if ortlet had a kernel for each operator, so that a test does not depend on which it has."""
    monkeypatch.setattr("ortlet_full.converter.pipeline.require_supported", lambda graph: None)
    monkeypatch.setattr("ortlet_full.onnx_io.importer.is_supported", lambda node: node.domain != "local")
