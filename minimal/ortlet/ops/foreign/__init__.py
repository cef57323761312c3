"""The operators that onnxruntime writes for its blocked layout."""
