"""What the other packages share: arrays, ONNX's messages, and writing files."""
