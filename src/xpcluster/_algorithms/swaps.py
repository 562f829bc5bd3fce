"""A set of medoids, and what it would cost to swap any of them for any candidate.

Each row remembers its nearest and second nearest medoid. One look at a candidate's column of distances then prices
all k swaps at once (Schubert and Rousseeuw, "Fast and eager k-medoids clustering", 2021).
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from xpcluster._arrays import Array, HostArray, joined, replaced, to_host
from xpcluster._kernels.block import Block
from xpcluster._kernels.composed import column_totals
from xpcluster._kernels.tables import NearestTwo
from xpcluster._rows import Rows, State
from xpcluster._rows.base import add, ignore, look

# A gain this small beside the sums that gave it may be rounding, and would let two swaps undo each other.
NOISE = 1e-10
MOST_WIDTH = 4096


class Swaps:
    """`rows` bear the cost, and medoids are numbers of `candidates`, which are the same rows unless given."""

    def __init__(self, rows: Rows, candidates: Rows | None = None) -> None:
        self.rows, self.candidates = rows, candidates or rows
        self.medoids = np.empty(0, np.int64)
        self._state: State = None  # A `NearestTwo` for each block.

    @property
    def width(self) -> int:
        """How many candidates to price at once, at most."""
        return max(1, min(MOST_WIDTH, self.rows.scratch // (16 * (len(self.medoids) + self.rows.point_width))))

    def start(self, medoids: HostArray) -> None:
        self.medoids, self._taken = medoids.copy(), np.zeros(self.candidates.n, bool)
        self._taken[medoids] = True
        _, self._state = self.rows.scan(_start, ignore, None, self.candidates.take(medoids))

    def cost(self) -> float:
        return float(self._total(_cost))

    def totals(self, candidates: HostArray) -> HostArray:
        """For each candidate, the cost with it as the only medoid."""
        return to_host(self.rows.total(column_distances, self.candidates.take(candidates)))

    def additions(self, candidates: HostArray) -> HostArray:
        """For each candidate, the change in cost if it became one more medoid."""
        return to_host(self._total(_additions, self.candidates.take(candidates)))

    def changes(self, candidates: HostArray) -> tuple[HostArray, HostArray]:
        """For each candidate, the slot of the medoid that it would best replace, and the change in cost."""
        xp, deltas = self.rows.xp, self._deltas(candidates)
        slots = xp.astype(xp.argmin(deltas[:-1, :], axis=0), xp.float64)
        slots, loss, adding = to_host(xp.stack([slots, xp.min(deltas[:-1, :], axis=0), deltas[-1, :]]))
        change = np.where(self._taken[candidates], 0.0, adding + np.maximum(loss, 0))
        return slots.astype(np.int64), np.where(np.abs(change) > NOISE * -adding, change, 0.0)

    def best_swaps(self, candidates: HostArray) -> tuple[HostArray, HostArray]:
        """The same slots, with the gains: 0 where there is none."""
        slots, changes = self.changes(candidates)
        return slots, np.maximum(-changes, 0)

    def swap(self, slot: int, candidate: int) -> None:
        """Put a candidate in a slot. Slot k adds a medoid."""
        old, new = self.medoids[slot : slot + 1], np.array([candidate])
        self.medoids = np.concatenate([self.medoids[:slot], new, self.medoids[slot + 1 :]])
        self._taken[old], self._taken[new] = False, True
        changes, points = self.candidates.take(np.concatenate([new, old])), self.candidates.take(self.medoids)
        _, self._state = self.rows.scan(_swap, ignore, self._state, slot, changes, points)

    def _deltas(self, candidates: HostArray) -> Array:
        return self._total(_deltas, self.candidates.take(candidates), len(self.medoids))

    def _total(self, function: Callable[..., Any], *shared: Any) -> Any:
        total, self._state = self.rows.scan(look, add, self._state, function, *shared)
        return total


def column_distances(block: Block, points: Array) -> Array:
    """For each point, the weighted sum of the rows' distances to it."""
    return sum(column_totals(piece, matrix) for _, piece, matrix in block.distance_tiles(points))


def _nearest_two(block: Block, points: Array, index: Array | None = None) -> NearestTwo:
    """For all rows of the block, or for those of `index`, which are copied a few at a time."""
    parts: Iterable[Block] = [block]
    if index is not None:
        count, step = index.shape[0], max(1, block.scratch // (16 * points.shape[1]))
        parts = (block.rows(index[begin : min(begin + step, count)]) for begin in range(0, count, step))
    found = (block.kernels.nearest_two(matrix) for part in parts for _, _, matrix in part.distance_tiles(points))
    return NearestTwo(*(joined(list(columns)) for columns in zip(*found, strict=True)))


def _start(block: Block, _: None, points: Array) -> tuple[None, NearestTwo]:
    return None, _nearest_two(block, points)


def _cost(block: Block, two: NearestTwo) -> Array:
    return block.xp.sum(block.weigh(block.xp.astype(two.near, block.xp.float64)))


def _deltas(block: Block, two: NearestTwo, points: Array, k: int) -> Array:
    tiles = block.distance_tiles(points)
    return reduce(
        add,
        (
            block.kernels.swap_deltas(matrix, NearestTwo(*(part[at] for part in two)), piece.weights, k)
            for at, piece, matrix in tiles
        ),
    )


def _additions(block: Block, two: NearestTwo, points: Array) -> Array:
    return additions(block, two.near, points)


def additions(block: Block, gaps: Array, points: Array) -> Array:
    """How the cost would change if each point became a centre too, when rows are `gaps` from their nearest."""
    return _deltas(block, NearestTwo(block.xp.zeros_like(gaps, dtype=block.xp.int32), gaps, gaps), points, 1)[1, :]


def _swap(block: Block, before: NearestTwo, slot: int, changes: Array, points: Array) -> tuple[None, NearestTwo]:
    """`changes` holds the new medoid, and then the one it replaces, if any."""
    xp, (labels, near, second), columns = block.xp, before, block.distances(changes)
    new = columns[:, 0]
    own = labels == slot
    two = (
        xp.where(new < near, slot, labels),
        xp.where(own, new, xp.minimum(near, new)),
        xp.where(own, second, xp.minimum(second, xp.maximum(near, new))),
    )
    if changes.shape[0] == 2:
        # A row must meet all medoids again only if the old one was among its nearest two, and the new one is not.
        stale = (columns[:, 1] <= second) & (new > second)
        (index,) = xp.nonzero(stale)
        if index.shape[0]:
            fresh = _nearest_two(block, points, index)
            return None, NearestTwo(
                *(replaced(part, stale, index, values) for part, values in zip(two, fresh, strict=True))
            )
    return None, NearestTwo(*two)
