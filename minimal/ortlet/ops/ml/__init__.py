"""The ai.onnx.ml domain: the models and the preprocessing of classical machine learning."""
