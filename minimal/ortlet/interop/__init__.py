"""Tensors from and to Python's arrays, buffers and lists, and NumPy's files."""
