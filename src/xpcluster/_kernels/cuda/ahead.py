"""The primitives that a job begins with. A first call also starts compiling those that usually follow, side by side.

No kernel depends on the number of rows, so a dry run on two asks for just the kernels that the job will use.
"""

from collections.abc import Hashable

import numpy as np

from xpcluster._kernels.cuda.distances import distances as _distances
from xpcluster._kernels.cuda.launch import compile_ahead
from xpcluster._kernels.cuda.matrices import nearest_two, swap_deltas
from xpcluster._kernels.cuda.moments import group_moments
from xpcluster._kernels.cuda.nearest import FEW_CENTERS
from xpcluster._kernels.cuda.nearest import nearest as _nearest
from xpcluster._kernels.cuda.row_reader import form_of
from xpcluster._kernels.cuda.rowwise import own_distances
from xpcluster._kernels.cuda.sums import group_sum
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Assignment
from xpcluster._utils.arrays import Array


def nearest(block: RawBlock, centers: Array, previous: Assignment | None = None) -> Assignment:
    def dry_run() -> None:
        few = _two_rows(block)
        labels = _nearest(few, centers).labels
        if block.cache_bytes:  # The call will be repeated, so this is Lloyd's iteration.
            sums = group_sum(few, centers, labels, None)
            group_moments(sums, sums, centers, centers, centers)
        else:
            own_distances(few, centers, labels)

    if previous is None:
        compile_ahead(block.data, (_kind(block), len(centers) <= FEW_CENTERS, bool(block.cache_bytes)), dry_run)
    return _nearest(block, centers, previous)


def distances(block: RawBlock, points: Array) -> Array:
    def dry_run() -> None:
        matrix = _distances(_two_rows(block), points[:2])
        swap_deltas(matrix, nearest_two(matrix), None, 2)

    compile_ahead(block.data, (_kind(block), block.metric.term, block.distance_type), dry_run)
    return _distances(block, points)


def _two_rows(block: RawBlock) -> RawBlock:
    return block.rows(np.s_[0:2])


def _kind(block: RawBlock) -> Hashable:
    return block.data.dtype, block.width, form_of(block)
