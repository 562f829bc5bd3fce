"""What must be known of the rows to choose their transform."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._utils.arrays import Array, HostArray, asarray_like
from xpcluster._utils.column_moments import column_moments


def column_statistics(rows: Rows, pivot: Array, total_weight: float) -> tuple[HostArray, HostArray]:
    """Return the mean and standard deviation of each column. `pivot` is a row that counts."""
    return column_moments(partial(rows.total, _over_pieces), pivot, total_weight)


def _over_pieces(block: Block, function: Callable[..., Array], *shared: Any) -> Array:
    return sum(function(piece.points(), piece.weights, *shared) for _, piece in block.batches(6 * block.width))


def has_zero_rows(rows: Rows) -> bool:
    """Whether any row fails to reach the unit sphere, for want of a direction."""
    return bool(rows.total(_count_zero_rows))


def has_direction(block: Block) -> Array:
    """Return whether each row reaches the unit sphere. Those that do not all share one point."""
    zero_point = np.zeros((1, block.width))
    zero_point[0, -1] = block.transform.zero_rows
    firsts = block.xp.zeros_like(block.data[:, 0], dtype=block.xp.int32)
    return block.kernels.own_distances(block, asarray_like(block.data, zero_point), firsts) > 0.5


def _count_zero_rows(block: Block) -> Array:
    return block.xp.count_nonzero(~has_direction(block))
