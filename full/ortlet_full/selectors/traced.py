"""Patterns that their actions find for themselves, by following a trail from the target."""

from collections.abc import Iterator
from functools import partial

from ortlet.graph.ir import Node, Selection
from ortlet.optimize.actions import activations, attention, dynamic, normalization  # noqa: F401 (they register)
from ortlet.optimize.matcher import TRACERS, Tracer, Trail
from ortlet.optimize.pattern import Declined, Mismatch
from ortlet_full.selectors.registry import selector


def nodes_on_trail(tracer: Tracer, target: Node) -> Iterator[Selection]:
    trail = Trail(target)
    try:
        tracer(trail)
    except (Declined, Mismatch):
        return
    yield Selection(target, tuple(node for node in trail.nodes if node is not target))


for _optimizer, _action, _targets, _tracer in TRACERS:
    selector(_optimizer, _action, *_targets)(partial(nodes_on_trail, _tracer))
