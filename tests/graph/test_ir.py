import pytest

from ortlet.errors import InvalidGraph
from ortlet.graph.ir import Graph, Node, Value


def negate(graph, source, target):
    return graph.add(Node("Neg", [source], [target], version=13))


def test_a_long_chain_sorts_without_recursion():
    graph, values = Graph(), [Value(str(index)) for index in range(20_000)]
    nodes = [negate(graph, values[index - 1], values[index]) for index in range(len(values) - 1, 0, -1)]
    assert graph.sorted_nodes() == nodes[::-1]
    assert graph.sorted_nodes([values[2]]) == [nodes[-1], nodes[-2]]


def test_a_cycle_is_refused():
    graph, a, b = Graph(), Value("a"), Value("b")
    negate(graph, a, b)
    negate(graph, b, a)
    with pytest.raises(InvalidGraph, match="cycle through the Neg node"):
        graph.sorted_nodes()


def test_what_a_subgraph_reads_comes_first_and_is_released_with_it():
    graph, branch, x, outer = Graph(), Graph(), Value("x"), Value("outer")
    branch.add_output(negate(branch, outer, Value("inner")).outputs[0])
    owner = graph.add(Node("If", [x], [Value("y")], {"then_branch": branch}, version=13))
    source = negate(graph, x, outer)
    assert graph.sorted_nodes() == [source, owner]
    graph.remove(owner)
    assert not outer.is_used
