"""What all k-medoids methods share: their result, and labelling every row by given medoids."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._algorithms.results import Iteration
from xpcluster._arrays import Array, HostArray, to_host
from xpcluster._kernels.block import OFFSETS, WEIGHT, Block
from xpcluster._kernels.composed import group_totals
from xpcluster._rows import Rows
from xpcluster._rows.base import add

MedoidWatch: TypeAlias = Callable[[int, HostArray, Iteration], None]
SHIFT_BATCH = 64


class Descent:
    """The medoids so far, and the iterations that led to them."""

    def __init__(self, rows: Rows, medoids: HostArray, watch: MedoidWatch | None) -> None:
        self.medoids, self.history = medoids, list[Iteration]()
        self._rows, self._watch = rows, watch

    @property
    def cost(self) -> float:
        return self.history[-1].cost

    def add(self, medoids: HostArray, cost: float) -> None:
        """The shift is the sum of the distances from each medoid to the one that took its place."""
        moved, shift = np.flatnonzero(medoids != self.medoids), 0.0
        for begin in range(0, len(moved), SHIFT_BATCH):
            slots = moved[begin : begin + SHIFT_BATCH]
            old = self._rows.subset(self.medoids[slots], None)
            shift += float(np.trace(to_host(old.map(Block.distances, self._rows.take(medoids[slots]))), dtype=float))
        self.medoids = medoids
        self.history.append(Iteration(cost, shift))
        if self._watch:
            self._watch(len(self.history), medoids, self.history[-1])


class Settled(NamedTuple):
    medoids: HostArray
    labels: Array
    cost: float
    empty: int


def settle(rows: Rows, medoids: HostArray) -> Settled:
    """Label every row. A medoid left with no row, as one that repeats another is, gives way to the farthest row."""
    k, before = len(medoids), np.inf
    while True:
        totals, state = rows.scan(_assign, add, None, rows.take(medoids))
        cost, empty = float(totals[k]), np.flatnonzero(totals[:k] == 0)
        if not len(empty) or not 0 < cost < before:
            return Settled(medoids, rows.collect(state, lambda labels: labels), cost, len(empty))
        gaps = to_host(rows.map(assignment.gaps, rows.take(medoids))) * (rows.weights_on_host() > 0)
        gaps[medoids] = 0
        # One row for each different distance, so that no two are copies of each other.
        distinct, donors = np.unique(gaps, return_index=True)
        donors = donors[distinct > 0][::-1][: len(empty)]
        medoids, before = medoids.copy(), cost
        medoids[empty[: len(donors)]] = donors


def _assign(block: Block, _: None, points: Array) -> tuple[HostArray, Array]:
    """The result is each group's weight, then the cost."""
    labels, gaps = assignment.closest(block, points)
    table = to_host(group_totals(block, gaps[:, None], labels, points.shape[0]))
    return np.append(table[:, WEIGHT], table[:, OFFSETS].sum()), labels
