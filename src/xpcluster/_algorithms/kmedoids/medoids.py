"""What all k-medoids methods share: clusters whose centres are rows, and the record of a descent."""

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._algorithms.clusters import Callback, Clusters, Iteration
from xpcluster._algorithms.empty_clusters import refill_empty
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._data.rows.base import add
from xpcluster._utils.arrays import Array, HostArray, slices, to_host

SHIFT_BATCH = 64


class Descent:
    """The medoids so far, and the iterations that led to them. The callback gets the medoids' row numbers."""

    def __init__(self, rows: Rows, medoids: HostArray, callback: Callback | None) -> None:
        self.medoids, self.history = medoids, list[Iteration]()
        self._rows, self._callback = rows, callback

    @property
    def cost(self) -> float:
        return self.history[-1].cost

    def add(self, medoids: HostArray, cost: float) -> None:
        """Record an iteration. Its shift is the sum of the distances from each medoid to the one that replaced it."""
        moved, shift = np.flatnonzero(medoids != self.medoids), 0.0
        for slots in (moved[at] for at in slices(len(moved), SHIFT_BATCH)):
            shift += float(np.trace(assignment.between(self._rows, self.medoids[slots], medoids[slots]), dtype=float))
        self.medoids = medoids
        self.history.append(Iteration(cost, shift))
        if self._callback:
            self._callback(len(self.history), medoids, self.history[-1])


class MedoidClusters(Clusters):
    """Rows divided among medoids. One that is left with no row, as one that repeats another is, is replaced."""

    sizes: HostArray  # In rows.

    def __init__(self, rows: Rows, medoids: HostArray) -> None:
        super().__init__(rows)
        self.medoids = medoids
        self.changed = np.zeros(len(medoids), bool)  # Set for each cluster that gains or loses a row.
        self.assign(rows.take(medoids))
        refill_empty(self)

    def assign(self, centers: Array) -> None:
        (self.weights, costs, self.sizes, moves), self._state = self.rows.scan(_assign, add, self._state, centers)
        self.centers, self.cost, self.empty = centers, float(costs.sum()), int(np.count_nonzero(self.weights == 0))
        self.changed |= moves > 0

    def move(self, slots: HostArray, row_numbers: HostArray) -> None:
        new = ~np.isin(row_numbers, self.medoids)  # Rounding may put a medoid just off itself, and so farthest.
        self.medoids = self.medoids.copy()
        self.medoids[slots[new]] = row_numbers[new]
        self.assign(self.rows.take(self.medoids))

    def centers_and_rows(self, row_numbers: HostArray) -> Rows:
        return self.rows.subset(np.concatenate([self.medoids, row_numbers]))


def _assign(block: Block, before: Array | None, points: Array) -> tuple[HostArray, Array]:
    """Label a block's rows. Return each cluster's weight, cost, size and rows that came or went, and the labels."""
    (labels, distances), k = assignment.nearest(block, points), points.shape[0]
    table, new = to_host(block.group_totals(distances[:, None], labels, k)), to_host(labels)
    moves = sizes = np.bincount(new, minlength=k)
    if before is not None:
        moved = np.flatnonzero((old := to_host(before)) != new)
        moves = np.bincount(new[moved], minlength=k) + np.bincount(old[moved], minlength=k)
    return np.stack([table[:, 1], table[:, 0], sizes, moves]), labels
