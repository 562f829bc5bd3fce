"""Clusters whose centroid is their mean, with running sums that give each one's mean and cost.

Only rows that change cluster touch the sums. These are taken about an anchor near the cluster, not about zero: at 1e9,
squares about zero have no digits left for the spread.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from xpcluster._algorithms.kmeans.centroids import CentroidClusters, Rounding
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._data.rows.base import add
from xpcluster._kernels.results import WEIGHT, Assignment
from xpcluster._kernels.transform import NO_LENGTH
from xpcluster._utils.arrays import Array, squared_norms, to_host

# How a block's rows are given to centres, knowing how they were last time.
Rule: TypeAlias = Callable[[Block, Array, Assignment | None], Assignment]


def to_nearest(block: Block, centers: Array, previous: Assignment | None) -> Assignment:
    """Give each row to its nearest centre. This is the usual `Rule`."""
    return block.kernels.nearest(block, centers, previous)


class MeanClusters(CentroidClusters):
    def __init__(self, rows: Rows, centers: Array, rounded: Rounding, rule: Rule = to_nearest) -> None:
        self._anchors, self._rule = centers, rule
        self._sums: Array = None
        super().__init__(rows, centers, rounded)

    def assign(self, centers: Array) -> None:
        change, self._state = self.rows.scan(_reassign, add, self._state, self._rule, centers, self._anchors)
        before, self.centers = self.centers, centers
        inexact, moved_weight, squared_shift = self._add(self._sums, change, before)
        self.changed, self.shift = moved_weight > 0, squared_shift**0.5
        if inexact:
            self._sum_afresh()

    def centroids(self) -> Array:
        return self._means

    def _add(self, sums: Array | None, change: Array, before: Array) -> list[float]:
        """Bring the means and the cost up to date, in one host read. Return the totals of the other figures."""
        sums = self.rows.xp.zeros_like(change) if sums is None else sums
        found = self.rows.kernels.group_moments(sums, change, self._anchors, self.centers, before)
        self._sums, self._means, figures = found.sums, found.means, to_host(found.figures)
        cost, empty, *others = np.add.reduce(figures, axis=1).tolist()
        self.weights, self.costs = found.sums[:, WEIGHT], figures[0]
        self.cost, self.empty = max(cost, 0.0) * self.rows.metric.factor, int(empty)
        return list(others)

    def _sum_afresh(self) -> None:
        """Sum all rows again, about their means. Where those were poor, the next round has better ones."""
        xp, again = self.rows.xp, True
        while again:
            # A mean that is all rounding is taken as 0, which these rounds would only creep towards.
            self._anchors = xp.where(xp.abs(self._means) < 2.0**-44 * xp.abs(self._anchors), 0.0, self._means)
            inexact = self._add(None, self.reduce(sums_about, add, self._anchors), self.centers)[0]
            again = bool(inexact and xp.any(self._means != self._anchors))


class DirectionClusters(MeanClusters):
    """Clusters of rows on the unit sphere, whose centroid is the mean's direction (Dhillon and Modha, 2001)."""

    def centroids(self) -> Array:
        xp, means = self.rows.xp, super().centroids()
        return self.rows.transform.to_sphere(xp.where(squared_norms(means)[:, None] > NO_LENGTH, means, self.centers))


def sums_about(block: Block, labels: Array, anchors: Array) -> Array:
    """Return each cluster's sums about its anchor, as `group_sum` lays them out."""
    return block.kernels.group_sum(block, anchors, labels, None)


def _reassign(
    block: Block, before: Assignment | None, rule: Rule, centers: Array, anchors: Array
) -> tuple[Array, Assignment]:
    """Label a block's rows. Return the change in each cluster's sums, and the new assignment."""
    after = rule(block, centers, before)
    return block.kernels.group_sum(block, anchors, after.labels, before and before.labels), after
