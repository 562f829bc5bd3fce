"""The primitives that are their own formula."""

from xpcluster._arrays import Array, squared_norms
from xpcluster._kernels.block import Block


def largest(block: Block) -> float:
    xp = block.xp
    tops = [xp.max(xp.abs(xp.astype(piece.data, xp.float64))) for _, piece in block.pieces(16 * block.width)]
    return float(xp.max(xp.stack(tops)))


def own_distances(block: Block, centers: Array, labels: Array) -> Array:
    xp = block.xp
    pieces = block.pieces(32 * block.width)
    return xp.concat([squared_norms(piece.points() - xp.take(centers, labels[at], axis=0)) for at, piece in pieces])


def distances(block: Block, points: Array) -> Array:
    xp, (m, d) = block.xp, points.shape
    parts, dtype = [], block.type_for(points)
    for _, piece in block.pieces(8 * (2 * m + 2) * (d + 1)):
        squares = squared_norms(piece.points()[:, None, :] - points[None, :, :])
        parts.append(xp.astype(xp.sqrt(squares), dtype, copy=False))
    return xp.concat(parts)
