"""Clusters whose centroid is the median of each feature: k-medians.

A median is found by counting, which needs no copy of the rows and adds up across blocks. Each pass draws a
histogram of the values still in question and keeps the bin that holds the median, until that bin has one value.
"""

import math

from xpcluster._algorithms import assignment
from xpcluster._algorithms.kmeans.centroids import CentroidClusters, Rounding
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._data.rows.base import add
from xpcluster._kernels.results import Assignment, Brackets, Histogram
from xpcluster._utils.arrays import Array, namespace, row_numbers_of, to_host

MIN_BINS, MAX_BINS = 4, 256
BIN_VALUES = 10  # A bin in two histograms that are being merged, and in the search for the median.
NO_WIDTH = 1e-300


class MedianClusters(CentroidClusters):
    def __init__(self, rows: Rows, centers: Array, rounded: Rounding) -> None:
        """Assign the rows. Centres are always kept rounded to the rows' own type, in which distances to them are taken.

        That costs nothing: any value between the middle two is as good a median.
        """
        super().__init__(rows, rounded(centers), rounded)

    def assign(self, centers: Array) -> None:
        table, self._state = self.rows.scan(_reassign, add, self._state, centers)
        self.costs, moved, self.weights = to_host(table).T
        self.cost, self.changed = float(self.costs.sum()), bool(moved.any())
        self.empty, self._weight = int((self.weights == 0).sum()), float(self.weights.sum())
        self.centers, self.shift = centers, float(self.rows.xp.sum((centers - self.centers) ** 2)) ** 0.5

    def centroids(self) -> Array:
        """Return the medians. Where the weight splits evenly between two values, that is midway."""
        xp, (k, d) = self.rows.xp, self.centers.shape
        bins = max(MIN_BINS, min(MAX_BINS, self.rows.n // k // 2, self.rows.batch_size(BIN_VALUES * k * d)))
        # Weights are counted in whole units, so sums are exact. A power of two keeps whole weights exact too.
        unit = 2.0 ** min(60 - math.frexp(self._weight)[1], 1000)
        # The first bins lie close round the old centre, which is seldom far from the new.
        reach = max(self.cost / self._weight / d / 2, NO_WIDTH)
        above = xp.full_like(self.centers, xp.inf)  # The least value beyond the bracket.
        brackets = Brackets(-above, above, self.centers - reach, xp.full_like(above, bins / (2 * reach)))
        below, total = xp.zeros_like(above, dtype=xp.int64), None
        while True:
            found = self.reduce(_histogram, _merge, unit, brackets, bins)
            running = below[..., None] + xp.cumulative_sum(found.counts, axis=2)
            total = running[..., -1] if total is None else total
            place = xp.sum(xp.astype(2 * running < total[..., None], xp.int64), axis=2, keepdims=True)
            through, inside, low, high = (xp.take_along_axis(part, place, axis=2)[..., 0] for part in (running, *found))
            later = row_numbers_of(found.counts[0, 0, :]) > place
            above, below = xp.minimum(above, xp.min(xp.where(later, found.least, xp.inf), axis=2)), through - inside
            low, high = xp.where(total > 0, low, self.centers), xp.where(total > 0, high, self.centers)
            if not xp.any(high - low > NO_WIDTH):
                return self.rounded(xp.where((2 * through == total) & (total > 0), low / 2 + above / 2, low))
            brackets = Brackets(low, high, low, bins / xp.maximum(high - low, NO_WIDTH))


def _reassign(block: Block, before: Assignment | None, centers: Array) -> tuple[Array, Assignment]:
    """Label a block's rows. Return each cluster's cost, newly joined weight and total weight, and the labels."""
    xp = block.xp
    labels, distances = assignment.nearest(block, centers)
    moved = xp.ones_like(distances) if before is None else xp.astype(labels != before.labels, xp.float64)
    return block.group_totals(xp.stack([distances, moved], axis=1), labels, centers.shape[0]), Assignment(labels)


def _histogram(block: Block, labels: Array, unit: float, brackets: Brackets, bins: int) -> Histogram:
    xp = block.xp
    counts = None if block.weights is None else xp.astype(xp.ceil(block.weights * unit), xp.int64)
    return block.kernels.group_histogram(block, labels, counts, brackets, bins)


def _merge(a: Histogram, b: Histogram) -> Histogram:
    xp = namespace(a.counts)
    return Histogram(a.counts + b.counts, xp.minimum(a.least, b.least), xp.maximum(a.greatest, b.greatest))
