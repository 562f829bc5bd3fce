"""Catch what a sample missed: give centres to far rows that the first pass over all rows brings to light.

All rows are summed up as the k centres, each with its cluster's weight, and the rows that cost most. A swap on that
summary moves a whole cluster to one other centre, which overstates its loss. So only a clear gain is taken.
"""

from functools import partial

import numpy as np

from xpcluster._algorithms.assignment import ranking_distances
from xpcluster._algorithms.clusters import Clusters
from xpcluster._algorithms.empty_clusters import refill_empty
from xpcluster._algorithms.ranking import merged, top_rows
from xpcluster._algorithms.swaps import Swaps
from xpcluster._data.blocks import Block
from xpcluster._utils.arrays import Array, HostArray, to_host

CANDIDATES = 128  # In each round. Rounds go on while they gain.


def move_to_far_rows(clusters: Clusters, count: int = CANDIDATES) -> bool:
    """Move centres to some of the `count` costliest rows where that gains, and return whether any has moved."""
    k, before = clusters.centers.shape[0], np.inf
    while 0 < clusters.cost < before:
        numbers, costs, own, labels = clusters.reduce(_costliest, partial(merged, count), clusters.centers, count).T
        rest = to_host(clusters.weights) - np.bincount(labels.astype(np.intp), own, k)
        numbers, weights = numbers.astype(np.int64), np.concatenate([np.maximum(rest, 0), own])
        summary = clusters.centers_and_rows(numbers).subset(np.arange(len(weights)), weights)
        chosen = _swap_in(Swaps(summary), k, k + np.argsort(-costs, stable=True)[:: -(-count // CANDIDATES)])
        if not len(slots := np.flatnonzero(chosen >= k)):
            break
        before = clusters.cost
        clusters.move(slots, numbers[chosen[slots] - k])
        refill_empty(clusters)
    return before < np.inf


def _costliest(block: Block, labels: Array, centers: Array, count: int) -> HostArray:
    return top_rows(block, count, lambda at, part: ranking_distances(part, centers, labels[at]), labels)


def _swap_in(swaps: Swaps, k: int, candidates: HostArray) -> HostArray:
    """Start from the first k rows, make the best swap for a candidate while any gains, and return the k rows."""
    swaps.start(np.arange(k))
    for _ in candidates:
        if not swaps.swap_best(candidates):
            break
    return swaps.medoids
