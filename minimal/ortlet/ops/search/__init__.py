"""onnxruntime's operators that generate whole sequences, by running a decoder that they hold as a subgraph."""
