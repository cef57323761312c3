"""Operators on quantized tensors, whose integers stand for (integer - zero point) * scale."""
