"""Regular expressions with the meaning that RE2 gives them, which is ONNX's."""
