"""Work within each cluster, as passes over all rows: wherever they live, a cluster's members lie scattered."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xpcluster._algorithms.medoids import Settled
from xpcluster._algorithms.swaps import column_distances
from xpcluster._arrays import Array, HostArray, beside, joined, to_host
from xpcluster._kernels.block import Block
from xpcluster._rows.base import add

Lists = dict[int, HostArray]  # Row numbers, by cluster.
STRIPE = 256


class _Ranked(NamedTuple):
    scores: HostArray
    rows: HostArray


def drawn(clusters: Settled, counts: dict[int, int], rng: np.random.Generator) -> Lists:
    """So many members of each cluster, drawn by weight, in the order of the draw."""
    return _least(clusters, counts, _lots, int(rng.integers(1 << 62)))


def closest_to(clusters: Settled, judges: Lists, counts: dict[int, int]) -> Lists:
    """So many members of each cluster, with the least sums of distances to its judges."""
    found: Lists = {}
    for points, places in _batches(clusters, judges, whole=True):
        found |= _least(clusters, {slot: counts[slot] for slot in places}, _judged, points, places)
    return found


def totals(clusters: Settled, candidates: Lists) -> dict[int, HostArray]:
    """For each candidate, the weighted sum of its cluster's distances to it."""
    found: dict[int, list[HostArray]] = {slot: [] for slot in candidates}
    for points, places in _batches(clusters, candidates, whole=False):
        sums = clusters.inspect(_totals, add, points, places)
        for slot, at in places.items():
            found[slot].append(sums[at])
    return {slot: np.concatenate(parts) for slot, parts in found.items()}


def row_totals(block: Block, points: Array) -> Array:
    return joined([block.xp.sum(tile, axis=1) for _, _, tile in block.distance_tiles(points)])


def _batches(clusters: Settled, lists: Lists, whole: bool) -> Iterator[tuple[Array, dict[int, slice]]]:
    """The lists' points, as many at a time as fit, and where each list is among them. `whole` cuts no list."""
    rows, parts, count = clusters.rows, list[HostArray](), 0
    room, places = max(1, max(rows.scratch, rows.spare // 2) // (24 * rows.point_width)), dict[int, slice]()
    for slot, members in lists.items():
        for part in [members] if whole else np.split(members, range(room, len(members), room)):
            if parts and count + len(part) > room:
                yield rows.take(np.concatenate(parts)), places
                parts, places, count = [], {}, 0
            places[slot], count = slice(count, count + len(part)), count + len(part)
            parts.append(part)
    if parts:
        yield rows.take(np.concatenate(parts)), places


def _members(block: Block, labels: Array, slots: dict[int, Any]) -> Iterator[tuple[int, HostArray]]:
    """Each cluster's rows in the block, in parts that are small enough to copy."""
    labels, size = to_host(labels), max(1, block.scratch // (8 * block.width))
    order = np.argsort(labels.astype(np.min_scalar_type(int(labels.max()))), stable=True)
    edges = np.cumsum([0, *np.bincount(labels, minlength=max(slots) + 1)])
    for slot in slots:
        for begin in range(edges[slot], edges[slot + 1], size):
            yield slot, order[begin : min(begin + size, edges[slot + 1])]


def _totals(block: Block, labels: Array, points: Array, places: dict[int, slice]) -> HostArray:
    sums = np.zeros(points.shape[0])
    for slot, members in _members(block, labels, places):
        part, at = block.rows(beside(block.data, members)), places[slot]
        for begin in range(at.start, at.stop, STRIPE):
            stripe = slice(begin, min(begin + STRIPE, at.stop))
            sums[stripe] += to_host(column_distances(part, points[stripe, :]))
    return sums


def _judged(block: Block, slot: int, members: HostArray, points: Array, places: dict[int, slice]) -> HostArray:
    return to_host(row_totals(block.rows(beside(block.data, members)), points[places[slot], :]))


def _lots(block: Block, slot: int, members: HostArray, seed: int) -> HostArray:
    """An exponential number over each row's weight. It comes from the row's number, so blocks make no difference."""
    bits = (members + (block.start + seed)).astype(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ bits >> 31) * np.uint64(factor)
    lots = -np.log(((bits >> 11) + 0.5) / 2.0**53)
    if block.weights is None:
        return np.asarray(lots)
    return np.asarray(lots / to_host(block.xp.take(block.weights, beside(block.data, members))))


def _least(clusters: Settled, counts: dict[int, int], score: Callable[..., HostArray], *shared: Any) -> Lists:
    if not counts:
        return {}
    found = clusters.inspect(_rank, partial(_merge, counts), counts, score, *shared)
    return {slot: found[slot].rows[np.argsort(found[slot].scores, stable=True)] for slot in counts}


def _rank(
    block: Block, labels: Array, counts: dict[int, int], score: Callable[..., HostArray], *shared: Any
) -> dict[int, _Ranked]:
    found: dict[int, _Ranked] = {}
    for slot, members in _members(block, labels, counts):
        ranked = _Ranked(score(block, slot, members, *shared), block.start + members)
        found[slot] = _best([found[slot], ranked] if slot in found else [ranked], counts[slot])
    return found


def _merge(counts: dict[int, int], a: dict[int, _Ranked], b: dict[int, _Ranked]) -> dict[int, _Ranked]:
    return a | b | {slot: _best([a[slot], b[slot]], counts[slot]) for slot in a.keys() & b.keys()}


def _best(parts: list[_Ranked], count: int) -> _Ranked:
    """In row order, with the first of equals."""
    scores, rows = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    if len(rows) <= count:
        return _Ranked(scores, rows)
    bar = np.partition(scores, count - 1)[count - 1]
    kept = scores < bar
    kept[np.flatnonzero(scores == bar)[: count - np.count_nonzero(kept)]] = True
    return _Ranked(scores[kept], rows[kept])
