"""Silhouette widths (Rousseeuw, 1987): how much nearer a row is to its own cluster than to the next."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xpcluster._algorithms.columns import MIRROR_WIDTH
from xpcluster._algorithms.groups import group_totals
from xpcluster._arrays import Array, HostArray, joined
from xpcluster._kernels.block import OFFSETS, Block
from xpcluster._kernels.metrics import CALLED, GIVEN
from xpcluster._rows import Rows

MOST_STRIPE = 4096
MIRROR_BYTES = 128 << 20


def silhouettes(rows: Rows, labels: HostArray, weights: HostArray | None, scored: HostArray | None) -> Array:
    """The width of each row, or of the `scored` ones, against all rows. Labels are 0 to k - 1.

    A row of weight w is w rows in one place, so one unit of its weight (or all, if it has less) is not its neighbour.
    """
    xp, k = rows.xp, int(labels.max()) + 1
    sizes = np.bincount(labels, weights, k).astype(float)
    selves = np.ones(len(labels)) if weights is None else np.minimum(weights, 1)
    scored = np.arange(rows.n) if scored is None else scored
    widths = []
    for stripe, sums in _distance_sums(rows, labels, weights, scored, k):
        own = rows.asarray(np.arange(k)[:, None] == labels[stripe])
        neighbors = sizes[labels[stripe]] - selves[stripe]
        inside = xp.sum(xp.where(own, sums, 0.0), axis=0) / rows.asarray(np.where(neighbors > 0, neighbors, 1.0))
        means = sums / rows.asarray(np.where(sizes > 0, sizes, 1.0)[:, None])
        outside = xp.min(xp.where(own | rows.asarray(sizes[:, None] == 0), xp.inf, means), axis=0)
        larger = xp.maximum(inside, outside)
        widths.append((outside - inside) / xp.where(rows.asarray(neighbors > 0) & (larger > 0), larger, xp.inf))
    return joined(widths)


def _distance_sums(
    rows: Rows, labels: HostArray, weights: HostArray | None, scored: HostArray, k: int
) -> Iterator[tuple[HostArray, Array]]:
    """Stripes of the scored rows, each with its (k, stripe) sums of distances to the clusters."""
    groups = rows.asarray(labels)
    # Tall tiles, with room for a few tables of k sums for each column.
    width = max(1, min(int(rows.scratch**0.5) // 4, rows.scratch // (16 * max(k, rows.d)), MOST_STRIPE))
    width = width // 16 * 16 or width
    # Each distance can serve both its rows, if there is room to keep the sums of the rows still to come.
    mirrored = len(scored) == rows.n and rows.d >= MIRROR_WIDTH and rows.space.metric.term not in (GIVEN, CALLED)
    mirrored = mirrored and 32 * k * rows.n <= min(rows.spare, MIRROR_BYTES)
    later = rows.asarray(np.zeros((k, rows.n))) if mirrored else None
    for begin in range(0, len(scored), width):
        stripe = scored[begin : begin + width]
        if later is None:
            yield stripe, rows.total(_sums, rows.take(stripe), groups, k)
            continue
        mine = groups[begin : begin + len(stripe)], None if weights is None else rows.asarray(weights[stripe])
        (sums, parts), _ = rows.scan(_sums_both_ways, _both, None, rows.take(stripe), begin, *mine, groups, k)
        yield stripe, later[:, : len(stripe)] + sums
        later = (later + joined(parts, axis=1))[:, len(stripe) :] if begin + width < rows.n else None


def _tiles(block: Block, points: Array, groups: Array, k: int) -> Iterator[tuple[Array, Array]]:
    """Tiles of the distances, each with its sums by cluster."""
    for _, piece in block.pieces(4 * points.shape[0]):
        tile = piece.distances(points)
        yield tile, group_totals(piece, tile, groups[piece.start : piece.start + len(piece)], k)[:, OFFSETS:]


def _sums(block: Block, points: Array, groups: Array, k: int) -> Array:
    return sum(sums for _, sums in _tiles(block, points, groups, k))


def _sums_both_ways(
    block: Block, _: None, points: Array, begin: int, labels: Array, weights: Array | None, groups: Array, k: int
) -> tuple[tuple[Array, list[Array]], None]:
    """Over the rows from `begin` on: the stripe's sums, and what the stripe adds to each of those rows' own."""
    total, parts = 0.0, []
    if begin < block.start + len(block):
        for tile, sums in _tiles(block.rows(slice(max(begin - block.start, 0), len(block))), points, groups, k):
            total = total + sums
            parts.append(group_totals(replace(block, weights=weights), tile.T, labels, k)[:, OFFSETS:])
    return (total, parts), None


def _both(a: tuple[Array, list[Array]], b: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
    return a[0] + b[0], a[1] + b[1]
