"""Rows against given centres."""

from xpcluster._arrays import Array
from xpcluster._kernels.block import Block
from xpcluster._rows import Rows


def labels(rows: Rows, centers: Array) -> Array:
    return rows.map(_labels, centers)


def distances(rows: Rows, centers: Array) -> Array:
    return rows.map(_distances, centers)


def cost(rows: Rows, centers: Array) -> float:
    return float(rows.total(_cost, centers))


def gaps(block: Block, centers: Array) -> Array:
    """Each row's squared distance to the nearest centre."""
    return block.kernels.own_distances(block, centers, _labels(block, centers))


def _labels(block: Block, centers: Array) -> Array:
    return block.kernels.nearest(block.once(), centers)[0]


def _distances(block: Block, centers: Array) -> Array:
    return block.kernels.distances(block, centers)


def _cost(block: Block, centers: Array) -> Array:
    return block.xp.sum(block.weigh(gaps(block, centers)))
