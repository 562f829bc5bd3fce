"""The k-means search: move centres from where they are least useful to where the error is greatest.

Small problems try one swap at a time, each repaired by single-row moves. Larger ones move many centres at once and
repair by Lloyd's iteration, which suits a GPU (after Fritzke, "Breathing k-means", 2020).
"""

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._algorithms.clusters import Clusters
from xpcluster._algorithms.kmeans.lloyd import short_lloyd
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._kernels import host
from xpcluster._kernels.metrics import ABSOLUTE, METRICS
from xpcluster._utils.arrays import Array, HostArray, concat, row_numbers_of, to_host

ONE_BY_ONE_SIZE = 200_000  # Up to this size, n (d + 4), swaps are tried one by one, on the host.
ONE_BY_ONE_WORK = 7.5e5  # "auto" tries this × √k / size swaps, in some 50 ms: a swap touches fewer rows as k grows.
MIN_SWAPS, SWAPS_PER_CENTER = 100, 25  # No more are tried than the greater of these allows.
MIN_PATIENCE = 10
BATCH_SHARE = 10  # A batch moves one centre in this many.
BATCHES = 4
MANY_MEDIANS = 10_000  # Each takes a histogram, which makes an iteration slow however few the rows are.
NUDGE = 0.01  # A split centre's twin starts this share of the way to a row.


def improve(rows: Rows, start: Array, swaps: int | None, rng: np.random.Generator) -> Array:
    """Return better centres, after trying so many swaps: None for as many as the size allows."""
    n, (k, d) = rows.n, start.shape
    if not 1 < k < n:
        return start
    if rows.metric == METRICS["sqeuclidean"] and (size := n * (d + 4)) <= ONE_BY_ONE_SIZE:
        usual = min(int(ONE_BY_ONE_WORK * k**0.5 / size), max(MIN_SWAPS, SWAPS_PER_CENTER * k))
        # There are about k² ways to move one centre into another cluster. Once each has failed twice, little is left.
        return _one_by_one(rows, start, swaps or usual, swaps or MIN_PATIENCE + 2 * k * k, rng)
    batch = min(-(-k // BATCH_SHARE) + 1, k, n - k)
    batches = 1 if rows.metric.term == ABSOLUTE and k * d > MANY_MEDIANS else BATCHES
    return _in_batches(rows, start, batch, batches if swaps is None else -(-swaps // batch), rng)


def _one_by_one(rows: Rows, start: Array, swaps: int, patience: int, rng: np.random.Generator) -> Array:
    weights, labels = rows.weights_on_host(), to_host(assignment.labels(rows, start))
    present = np.flatnonzero(weights)
    if len(np.unique(labels[present])) < start.shape[0]:  # Too few distinct rows, or a start that repeats one.
        clusters = short_lloyd(rows, start)
        if clusters.empty:
            return start
        labels = to_host(clusters.labels())
    points = to_host(rows.take(present))
    return rows.asarray(
        host.hartigan_search(
            points, weights[present], labels[present], start.shape[0], rng.random((swaps, host.SWAP_DRAWS)), patience
        )
    )


def _in_batches(rows: Rows, start: Array, batch: int, count: int, rng: np.random.Generator) -> Array:
    """Split the costliest clusters and merge the closest pairs, with a short Lloyd after each. Keep what is better."""
    clusters = short_lloyd(rows, start)
    best, cost, costs = clusters.centers, clusters.cost, to_host(clusters.costs)
    for _ in range(count if cost else 0):
        del clusters  # Its caches make room for the next.
        clusters = short_lloyd(rows, _split(rows, best, costs, batch, rng))
        merged = _merge(rows, clusters, batch)
        del clusters
        clusters = short_lloyd(rows, merged)
        if clusters.cost < cost:
            best, cost, costs = clusters.centers, clusters.cost, to_host(clusters.costs)
    return best


def _split(rows: Rows, centers: Array, costs: HostArray, count: int, rng: np.random.Generator) -> Array:
    """Give a twin to costly clusters, drawn so that a failed batch is not tried again. Rows then pull the two apart."""
    xp = rows.xp
    chosen = np.argsort(-costs * rng.exponential(size=len(costs)) ** 0.5, stable=True)[:count]
    parents = xp.take(centers, rows.asarray(chosen), axis=0)
    # Towards a row, so the direction is one in which the data varies, and the step is on the data's scale.
    twins = parents + NUDGE * (rows.take(rng.integers(rows.n, size=count)) - parents)
    return xp.concat([centers, twins])


def _merge(rows: Rows, clusters: Clusters, count: int) -> Array:
    """Join the `count` cheapest pairs of neighbours, by Ward's criterion, and no cluster twice."""
    centers, weights = to_host(clusters.centers).copy(), to_host(clusters.weights).copy()
    while count:
        points = assignment.as_rows(rows, rows.asarray(centers))
        found = points.map(_cheapest_partner, points.take(np.arange(points.n)), rows.asarray(weights))
        prices, partners = to_host(found).T
        used, gone = np.zeros(len(centers), bool), list[int]()
        for a in np.argsort(prices, stable=True)[: 2 * count]:
            b = int(partners[a])
            if len(gone) < count and not (used[a] or used[b]):
                share = weights[b] / (weights[a] + weights[b] or 1.0)
                centers[a] += share * (centers[b] - centers[a])
                weights[a] += weights[b]
                used[[a, b]] = True
                gone.append(b)
        centers, weights, count = np.delete(centers, gone, axis=0), np.delete(weights, gone), count - len(gone)
    return rows.asarray(centers)


def _cheapest_partner(block: Block, centers: Array, weights: Array) -> Array:
    """Return for each centre of the block the least cost of merging it with another, and that other."""
    xp, parts = block.xp, []
    for _, piece in block.batches(6 * centers.shape[0]):
        mine = weights[piece.start : piece.start + len(piece)][:, None]
        prices = piece.distances(centers) * (mine * weights / xp.where(mine + weights > 0, mine + weights, 1.0))
        itself = row_numbers_of(centers) == row_numbers_of(piece.data)[:, None] + piece.start
        prices = xp.where(itself, xp.inf, prices)
        parts.append(xp.stack([xp.min(prices, axis=1), xp.astype(xp.argmin(prices, axis=1), xp.float64)], axis=1))
    return concat(parts)
