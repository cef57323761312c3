"""A convolution and the activation after it."""

from collections.abc import Iterator

from ortlet.graph.ir import Node, Selection
from ortlet.optimize.actions.conv import OPTIMIZER
from ortlet_full.selectors.registry import follower, selector


@selector(OPTIMIZER, "ConvAct", "Conv")
def conv_and_activation(conv: Node) -> Iterator[Selection]:
    yield Selection(conv, outputs=(follower(conv),))
