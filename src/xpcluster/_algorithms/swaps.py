"""A set of medoids, and what it would cost to swap any of them for any candidate.

Each row remembers its nearest and second nearest medoid. One look at a candidate's column of distances then prices
all k swaps at once (Schubert and Rousseeuw, "Fast and eager k-medoids clustering", 2021). With d(i, c) the
distance from row i to candidate c, the cost changes by

    Σᵢ wᵢ min(d(i, c) − nearᵢ, 0)  +  Σ over the old medoid's rows of wᵢ (clip(d(i, c), nearᵢ, secondᵢ) − nearᵢ)
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows, State
from xpcluster._data.rows.base import add, ignore, read
from xpcluster._kernels.results import NearestTwo
from xpcluster._utils.arrays import Array, HostArray, asarray_like, concat, slices, to_host, with_values

# A gain this small beside the sums that gave it may be rounding, and would let two swaps undo each other.
NOISE = 1e-10
MAX_WIDTH = 4096
SAME_DISTANCE = 1 + 1e-4  # Worked out twice, by matrix products, a distance may differ in its last digits.


class Swaps:
    """Medoids that can be swapped. They are numbers of `candidates` (by default `rows`); the cost is over `rows`."""

    def __init__(self, rows: Rows, candidates: Rows | None = None) -> None:
        self.rows, self.candidates = rows, candidates or rows
        self.medoids = np.empty(0, np.int64)
        self._state: State = None  # A `NearestTwo` for each block.

    @property
    def width(self) -> int:
        """How many candidates to price at once, at most."""
        return min(MAX_WIDTH, self.rows.batch_size(2 * (len(self.medoids) + self.rows.point_width)))

    def start(self, medoids: HostArray) -> None:
        self.medoids, self._taken = medoids.copy(), np.zeros(self.candidates.n, bool)
        self._taken[medoids] = True
        _, self._state = self.rows.scan(_start, ignore, None, self.candidates.take(medoids))

    def cost(self) -> float:
        return float(self._total(_cost))

    def totals(self, candidates: HostArray) -> HostArray:
        """Return for each candidate the cost with it as the only medoid."""
        return self._for_each(candidates, lambda points: self.rows.total(column_distances, points))

    def additions(self, candidates: HostArray) -> HostArray:
        """Return for each candidate the change in cost if it became one more medoid."""
        return self._for_each(candidates, lambda points: self._total(_additions, points))

    def changes(self, candidates: HostArray) -> tuple[HostArray, HostArray]:
        """Return for each candidate the slot of the medoid that it would best replace, and the change in cost."""
        slots, loss, adding = self._for_each(candidates, self._best_slots)
        change = np.where(self._taken[candidates], 0.0, adding + np.maximum(loss, 0))
        return slots.astype(np.int64), np.where(np.abs(change) > NOISE * -adding, change, 0.0)

    def best_swaps(self, candidates: HostArray) -> tuple[HostArray, HostArray]:
        """Return for each candidate the slot that it would best take, and the gain: 0 where there is none."""
        slots, changes = self.changes(candidates)
        return slots, np.maximum(-changes, 0)

    def swap(self, slots: HostArray, candidates: HostArray) -> None:
        """Put each candidate in its slot."""
        old, self.medoids = self.medoids[slots], self.medoids.copy()
        self.medoids[slots], self._taken[old], self._taken[candidates] = candidates, False, True
        self._update(slots, self.candidates.take(old))

    def swap_best(self, candidates: HostArray) -> bool:
        """Make the one swap for any of the candidates that gains most. Return whether there was one."""
        slots, gains = self.best_swaps(candidates)
        best = np.argmax(gains, keepdims=True)
        if gains.any():
            self.swap(slots[best], candidates[best])
        return bool(gains.any())

    def add(self, candidate: int) -> None:
        """Make a candidate one more medoid."""
        self.medoids, self._taken[candidate] = np.append(self.medoids, candidate), True
        self._update(np.array([len(self.medoids) - 1]), None)

    def _update(self, slots: HostArray, old: Array | None) -> None:
        points = (self.candidates.take(medoids) for medoids in (self.medoids[slots], self.medoids))
        _, self._state = self.rows.scan(_swap, ignore, self._state, tuple(slots.tolist()), old, *points)

    def _best_slots(self, points: Array) -> Array:
        """Return three rows: each point's best slot, the loss from dropping that, and the change from adding it."""
        xp, deltas = self.rows.xp, self._total(_deltas, points, len(self.medoids))
        slots = xp.astype(xp.argmin(deltas[:-1, :], axis=0), xp.float64)
        return xp.stack([slots, xp.min(deltas[:-1, :], axis=0), deltas[-1, :]])

    def _for_each(self, candidates: HostArray, price: Callable[[Array], Array]) -> HostArray:
        """Return what `price` gives for the candidates' points, of which it gets `width` at a time."""
        parts = [price(self.candidates.take(candidates[at])) for at in slices(len(candidates), self.width)]
        return to_host(concat(parts, axis=-1))

    def _total(self, function: Callable[..., Any], *shared: Any) -> Any:
        total, self._state = self.rows.scan(read, add, self._state, function, *shared)
        return total


def column_distances(block: Block, points: Array) -> Array:
    """Return for each point the weighted sum of the rows' distances to it."""
    return sum(piece.column_totals(matrix) for _, piece, matrix in block.distance_tiles(points))


def _start(block: Block, _: None, points: Array) -> tuple[None, NearestTwo]:
    return None, block.nearest_two(points)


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


def additions(block: Block, near: Array, points: Array) -> Array:
    """Return how the cost would change if each point became a centre too, when rows are so `near` to their own."""
    return _deltas(block, NearestTwo(block.xp.zeros_like(near, dtype=block.xp.int32), near, near), points, 1)[1, :]


def _swap(
    block: Block, before: NearestTwo, slots: tuple[int, ...], old: Array | None, new: Array, points: Array
) -> tuple[None, NearestTwo]:
    """Update the nearest two after `new` medoids took the slots of `old` ones. `points` are all that there are now."""
    k = points.shape[0]
    if len(block) * k <= block.free_pairs or 4 * len(slots) > k:
        return None, block.nearest_two(points)
    parts = [
        _after_swap(piece, NearestTwo(*(part[at] for part in before)), slots, old, new, points)
        for at, piece in block.batches()
    ]
    return None, NearestTwo(*(concat(list(columns)) for columns in zip(*parts, strict=True)))


def _after_swap(
    block: Block, before: NearestTwo, slots: tuple[int, ...], old: Array | None, new: Array, points: Array
) -> NearestTwo:
    """Merge the new medoids into the nearest two. Searching again for every row they touch is 1.5 times slower."""
    xp, (labels, near, second), arrived = block.xp, before, block.nearest_two(new)
    if old is not None:  # Forget those of the nearest two that have gone.
        swapped = np.zeros(points.shape[0], bool)
        swapped[list(slots)] = True
        own, gone = xp.take(asarray_like(labels, swapped), labels), block.nearest_two(old)
        second = xp.where(xp.where(own, gone.second, gone.near) <= second * SAME_DISTANCE, xp.inf, second)
        near = xp.where(own, xp.inf, near)
    two = NearestTwo(
        xp.where(arrived.near < near, xp.take(asarray_like(labels, np.array(slots, np.int32)), arrived.labels), labels),
        xp.minimum(near, arrived.near),
        xp.minimum(xp.minimum(second, arrived.second), xp.maximum(near, arrived.near)),
    )
    # All other medoids are at least as far as the second nearest was. Past that, a row must search them again.
    stale = xp.maximum(two.near, two.second) > before.second
    (index,) = xp.nonzero(stale)
    if not index.shape[0]:
        return two
    fresh = block.nearest_two(points, index)
    return NearestTwo(*(with_values(part, stale, index, values) for part, values in zip(two, fresh, strict=True)))
