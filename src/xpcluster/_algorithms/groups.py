"""Rows divided among centres, with running sums that give each group's mean and cost.

Only rows that change group touch the sums. These are taken about an anchor near the group, not about zero: at 1e9,
squares about zero have no digits left for the spread.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from xpcluster._arrays import Array, squared_norms, to_host
from xpcluster._kernels.block import OFFSETS, SQUARES, SQUARES_TRAFFIC, WEIGHT, WEIGHT_TRAFFIC, Block
from xpcluster._rows import Rows, State
from xpcluster._rows.base import add

# A sum carries rounding in proportion to all that has passed through it. Once that is this many times what is
# left, 16 of its 53 bits are noise, and it is summed afresh.
WEAR = 2.0**16
TINY = 1e-290  # Below this, float64 itself runs out of digits.


class Membership(NamedTuple):
    labels: Array
    cache: Any


class Groups:
    centers: Array
    means: Array  # Of each group's rows; an empty group's is its centre.
    cost: float  # The weighted sum of squared distances from rows to their centres.
    empty: int  # How many groups have no row of any weight.
    changed: bool  # Whether the last `assign` moved a row.
    shift: float  # How far it moved the centres: the root of the summed squares.

    def __init__(self, rows: Rows, centers: Array) -> None:
        self.rows, self.centers, self._anchors = rows, centers, centers
        self._state: State = None
        self._sums: Array = 0.0
        self.assign(centers)

    @property
    def weights(self) -> Array:
        return self._sums[:, WEIGHT]

    def labels(self) -> Array:
        return self.rows.collect(self._state, lambda membership: membership.labels)

    def assign(self, centers: Array) -> None:
        """Give each row to the nearest of these centres."""
        xp = self.rows.xp
        change, self._state = self.rows.scan(_reassign, add, self._state, centers, self._anchors)
        self._sums = self._sums + change
        moves = xp.sum(change[:, WEIGHT_TRAFFIC]), xp.sum((centers - self.centers) ** 2)
        self.centers = centers
        worn, traffic, squared_shift = self._read(*moves)
        self.changed, self.shift = traffic > 0, squared_shift**0.5
        while worn:
            self._recount()
            (worn,) = self._read()

    def inspect(self, function: Callable[..., Any], combine: Callable[[Any, Any], Any], *shared: Any) -> Any:
        """Combine `function(block, labels, *shared)` over the blocks."""
        result, self._state = self.rows.scan(_inspect, combine, self._state, function, *shared)
        return result

    def _read(self, *others: Array) -> list[float]:
        """Work out means and cost from the sums. Return how many sums are worn, and `others`, in one host read."""
        xp, sums = self.rows.xp, self._sums
        weights, offsets = self.weights, sums[:, OFFSETS:]
        blurred = sums[:, WEIGHT_TRAFFIC] > WEAR * weights
        vacant = blurred | (weights == 0)
        steps = offsets / xp.where(vacant, xp.inf, weights)[:, None]
        spreads = sums[:, SQUARES] - xp.sum(steps * offsets, axis=1)
        self.means = xp.where(vacant[:, None], self.centers, self._anchors + steps)
        # By way of the anchors: a mean itself is rounded, which matters where the spread is a few units in its last place.
        costs = spreads + weights * squared_norms(self.centers - self._anchors - steps)
        worn = blurred | (sums[:, SQUARES_TRAFFIC] > WEAR * spreads + TINY)
        counts = xp.sum(xp.astype(xp.stack([vacant, worn]), xp.float64), axis=1)
        cost, empty, *rest = to_host(xp.stack([xp.sum(costs), counts[0], counts[1], *others])).tolist()
        self.cost, self.empty = max(cost, 0.0), int(empty)
        return list(rest)

    def _recount(self) -> None:
        """Sum all rows afresh about their means. Where those were poor, the next round has better ones."""
        xp = self.rows.xp
        # A mean that is all rounding is taken as 0, which rounds of recounting would only creep towards.
        self._anchors = xp.where(xp.abs(self.means) < 2.0**-44 * xp.abs(self._anchors), 0.0, self.means)
        self._sums = self.inspect(_sum_afresh, add, self._anchors)


def _reassign(block: Block, before: Membership | None, centers: Array, anchors: Array) -> tuple[Array, Membership]:
    previous, cache = before or (None, None)
    labels, cache = block.kernels.nearest(block, centers, cache)
    return block.kernels.group_sum(block, anchors, labels, previous), Membership(labels, cache)


def _inspect(block: Block, state: Membership, function: Callable[..., Any], *shared: Any) -> tuple[Any, Membership]:
    return function(block, state.labels, *shared), state


def _sum_afresh(block: Block, labels: Array, anchors: Array) -> Array:
    return block.kernels.group_sum(block, anchors, labels, None)
