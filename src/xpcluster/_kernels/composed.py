"""Primitives that can be put together from others. They have a tuned version only where that pays."""

from dataclasses import replace

import array_api_compat as compat

from xpcluster._arrays import Array, joined
from xpcluster._kernels.block import Block
from xpcluster._kernels.space import Space
from xpcluster._kernels.tables import OFFSETS, Labelled


def group_totals(block: Block, values: Array, labels: Array, k: int) -> Array:
    """The `group_sum` table, about zero, of a matrix that has a row for each row of the block."""
    matrix = Block(values, block.weights, 0, Space(), block.kernels, block.scratch, 0)
    zeros = block.xp.zeros((k, values.shape[1]), dtype=block.xp.float64, device=compat.device(values))
    return block.kernels.group_sum(matrix, zeros, labels, None)


def column_totals(block: Block, values: Array) -> Array:
    """The weighted sum of each column of such a matrix, in float64."""
    return group_totals(block, values, block.xp.zeros_like(values[:, 0], dtype=block.xp.int32), 1)[0, OFFSETS:]


def distance_matrix(block: Block) -> Array:
    return block.distances(block.points())


def group_distances(
    block: Block, labels: Array, k: int, points: Array, mirror: Labelled | None
) -> tuple[Array, Array | None]:
    sums, parts = 0.0, []
    for at, piece, tile in block.distance_tiles(points):
        sums = sums + group_totals(piece, tile, labels[at], k)[:, OFFSETS:]
        if mirror is not None:
            parts.append(group_totals(replace(block, weights=mirror.weights), tile.T, mirror.labels, k)[:, OFFSETS:])
    return sums, joined(parts, axis=1) if parts else None
