"""The choices that quantization offers. The command line needs them before it is worth importing onnx."""

PRECISIONS = ("int8", "int4", "float16")
