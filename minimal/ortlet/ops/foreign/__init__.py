"""The operators that onnxruntime writes for its blocked layout."""

_NAMES = "AveragePool Conv GlobalAveragePool GlobalMaxPool MaxPool ReorderInput ReorderOutput Upsample"

MODULES = {"nchwc": " ".join(f"com.microsoft.nchwc.{name}" for name in _NAMES.split())}
