"""Operators that are defined by those of other families: older forms of them, and onnxruntime's blocked layout."""
