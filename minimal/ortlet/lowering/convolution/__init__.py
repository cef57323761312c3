"""Convolution and pooling, with channels last."""
