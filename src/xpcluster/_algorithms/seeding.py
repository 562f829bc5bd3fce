"""The rows to start from: random rows, or k-means++ (Arthur and Vassilvitskii, 2007)."""

import math

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._algorithms.sampling import sample
from xpcluster._algorithms.swaps import additions
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows, State
from xpcluster._data.rows.base import add, ignore, read
from xpcluster._utils.arrays import Array, HostArray, to_host

MIN_SAMPLE = 4096
GREEDY_SHARE = 4  # A greedy round adds one centre for every four there are, so its picks seldom compete.
MAX_PER_ROUND = 256


def random_rows(rows: Rows, k: int, rng: np.random.Generator) -> HostArray:
    """Return k different rows, drawn by weight."""
    pool = sample(rows, max(MIN_SAMPLE, 2 * k), rng)
    order = np.argsort(np.log(rng.exponential(size=len(pool.indices))) - np.log(pool.weights))
    return pool.indices[order[:k]]


def kmeans_plus_plus(rows: Rows, k: int, rng: np.random.Generator, trials: int | None = None) -> HostArray:
    """Return k rows, each drawn by its cost with the centres so far.

        P(row i is next) ∝ wᵢ · min over the chosen c of d(xᵢ, c)

    For k-means, d is the squared distance. The greedy form draws several `trials` for each centre, and keeps the one
    that lowers the cost most. A round draws for many centres at once, so k centres take far fewer than k passes.
    """
    trials, weights = trials or 2 + int(math.log(k)), rows.weights_on_host()
    chosen, nearest = _draw(weights, 1, rng), NearestChosen(rows)
    new = chosen
    while len(chosen) < k:
        distances = nearest.add(new)
        distances[chosen] = 0  # Rounding may leave a row at a tiny distance from itself.
        if not (chances := weights * distances).any():  # Every row is a centre already.
            return np.concatenate([chosen, np.setdiff1d(np.flatnonzero(weights), chosen)[: k - len(chosen)]])
        count = min(max(1, len(chosen) // (GREEDY_SHARE if trials > 1 else 1)), MAX_PER_ROUND, k - len(chosen))
        new = _draw(chances, count * trials, rng)
        if trials > 1:
            best = nearest.changes(new).reshape(count, trials).argmin(axis=1)
            new = new[np.arange(count) * trials + best]
        new = _as_if_in_turn(rows, new, distances[new], rng)
        chosen = np.concatenate([chosen, new])
    return chosen


class NearestChosen:
    """Each row's distance to the nearest of the rows that have been chosen."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._state: State = None

    def add(self, chosen: HostArray) -> HostArray:
        """Choose more rows, and return the distances in a new array."""
        _, self._state = self._rows.scan(_update_nearest, ignore, self._state, self._rows.take(chosen))
        return to_host(self._rows.collect(self._state)).copy()

    def changes(self, candidates: HostArray) -> HostArray:
        """Return how the cost would change if each candidate alone were chosen too."""
        changes, self._state = self._rows.scan(read, add, self._state, additions, self._rows.take(candidates))
        return to_host(changes)


def _update_nearest(block: Block, distances: Array | None, centers: Array) -> tuple[None, Array]:
    new = block.nearest_two(centers).near
    return None, new if distances is None else block.xp.minimum(distances, new)


def _draw(chances: HostArray, count: int, rng: np.random.Generator) -> HostArray:
    ends = np.cumsum(chances)
    return np.searchsorted(ends / ends[-1], rng.random(count), side="right")


def _as_if_in_turn(rows: Rows, picks: HostArray, distances: HostArray, rng: np.random.Generator) -> HostArray:
    """Keep each pick with the share of its chance that the earlier ones leave it: rejection sampling."""
    if len(picks) == 1:
        return picks
    between = assignment.between(rows, picks, picks)
    thresholds, kept = distances * rng.random(len(picks)), np.ones(len(picks), bool)
    for pick in range(len(picks)):
        if kept[pick]:
            kept[pick + 1 :] &= ((between[:, pick] > thresholds) & (picks != picks[pick]))[pick + 1 :]
    return picks[kept]
