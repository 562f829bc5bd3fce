"""`group_sum` on the GPU. Only the rows that changed group are read."""

import numpy as np
import triton
import triton.language as tl

from xpcluster._kernels import results
from xpcluster._kernels.cuda.grouping import SUM, add_pieces, begin_phase, end_phase, piece, pieces_of, plan, sort
from xpcluster._kernels.cuda.launch import launch
from xpcluster._kernels.cuda.row_reader import open_rows, points, row_tiles, rows_from, source_of
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import Array

WEIGHT, SQUARES, ABS_WEIGHT, ABS_SQUARES, OFFSETS = map(
    tl.constexpr, (results.WEIGHT, results.SQUARES, results.ABS_WEIGHT, results.ABS_SQUARES, results.OFFSETS)
)


def group_sum(block: RawBlock, anchors: Array, labels: Array, previous: Array | None) -> Array:
    xp, (k, d) = block.xp, anchors.shape
    if block.fetch is not None and previous is not None:  # Only the rows that moved cross the bus.
        (moved,) = xp.nonzero(labels != previous)
        if not moved.shape[0]:
            return xp.zeros((k, results.OFFSETS + d), dtype=np.float64)
        return group_sum(block.rows(moved), anchors, labels[moved], previous[moved])
    (source, form), table = source_of(block), xp.empty((k, results.OFFSETS + d), dtype=np.float64)
    grouping, phases, pieces = plan(labels, previous, k, table.shape[1], 1, block.scratch)
    weights = (pieces, 0) if block.weights is None else (block.weights, 1)
    args = source, *weights, xp.asarray(anchors, order="C"), grouping, phases, pieces, table
    tiles = row_tiles(d, 2048, most_features=256)
    launch(_group_sum, sum(phases), *args, **form, BM=min(tiles["BM"], 256), BD=tiles["BD"])
    return table


@triton.jit(do_not_specialize_on_alignment=["WEIGHTS", "grouping"])
def _group_sum(
    source: tl.tuple,
    WEIGHTS: tl.tensor,
    weighted: tl.tensor,
    ANCHORS: tl.tensor,
    grouping: tl.tuple,
    phases: tl.tuple,
    PIECES: tl.tensor,
    TABLE: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    phase, program = begin_phase(grouping, phases)
    if phase < SUM:
        sort(grouping, phase, program)
    elif phase == SUM:
        length, count = pieces_of(grouping)
        for number in range(program, count, phases.summing):
            group, begin, end, place = piece(grouping, number, length)
            anchor, out = ANCHORS + group.to(tl.int64) * D, PIECES + place * (OFFSETS + D)
            _sum_piece(source, WEIGHTS, weighted, anchor, grouping.ENTRIES, begin, end, out, D, FORM, BM, BD)
    else:
        add_pieces(grouping, PIECES, TABLE, OFFSETS + D, grouping.k, OFFSETS + D, program, phases.adding)
    end_phase(grouping)


@triton.jit
def _sum_piece(
    source: tl.tuple,
    WEIGHTS: tl.tensor,
    weighted: tl.tensor,
    ANCHOR: tl.tensor,
    ENTRIES: tl.tensor,
    begin: tl.tensor,
    end: tl.tensor,
    OUT: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    """Store the row of a `group_sum` table for some entries of one group."""
    weight = tl.zeros([BM], tl.float64)
    abs_weight = weight
    squares = weight
    abs_squares = weight
    for d0 in range(0, D, BD):
        d = d0 + tl.arange(0, BD)
        anchor = tl.load(ANCHOR + d, mask=d < D, other=0)
        sums = tl.zeros([BM, BD], tl.float64)
        for first in range(begin, end, BM):
            places, live = rows_from(first, end, BM)
            entries = tl.load(ENTRIES + places)
            sizes = tl.where(live, tl.load(WEIGHTS + (entries >> 1), mask=weighted != 0, other=1), 0)
            weights = tl.where((entries & 1) == 1, -sizes, sizes)
            opened = open_rows(source, entries >> 1, D, FORM, BD)
            offsets = points(source, opened, d, D, FORM).to(tl.float64) - anchor[None, :]
            sums = tl.fma(offsets, weights[:, None], sums)
            lengths = tl.sum(offsets * offsets, 1)
            squares += weights * lengths
            abs_squares += sizes * lengths
            if d0 == 0:
                weight += weights
                abs_weight += sizes
        tl.store(OUT + OFFSETS + d, tl.sum(sums, 0), mask=d < D)
    tl.store(OUT + WEIGHT, tl.sum(weight, 0))
    tl.store(OUT + SQUARES, tl.sum(squares, 0))
    tl.store(OUT + ABS_WEIGHT, tl.sum(abs_weight, 0))
    tl.store(OUT + ABS_SQUARES, tl.sum(abs_squares, 0))
