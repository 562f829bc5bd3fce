"""What must be known of the rows to choose their transform."""

import numpy as np

from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._utils.arrays import Array, HostArray, beside, column_sums, to_host


def column_statistics(rows: Rows, pivot: Array, total_weight: float) -> tuple[HostArray, HostArray]:
    """The mean and standard deviation of each column.

    Two passes. The first is about `pivot`, a row that counts, so a constant column has exactly no spread.
    """
    means = pivot + rows.total(_moment, pivot, 1) / total_weight
    return to_host(means), np.sqrt(to_host(rows.total(_moment, means, 2)) / total_weight)


def _moment(block: Block, about: Array, power: int) -> Array:
    return sum(
        column_sums(piece.weigh((piece.points() - about) ** power)) for _, piece in block.batches(6 * block.width)
    )


def has_zero_rows(rows: Rows) -> bool:
    """Whether any row fails to reach the unit sphere, for want of a direction."""
    return bool(rows.total(_count_zero_rows))


def has_direction(block: Block) -> Array:
    """Return whether each row reaches the unit sphere. Those that do not all share one point."""
    zero_point = np.zeros((1, block.width))
    zero_point[0, -1] = block.transform.zero_rows
    firsts = block.xp.zeros_like(block.data[:, 0], dtype=block.xp.int32)
    return block.kernels.own_distances(block, beside(block.data, zero_point), firsts) > 0.5


def _count_zero_rows(block: Block) -> Array:
    return block.xp.count_nonzero(~has_direction(block))
