"""Leave no cluster empty: a centre without rows moves to a row that is far from its own."""

from typing import NamedTuple

import numpy as np

from xpcluster._algorithms.assignment import ranking_distances
from xpcluster._algorithms.clusters import Clusters
from xpcluster._data.blocks import Block
from xpcluster._utils.arrays import Array, HostArray, asarray_like, to_host


class _Farthest(NamedTuple):
    """For each cluster, the first of its rows that is farthest from the centre."""

    distances: HostArray
    rows: HostArray


def refill_empty(clusters: Clusters) -> None:
    """Fill the empty clusters, unless there are too few distinct rows.

    Each round takes one row from a cluster at most, so no two of them are equal.
    """
    while clusters.empty:
        distances, rows = clusters.reduce(_farthest, _farther, clusters.centers)
        empty = np.flatnonzero(to_host(clusters.weights) == 0)[: np.count_nonzero(distances)]
        if not len(empty):
            return
        clusters.move(empty, rows[np.argsort(-distances, stable=True)[: len(empty)]])
        if not to_host(clusters.weights)[empty].any():  # Those rows differed from their centres by rounding alone.
            return


def _farthest(block: Block, labels: Array, centers: Array) -> _Farthest:
    xp, k = block.xp, centers.shape[0]
    best = _Farthest(np.zeros(k), np.zeros(k, np.int64))
    for at, part in block.batches():
        distances = ranking_distances(part, centers, labels[at])
        ahead = distances > xp.take(asarray_like(distances, best.distances), labels[at])
        (rows,) = xp.nonzero(ahead if part.weights is None else ahead & (part.weights > 0))
        distances, owners = to_host(xp.take(distances, rows)), to_host(xp.take(labels[at], rows))
        np.maximum.at(best.distances, owners, distances)
        winners = np.flatnonzero(distances == best.distances[owners])
        slots, firsts = np.unique(owners[winners], return_index=True)
        best.rows[slots] = part.start + to_host(rows)[winners[firsts]]
    return best


def _farther(a: _Farthest, b: _Farthest) -> _Farthest:
    return _Farthest(np.maximum(a.distances, b.distances), np.where(b.distances > a.distances, b.rows, a.rows))
