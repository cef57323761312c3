"""Replays the optimizations that were saved in a model."""

from collections.abc import Set
from typing import NamedTuple

from ortlet.graph.ir import Graph
from ortlet.optimize import actions


class ReplayCounts(NamedTuple):
    replayed: int
    skipped: int


def replay(graph: Graph, *, disabled: Set[str] = frozenset()) -> ReplayCounts:
    """Applies or skips every record of a graph and its subgraphs. `disabled` names optimizers to skip.

    Records overlap and the first one wins, so they run in the optimizers' order, which is not the file's.
    """
    rank = {name: position for position, name in enumerate(actions.OPTIMIZERS) if name not in disabled}
    saved = replayed = 0
    for scope in graph.walk():
        records, scope.records = scope.records, []
        saved += len(records)
        enabled = [record for record in records if record.optimizer in rank]
        for record in sorted(enabled, key=lambda record: rank[record.optimizer]):
            replayed += actions.apply(record, scope)
    return ReplayCounts(replayed, saved - replayed)
