"""From the bytes of an ORT file to a graph."""
