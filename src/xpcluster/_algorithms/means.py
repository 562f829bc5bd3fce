"""Groups whose middle is their mean, with running sums that give each group's mean and cost.

Only rows that change group touch the sums. These are taken about an anchor near the group, not about zero: at 1e9,
squares about zero have no digits left for the spread.
"""

from xpcluster._algorithms.groups import Groups
from xpcluster._arrays import Array, row_products, squared_norms, to_host
from xpcluster._kernels.block import OFFSETS, SQUARES, SQUARES_TRAFFIC, WEIGHT, WEIGHT_TRAFFIC, Block
from xpcluster._kernels.space import NO_LENGTH
from xpcluster._rows import Membership, Rows
from xpcluster._rows.base import add, reads_few_rows

# A sum carries rounding in proportion to all that has passed through it. Once that is this many times what is
# left, 16 of its 53 bits are noise, and it is summed afresh.
WEAR = 2.0**16
TINY = 1e-290  # Below this, float64 itself runs out of digits.


class MeanGroups(Groups):
    def __init__(self, rows: Rows, centers: Array) -> None:
        self._anchors = centers
        self._sums: Array = 0.0
        super().__init__(rows, centers)

    def assign(self, centers: Array) -> None:
        change, self._state = self.rows.scan(_reassign, add, self._state, centers, self._anchors)
        self._sums = self._sums + change
        moves = change[:, WEIGHT_TRAFFIC], squared_norms(centers - self.centers)
        self.centers = centers
        worn, traffic, squared_shift = self._read(*moves)
        self.changed, self.shift = traffic > 0, squared_shift**0.5
        if worn:
            self._recount()

    def middles(self) -> Array:
        return self._means

    def _read(self, *others: Array) -> list[float]:
        """Work out means and cost from the sums. In one host read, total the worn sums and each of `others`."""
        xp, sums = self.rows.xp, self._sums
        self.weights, offsets = sums[:, WEIGHT], sums[:, OFFSETS:]
        blurred = sums[:, WEIGHT_TRAFFIC] > WEAR * self.weights
        vacant = blurred | (self.weights == 0)
        steps = offsets / xp.where(vacant, xp.inf, self.weights)[:, None]
        spreads = sums[:, SQUARES] - row_products(steps, offsets)
        self._means = xp.where(vacant[:, None], self.centers, self._anchors + steps)
        # Not by way of the means, whose own rounding matters where the spread is a few units in their last place.
        self.costs = spreads + self.weights * squared_norms(self.centers - self._anchors - steps)
        worn = blurred | (sums[:, SQUARES_TRAFFIC] > WEAR * spreads + TINY)
        columns = [self.costs, xp.astype(vacant, xp.float64), xp.astype(worn, xp.float64), *others]
        cost, empty, *rest = to_host(xp.sum(xp.reshape(xp.concat(columns), (len(columns), -1)), axis=1)).tolist()
        self.cost, self.empty = max(cost, 0.0) * self.rows.space.metric.factor, int(empty)
        return list(rest)

    def _recount(self) -> None:
        """Sum all rows afresh about their means. Where those were poor, the next round has better ones."""
        xp, worn, progress = self.rows.xp, 1.0, 1.0
        while worn and progress:
            # A mean that is all rounding is taken as 0, which these rounds would only creep towards.
            self._anchors = xp.where(xp.abs(self._means) < 2.0**-44 * xp.abs(self._anchors), 0.0, self._means)
            self._sums = self.inspect(_sum_afresh, add, self._anchors)
            (worn,) = self._read()
            progress = worn and bool(xp.any(self._means != self._anchors))


class DirectionGroups(MeanGroups):
    """For rows on the unit sphere, where the middle is the mean's direction (Dhillon and Modha, 2001)."""

    def middles(self) -> Array:
        xp, space, means = self.rows.xp, self.rows.space, super().middles()
        if space.blanks:  # The middle has no direction if the rows that have none outweigh the pull of the rest.
            pulls = means[:, :-1]
            return space.to_sphere(xp.where(squared_norms(pulls)[:, None] >= means[:, -1:] ** 2, pulls, 0.0))
        return space.to_sphere(xp.where(squared_norms(means)[:, None] > NO_LENGTH, means, self.centers))


@reads_few_rows
def _reassign(block: Block, before: Membership | None, centers: Array, anchors: Array) -> tuple[Array, Membership]:
    previous, cache = before or (None, None)
    labels, cache = block.kernels.nearest(block, centers, cache)
    return block.kernels.group_sum(block, anchors, labels, previous), Membership(labels, cache)


def _sum_afresh(block: Block, labels: Array, anchors: Array) -> Array:
    return block.kernels.group_sum(block, anchors, labels, None)
