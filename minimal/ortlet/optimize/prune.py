"""Removes the weights that nothing needs any more."""

from ortlet.graph.ir import Graph


def remove_unused_initializers(graph: Graph) -> int:
    """Returns how many went, subgraphs included. One that the caller may override stays, since it is an input."""
    removed = 0
    for scope in graph.walk():
        unused = [value for value in scope.initializers if not (value.is_used or value.is_input)]
        for value in unused:
            del scope.initializers[value]
        removed += len(unused)
    return removed
