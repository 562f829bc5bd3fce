"""Scores that compare the spread within clusters with the distances between their means."""

from typing import NamedTuple

import numpy as np

from xpcluster._algorithms.clusters import Partition
from xpcluster._algorithms.kmeans.means import sums_about
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._data.rows.base import add
from xpcluster._kernels.results import OFFSETS, WEIGHT
from xpcluster._utils.arrays import Array, HostArray, namespace, slices, squared_norms, to_host


class Spreads(NamedTuple):
    """The weight, mean and spread of each cluster that has any weight."""

    weights: HostArray
    means: HostArray
    distances: HostArray  # The weighted sum of its rows' distances to the mean,
    squares: HostArray  # and of their squares.


def spreads(rows: Rows, labels: HostArray, weights: HostArray | None) -> Spreads:
    """Return the spreads of clusters 0 to k - 1. Sums are taken about a member, to keep their digits far from 0."""
    k = int(labels.max()) + 1
    members = np.zeros(k, np.int64)
    for at in slices(rows.n):
        counting = np.arange(at.start, at.stop) if weights is None else at.start + np.flatnonzero(weights[at])
        members[labels[counting]] = counting
    anchors = rows.take(members)
    partition = Partition(rows, labels)
    sums = to_host(partition.reduce(sums_about, add, anchors))
    present = sums[:, WEIGHT] > 0
    means = to_host(anchors) + sums[:, OFFSETS:] / np.where(present, sums[:, WEIGHT], 1)[:, None]
    totals = to_host(partition.reduce(_distances, add, rows.asarray(means)))
    return Spreads(sums[present, WEIGHT], means[present], *totals[present, :-1].T)


def calinski_harabasz(found: Spreads) -> float:
    """Variance between clusters over variance within (Caliński and Harabasz, 1974)."""
    k, total, within = len(found.weights), found.weights.sum(), found.squares.sum()
    offsets = found.means - found.means[found.weights.argmax()]
    between = (found.weights * squared_norms(offsets - np.average(offsets, axis=0, weights=found.weights))).sum()
    return variance_ratio(between, within, total, k)


def variance_ratio(between: float, within: float, count: float, k: int) -> float:
    return float(between * (count - k) / (within * (k - 1))) if within else np.inf


def overlaps(radii: Array, others: Array, between: Array) -> Array:
    """For each of some clusters, the worst ratio of its and another's radius to the distance between the two."""
    xp = namespace(between)
    return xp.max((radii[:, None] + others) / xp.where(between > 0, between, xp.inf), axis=1)


def davies_bouldin(found: Spreads, rows: Rows) -> float:
    """The mean over clusters of the worst ratio of two radii to the distance between them (Davies and Bouldin, 1979).

    Clusters with the same mean are not compared.
    """
    means = rows.of_points(rows.asarray(found.means))
    return (
        float(means.total(_worst_ratios, means.asarray(found.means), means.asarray(found.distances / found.weights)))
        / means.n
    )


def _distances(block: Block, labels: Array, means: Array) -> Array:
    squares = block.kernels.own_distances(block, means, labels)
    return block.group_totals(block.xp.stack([block.xp.sqrt(squares), squares], axis=1), labels, means.shape[0])


def _worst_ratios(block: Block, means: Array, radii: Array) -> Array:
    return sum(
        block.xp.sum(overlaps(radii[piece.start : piece.start + len(piece)], radii, between))
        for _, piece, between in block.distance_tiles(means)
    )
