"""k-means from start to finish: seed, search, and iterate on all rows. Effort goes by n, d and k, not by the clock."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from xpcluster._algorithms.clusters import Callback, Clustering
from xpcluster._algorithms.coreset import coreset
from xpcluster._algorithms.far_rows import move_to_far_rows
from xpcluster._algorithms.kmeans.centroids import Rounding, unrounded
from xpcluster._algorithms.kmeans.lloyd import Stopping, assigned, lloyd
from xpcluster._algorithms.kmeans.search import improve
from xpcluster._algorithms.seeding import kmeans_plus_plus, random_rows
from xpcluster._data.rows import Rows
from xpcluster._utils.arrays import Array

Start: TypeAlias = str | Callable[[Rows], Array] | Array  # One of STARTS, a function that seeds, or the centres.

STARTS = ("k-means++", "random")
MIN_SAMPLE = 4096
SEARCH_ROWS = 128  # For each centre. With 24, the search fits the sample's noise, and ends 0.2% to 1% higher.
SEARCH_SHARE, MAX_SEARCH_ROWS = 16, 512  # Beside many rows, a larger sample costs little: up to one row in 16.
SEEDING_ROWS = 24
MAX_RESTARTS = 10
RESTART_WORK = 4_000_000  # Without swaps, "auto" restarts as often as n k (d + 8) goes into this.


@dataclass(frozen=True)
class KMeansOptions:
    stop: Stopping
    n_init: int | None = None  # None here and below: by the size of the problem.
    n_swaps: int | None = None
    init: Start = "k-means++"
    rounded: Rounding = unrounded
    callback: Callback | None = None


def kmeans(rows: Rows, k: int, options: KMeansOptions, rng: np.random.Generator) -> Clustering:
    """Return the best of the clusterings that Lloyd's iteration reaches from each start."""
    starts, sampled = _starts(rows, k, options, rng)

    def descend(start: Array) -> Clustering:
        clusters = assigned(rows, start, options.rounded)
        if sampled:
            move_to_far_rows(clusters)
        return clusters.result(lloyd(clusters, options.stop, options.callback))

    return min(map(descend, starts), key=lambda clustering: clustering.cost)


def is_given(init: Start) -> bool:
    """Return whether a start is the centres themselves."""
    return not (isinstance(init, str) or callable(init))


def seeded(rows: Rows, k: int, init: Start, rng: np.random.Generator) -> Array:
    """Return k centres from a way of seeding."""
    if callable(init):
        return init(rows)
    return rows.take((random_rows if init == "random" else kmeans_plus_plus)(rows, k, rng))


def _starts(rows: Rows, k: int, options: KMeansOptions, rng: np.random.Generator) -> tuple[list[Array], bool]:
    """Return the starts, and whether a sample chose them. All are found first, so that the samples can be freed."""
    init, swaps, count, given = options.init, options.n_swaps, options.n_init, is_given(options.init)
    if given and not swaps:
        return [init], False
    if count is None:
        count = min(max(1, RESTART_WORK // (rows.n * k * (rows.d + 8))), MAX_RESTARTS) if swaps == 0 else 1
    per_center = min(max(SEARCH_ROWS, rows.n // (SEARCH_SHARE * k)), MAX_SEARCH_ROWS)
    searched = rows if swaps == 0 else _sample(rows, k, per_center, rng)
    seeds = _sample(searched, k, SEEDING_ROWS, rng) if not given and init == "k-means++" else rows
    found = [init] if given else (seeded(seeds, k, init, rng) for _ in range(count))
    sampled = (seeds if swaps == 0 else searched).n < rows.n
    return [start if swaps == 0 else improve(searched, start, swaps, rng) for start in found], sampled


def _sample(rows: Rows, k: int, per_center: int, rng: np.random.Generator) -> Rows:
    size = max(MIN_SAMPLE, per_center * k)
    return rows.in_memory() if rows.n <= 2 * size else rows.subset(*coreset(rows, k, size, rng))
