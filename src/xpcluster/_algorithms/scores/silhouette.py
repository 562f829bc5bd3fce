"""Silhouette widths (Rousseeuw, 1987): how much nearer a row is to its own cluster than to the next."""

from collections.abc import Iterator

import numpy as np

from xpcluster._algorithms.clusters import Partition
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._data.rows.base import add
from xpcluster._kernels.results import Labelled
from xpcluster._utils.arrays import Array, HostArray, asarray_like, bincount, concat, namespace, slices

MIN_STRIPE, MAX_STRIPE = 256, 4096  # The rows that are scored in one pass.
MAX_MIRRORED = 5_000_000  # Sums that are kept for the rows still to come.


def silhouettes(
    rows: Rows,
    labels: HostArray,
    weights: HostArray | None,
    scored: HostArray | None = None,
    references: HostArray | None = None,
) -> Array:
    """Return the width of each row, or of the `scored` ones, against all rows or only unweighted `references`.

        s = (b − a) / max(a, b)

    a is the row's mean distance to the rest of its own cluster, and b is its least mean distance to another cluster.
    A row of weight w is w rows in one place, so one unit of its weight (or all, if it has less) is not its neighbour.
    Labels are 0 to k - 1.
    """
    k, parts = int(labels.max()) + 1, []
    sizes = bincount(labels if references is None else labels[references], weights, k)
    for stripe, sums in _distance_sums(rows, labels, weights, scored, references, k):
        selves = 1 if weights is None else np.minimum(weights[stripe], 1)
        neighbors = sizes[labels[stripe]] - (selves if references is None else np.isin(stripe, references))
        xp, own = namespace(sums), asarray_like(sums, np.arange(k)[:, None] == labels[stripe])
        means = sums / asarray_like(sums, np.where(sizes > 0, sizes, 1.0)[:, None])
        a = xp.sum(xp.where(own, sums, 0.0), axis=0) / asarray_like(sums, np.where(neighbors > 0, neighbors, 1.0))
        b = xp.min(xp.where(own | asarray_like(sums, sizes[:, None] == 0), xp.inf, means), axis=0)
        defined = asarray_like(sums, neighbors > 0) & (xp.maximum(a, b) > 0)  # Other rows score 0.
        parts.append((b - a) / xp.where(defined, xp.maximum(a, b), xp.inf))
    return concat(parts)


def _distance_sums(
    rows: Rows,
    labels: HostArray,
    weights: HostArray | None,
    scored: HostArray | None,
    references: HostArray | None,
    k: int,
) -> Iterator[tuple[HostArray, Array]]:
    """Yield stripes of the scored rows, each with its (k, stripe) sums of distances to the clusters."""
    # Narrow stripes repeat few pairs, but a card needs wide ones to hide its launches.
    least = MIN_STRIPE if rows.xp is np else MAX_STRIPE
    width = min(rows.batch_size(4 * max(k, rows.point_width)), MAX_STRIPE, max(least, rows.n // 32))
    width = width // 16 * 16 or width
    # Each distance can serve both its rows, if there is room to keep the sums of the rows still to come.
    all_pairs = scored is None and references is None
    mirrored = all_pairs and rows.metric.symmetric and k <= width * (rows.d + 8) // 32
    if mirrored and k * rows.n <= min(rows.batch_size(3, lasting=True), MAX_MIRRORED):
        yield from _mirrored_sums(rows, labels, weights, k, width)
        return
    others = Partition(rows, labels) if references is None else Partition(rows.subset(references), labels[references])
    for at in slices(rows.n if scored is None else len(scored), width):
        stripe = np.arange(at.start, at.stop) if scored is None else scored[at]
        yield stripe, others.reduce(_sums, add, k, rows.take(stripe))


def _mirrored_sums(
    rows: Rows, labels: HostArray, weights: HostArray | None, k: int, width: int
) -> Iterator[tuple[HostArray, Array]]:
    """Yield what `_distance_sums` does for all rows, from only the pairs on one side of the diagonal."""
    partition, later = Partition(rows, labels), rows.asarray(np.zeros((k, rows.n)))
    for at in slices(rows.n, width):
        stripe = np.arange(at.start, at.stop)
        mirror = Labelled(rows.asarray(labels[at]), None if weights is None else rows.asarray(weights[at]))
        sums, parts = partition.reduce(_sums_both_ways, _both, k, rows.take(stripe), mirror, at.start)
        yield stripe, later[:, : len(stripe)] + sums
        if at.stop < rows.n:
            later = later[:, width:] + concat(parts, axis=1)[:, width:]


def _sums(block: Block, labels: Array, k: int, points: Array) -> Array:
    return block.group_distances(labels, k, points, None)[0]


def _sums_both_ways(
    block: Block, labels: Array, k: int, points: Array, mirror: Labelled, begin: int
) -> tuple[Array, list[Array]]:
    """Return, over the rows from `begin` on, the stripe's sums and what the stripe adds to each of those rows' own."""
    at = slice(max(begin - block.start, 0), len(block))
    if at.start >= at.stop:
        return 0.0, []
    sums, part = block.rows(at).group_distances(labels[at], k, points, mirror)
    return sums, [part]


def _both(a: tuple[Array, list[Array]], b: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
    return a[0] + b[0], a[1] + b[1]
