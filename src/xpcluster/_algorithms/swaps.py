"""A set of medoids, and what it would cost to swap any of them for any row.

Each row remembers its nearest and second nearest medoid. One look at a candidate's column of distances then prices
all k swaps at once (Schubert and Rousseeuw, "Fast and eager k-medoids clustering", 2021).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xpcluster._algorithms.columns import Columns
from xpcluster._algorithms.groups import column_totals
from xpcluster._arrays import Array, HostArray, joined, replaced, to_host
from xpcluster._kernels.block import Block, NearestTwo
from xpcluster._rows import Rows, State
from xpcluster._rows.base import add, ignore

NOISE = (
    1e-10  # A gain this small beside the sums that gave it may be rounding, and would let two swaps undo each other.
)


@dataclass
class _Kept:
    columns: Columns
    two: NearestTwo = field(init=False)


class Swaps:
    """For rows that are few enough for each to meet every other."""

    medoids: HostArray

    def __init__(self, rows: Rows) -> None:
        self.rows, self.width = rows, Columns.width_for(rows)
        self._state: State = rows.scan(lambda block, _: (None, _Kept(Columns(rows, block))), ignore, None)[1]

    def start(self, medoids: HostArray) -> None:
        self.medoids, self.points = medoids.copy(), self.rows.take(medoids)
        self._each(_start, self.points)

    def cost(self) -> float:
        return float(self._each(_cost))

    def totals(self, begin: int, end: int) -> HostArray:
        """For each row from `begin` to `end`, the cost with it as the only medoid."""
        return to_host(self._each(_totals, begin, end))

    def additions(self, begin: int, end: int) -> HostArray:
        """For each of those rows, the change in cost if it became one more medoid."""
        return to_host(self._each(_deltas, begin, end, len(self.medoids))[-1, :])

    def best_swaps(self, begin: int, end: int) -> tuple[HostArray, HostArray]:
        """For each of those rows, the slot of the medoid it would best replace, and the gain: 0 if there is none."""
        xp, deltas = self.rows.xp, self._each(_deltas, begin, end, len(self.medoids))
        slots = xp.astype(xp.argmin(deltas[:-1, :], axis=0), xp.float64)
        slots, loss, change = to_host(xp.stack([slots, xp.min(deltas[:-1, :], axis=0), deltas[-1, :]]))
        gains = -change - loss
        return slots.astype(np.int64), np.where(gains > NOISE * loss, gains, 0.0)

    def swap(self, slot: int, row: int) -> None:
        """Put `row` in a slot. Slot k adds a medoid."""
        xp, k = self.rows.xp, len(self.medoids)
        old = int(self.medoids[slot]) if slot < k else None
        self.medoids = np.concatenate([self.medoids[:slot], [row], self.medoids[slot + 1 :]])
        after = [self.points[slot + 1 :, :]] if slot + 1 < k else []
        self.points = xp.concat([self.points[:slot, :], self.rows.take(np.array([row])), *after])
        self._each(_swap, slot, old, row, self.points)

    def _each(self, function: Callable[..., Any], *shared: Any) -> Any:
        total, self._state = self.rows.scan(
            lambda block, kept: (function(block, kept, *shared), kept), add, self._state
        )
        return total


def _nearest_two(block: Block, points: Array) -> NearestTwo:
    pieces = block.pieces(16 * points.shape[0] + 32)
    found = (block.kernels.nearest_two(piece.distances(points)) for _, piece in pieces)
    return NearestTwo(*(joined(list(parts)) for parts in zip(*found, strict=True)))


def _start(block: Block, kept: _Kept, points: Array) -> int:
    kept.two = _nearest_two(block, points)
    return 0


def _cost(block: Block, kept: _Kept) -> Array:
    return block.xp.sum(block.weigh(block.xp.astype(kept.two.near, block.xp.float64)))


def _totals(block: Block, kept: _Kept, begin: int, end: int) -> Array:
    return joined([column_totals(block, matrix) for matrix in kept.columns.between(block, begin, end)])


def _deltas(block: Block, kept: _Kept, begin: int, end: int, k: int) -> Array:
    matrices = kept.columns.between(block, begin, end)
    return joined([block.kernels.swap_deltas(matrix, kept.two, block.weights, k) for matrix in matrices], axis=1)


def _swap(block: Block, kept: _Kept, slot: int, old: int | None, new: int, points: Array) -> int:
    xp, (labels, near, second) = block.xp, kept.two
    found = kept.columns.one(block, new)
    two = xp.where(found < near, slot, labels), xp.minimum(near, found), xp.minimum(second, xp.maximum(near, found))
    kept.two = NearestTwo(*two)
    if old is not None:
        # Only rows that had the old medoid among their nearest two must meet all medoids again.
        stale = (labels == slot) | (kept.columns.one(block, old) * (1 - 1e-5) <= second)
        (index,) = xp.nonzero(stale)
        if index.shape[0]:
            fresh = _nearest_two(block.rows(index), points)
            kept.two = NearestTwo(
                *(replaced(part, stale, index, values) for part, values in zip(two, fresh, strict=True))
            )
    return 0
