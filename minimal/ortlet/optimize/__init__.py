"""From a graph to a better one, at load. The converter shares it."""
