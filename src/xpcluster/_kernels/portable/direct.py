"""The primitives that are their own formula."""

from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import NearestTwo
from xpcluster._utils.arrays import Array, astype, namespace, row_numbers_of, squared_norms


def magnitudes(block: RawBlock) -> tuple[float, float]:
    xp, floors, tops = block.xp, [], []
    for _, piece in block.pieces(32 * block.width):
        values = xp.abs(astype(piece.data, xp.float64))
        floors.append(xp.min(xp.where(values > 0, values, xp.inf)))
        tops.append(xp.max(values))
    return float(xp.min(xp.stack(floors))), float(xp.max(xp.stack(tops)))


def own_distances(block: RawBlock, centers: Array, labels: Array) -> Array:
    xp = block.xp
    pieces = block.pieces(32 * block.width)
    return xp.concat([squared_norms(piece.points() - xp.take(centers, labels[at], axis=0)) for at, piece in pieces])


def nearest_two(distances: Array) -> NearestTwo:
    xp = namespace(distances)
    labels = xp.argmin(distances, axis=1)
    others = xp.where(row_numbers_of(distances[0, :]) == labels[:, None], xp.inf, distances)
    return NearestTwo(xp.astype(labels, xp.int32), xp.min(distances, axis=1), xp.min(others, axis=1))
