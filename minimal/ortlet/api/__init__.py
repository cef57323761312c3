"""onnxruntime's Python API. Its public names are those that `ortlet` exports."""
