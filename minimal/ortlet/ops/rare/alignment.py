"""The cheapest path through a matrix, by which Whisper finds the time of each word."""

from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import INT32
from ortlet.errors import InvalidArgument
from ortlet.ops.rare.arrays import Array, in_numpy, np
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.DynamicTimeWarping")
def dynamic_time_warping(plan: Plan, costs: Tensor) -> Tensor:
    if costs.rank < 2 or costs.shape[:-2] not in ((), (1,)) or costs.dtype.kind != "f":
        raise InvalidArgument(f"{costs} is not one matrix of costs")
    rows, columns = costs.shape[-2:]
    plan.require_memory("the totals of its paths", 8 * (rows + 1) * (columns + 1))
    return in_numpy(plan, _cheapest_path, INT32, costs.reshape(rows, columns))


def _cheapest_path(costs: Array) -> Array:
    """The rows and the columns that it passes. The cells of an antidiagonal do not depend on each other."""
    rows, columns = costs.shape
    totals = np.full((rows + 1, columns + 1), np.inf, costs.dtype)
    totals[0, 0] = 0
    descends, advances = np.zeros((2, rows, columns), bool)
    for diagonal in range(rows + columns - 1 if costs.size else 0):
        i = np.arange(max(0, diagonal - columns + 1), min(rows, diagonal + 1))
        j = diagonal - i
        corner, above, left = totals[i, j], totals[i, j + 1], totals[i + 1, j]
        # As in Whisper, any tie goes to the left, even one between the other two.
        from_corner, from_above = (corner < above) & (corner < left), (above < corner) & (above < left)
        totals[i + 1, j + 1] = costs[i, j] + np.select([from_corner, from_above], [corner, above], left)
        descends[i, j], advances[i, j] = from_corner | from_above, ~from_above
    path, row, column = [], rows - 1, columns - 1
    while row >= 0 and column >= 0:
        path.append((row, column))
        row, column = row - int(descends[row, column]), column - int(advances[row, column])
    return np.array(path[::-1]).reshape(-1, 2).T
