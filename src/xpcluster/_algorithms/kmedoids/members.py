"""Work within each cluster, as passes over all rows: wherever they live, a cluster's members lie scattered."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xpcluster._algorithms.clusters import Partition
from xpcluster._algorithms.ranking import highest
from xpcluster._algorithms.sampling import new_seed, uniform
from xpcluster._data.blocks import Block
from xpcluster._data.rows.base import add
from xpcluster._utils.arrays import Array, HostArray, asarray_like, concat, slices, to_host

RowsByCluster = dict[int, HostArray]  # Row numbers, by cluster.
_Members = RowsByCluster  # Row numbers by cluster, counted from a block's first row.
STRIPE = 256


class _Ranked(NamedTuple):
    scores: HostArray
    rows: HostArray


def drawn(clusters: Partition, counts: dict[int, int], rng: np.random.Generator) -> RowsByCluster:
    """Return so many members of each cluster, drawn by weight, in the order of the draw."""
    return _least(clusters, counts, _random_keys, new_seed(rng))


def closest_to(clusters: Partition, references: RowsByCluster, counts: dict[int, int]) -> RowsByCluster:
    """Return so many members of each cluster, with the least sums of distances to its references."""
    found: RowsByCluster = {}
    for points, places in _batches(clusters, references, whole=True):
        found |= _least(clusters, {slot: counts[slot] for slot in places}, _distance_sums, points, places)
    return found


def totals(clusters: Partition, candidates: RowsByCluster) -> dict[int, HostArray]:
    """Return for each candidate the weighted sum of its cluster's distances to it."""
    found: dict[int, list[HostArray]] = {slot: [] for slot in candidates}
    for points, places in _batches(clusters, candidates, whole=False):
        sums = clusters.reduce(_totals, add, points, places)
        for slot, at in places.items():
            found[slot].append(sums[at])
    return {slot: np.concatenate(parts) for slot, parts in found.items()}


def _batches(clusters: Partition, lists: RowsByCluster, whole: bool) -> Iterator[tuple[Array, dict[int, slice]]]:
    """Yield the lists' points, as many at a time as fit, and where each list is among them. `whole` cuts no list."""
    rows, parts, count = clusters.rows, list[HostArray](), 0
    room, places = rows.batch_size(3 * rows.point_width, lasting=True), dict[int, slice]()
    for slot, members in lists.items():
        for part in [members] if whole else np.split(members, range(room, len(members), room)):
            if parts and count + len(part) > room:
                yield rows.take(np.concatenate(parts)), places
                parts, places, count = [], {}, 0
            places[slot], count = slice(count, count + len(part)), count + len(part)
            parts.append(part)
    if parts:
        yield rows.take(np.concatenate(parts)), places


def _sort(labels: Array, slots: Collection[int]) -> _Members:
    """Return the members of those of the clusters that have any in the block."""
    labels = to_host(labels)
    order = np.argsort(labels.astype(np.min_scalar_type(int(labels.max()))), stable=True)
    edges = np.cumsum([0, *np.bincount(labels, minlength=max(slots) + 1)])
    return {slot: order[edges[slot] : edges[slot + 1]] for slot in slots if edges[slot] < edges[slot + 1]}


def _bands(block: Block, members: _Members, places: dict[int, slice]) -> Iterator[list[tuple[HostArray, slice]]]:
    """Yield the clusters' rows, each with their points' places: together while that wastes little, and in parts that
    are small enough to copy.
    """
    band, count, most = list[tuple[HostArray, slice]](), 0, block.batch_size(block.width)
    for slot, rows in members.items():
        for at in slices(len(rows), most):
            count += at.stop - at.start
            if band and (count > most or count * (places[slot].stop - band[0][1].start) > block.free_pairs):
                yield band
                band, count = [], at.stop - at.start
            band.append((rows[at], places[slot]))
    if band:
        yield band


def _own_tiles(
    block: Block, band: list[tuple[HostArray, slice]], points: Array, columns: slice
) -> Iterator[tuple[Block, Array]]:
    """Yield tiles of distances from a band's rows to some of its points, with 0 between different clusters."""
    xp, part = block.xp, block.rows(asarray_like(block.data, np.concatenate([rows for rows, _ in band])))
    tiles = part.distance_tiles(points[columns, :])
    if len(band) == 1:
        yield from ((piece, tile) for _, piece, tile in tiles)
        return
    ranges = np.repeat([(at.start, at.stop) for _, at in band], [len(rows) for rows, _ in band], axis=0)
    ranges, numbers = asarray_like(block.data, ranges), asarray_like(block.data, np.arange(columns.start, columns.stop))
    for at, piece, tile in tiles:
        yield piece, xp.where((ranges[at, :1] <= numbers) & (numbers < ranges[at, 1:]), tile, 0.0)


def _totals(block: Block, labels: Array, points: Array, places: dict[int, slice]) -> HostArray:
    stripes, parts, sums = list[HostArray](), list[Array](), np.zeros(points.shape[0])
    for band in _bands(block, _sort(labels, places), places):
        first, end = band[0][1].start, band[-1][1].stop
        width = max(STRIPE, block.free_pairs // sum(len(rows) for rows, _ in band))
        for stripe in (slice(begin, min(begin + width, end)) for begin in range(first, end, width)):
            stripes.append(np.arange(stripe.start, stripe.stop))
            parts.append(sum(piece.column_totals(tile) for piece, tile in _own_tiles(block, band, points, stripe)))
    if parts:
        np.add.at(sums, np.concatenate(stripes), to_host(concat(parts)))
    return sums


def _distance_sums(block: Block, members: _Members, points: Array, places: dict[int, slice]) -> HostArray:
    """Return each member's sum of distances to its cluster's points."""
    parts = [
        block.xp.sum(tile, axis=1)
        for band in _bands(block, members, places)
        for _, tile in _own_tiles(block, band, points, slice(band[0][1].start, band[-1][1].stop))
    ]
    return to_host(concat(parts))


def _random_keys(block: Block, members: _Members, seed: int) -> HostArray:
    """Return an exponential number over each member's weight. The lowest keys are a draw by weight."""
    weights, keys = None if block.weights is None else to_host(block.weights), []
    for rows in (cluster[at] for cluster in members.values() for at in slices(len(cluster))):
        keys.append(-np.log(uniform(rows, seed + block.start)) / (1 if weights is None else weights[rows]))
    return np.concatenate(keys)


def _least(clusters: Partition, counts: dict[int, int], score: Callable[..., HostArray], *shared: Any) -> RowsByCluster:
    """Return so many members of each cluster: those with the lowest `score`, lowest first."""
    if not counts:
        return {}
    found = clusters.reduce(_rank, partial(_merge, counts), counts, score, *shared)
    return {slot: found[slot].rows[np.argsort(found[slot].scores, stable=True)] for slot in counts}


def _rank(
    block: Block, labels: Array, counts: dict[int, int], score: Callable[..., HostArray], *shared: Any
) -> dict[int, _Ranked]:
    if not (members := _sort(labels, counts)):
        return {}
    scores = np.split(score(block, members, *shared), np.cumsum([len(rows) for rows in members.values()])[:-1])
    return {
        slot: _best([_Ranked(part, block.start + rows)], counts[slot])
        for (slot, rows), part in zip(members.items(), scores, strict=True)
    }


def _merge(counts: dict[int, int], a: dict[int, _Ranked], b: dict[int, _Ranked]) -> dict[int, _Ranked]:
    return a | b | {slot: _best([a[slot], b[slot]], counts[slot]) for slot in a.keys() & b.keys()}


def _best(parts: list[_Ranked], count: int) -> _Ranked:
    """Return the lowest scores in row order, with the first of equals."""
    scores, rows = (concat(list(columns)) for columns in zip(*parts, strict=True))
    kept = highest(-scores, count)
    return _Ranked(scores[kept], rows[kept])
