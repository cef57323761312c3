"""From ONNX to ortlet's graph."""

from ortlet_full.onnx_io.importer import import_model
from ortlet_full.onnx_io.source import Source, Supplied, source_path

__all__ = ["Source", "Supplied", "import_model", "source_path"]
