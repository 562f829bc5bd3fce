"""The primitives that are their own formula."""

from typing import Any

from xpcluster._arrays import Array, namespace, positions, squared_norms
from xpcluster._kernels.block import Block
from xpcluster._kernels.metrics import ABSOLUTE, GREATEST, SQUARE, UNEQUAL, Metric
from xpcluster._kernels.tables import NearestTwo


def magnitudes(block: Block) -> tuple[float, float]:
    xp, floors, tops = block.xp, [], []
    for _, piece in block.pieces(32 * block.width):
        values = xp.abs(xp.astype(piece.data, xp.float64))
        floors.append(xp.min(xp.where(values > 0, values, xp.inf)))
        tops.append(xp.max(values))
    return float(xp.min(xp.stack(floors))), float(xp.max(xp.stack(tops)))


def own_distances(block: Block, centers: Array, labels: Array) -> Array:
    xp = block.xp
    pieces = block.pieces(32 * block.width)
    return xp.concat([squared_norms(piece.points() - xp.take(centers, labels[at], axis=0)) for at, piece in pieces])


def distances(block: Block, points: Array) -> Array:
    xp, (m, d), parts = block.xp, points.shape, []
    for _, piece in block.pieces(32 * (m + 1) * (d + 1)):
        found = _measure(xp, piece.points()[:, None, :] - points[None, :, :], block.space.metric)
        parts.append(xp.astype(found, block.distance_type, copy=False))
    return xp.concat(parts)


def _measure(xp: Any, gaps: Array, metric: Metric) -> Array:
    if metric.term == SQUARE:
        return xp.sqrt(squared_norms(gaps)) if metric.root else squared_norms(gaps) * metric.factor
    if metric.term == ABSOLUTE:
        return xp.sum(xp.abs(gaps), axis=-1)
    if metric.term == GREATEST:
        return xp.max(xp.abs(gaps), axis=-1)
    if metric.term == UNEQUAL:
        return xp.mean(xp.astype(gaps != 0, xp.float64), axis=-1)
    lacking = xp.isnan(gaps)
    counts = xp.sum(xp.astype(~lacking, xp.float64), axis=-1)
    sums = xp.sum(xp.where(lacking, 0.0, xp.minimum(xp.abs(gaps), 1.0)), axis=-1)
    return xp.where(counts > 0, sums / xp.maximum(counts, 1.0), 1.0)


def nearest_two(distances: Array) -> NearestTwo:
    xp = namespace(distances)
    labels = xp.argmin(distances, axis=1)
    others = xp.where(positions(distances[0, :]) == labels[:, None], xp.inf, distances)
    return NearestTwo(xp.astype(labels, xp.int32), xp.min(distances, axis=1), xp.min(others, axis=1))
