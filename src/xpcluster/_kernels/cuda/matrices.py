"""The primitives that read a matrix: `nearest_two`, `swap_deltas` and `group_totals`. No size of it is compiled in."""

import numpy as np
import triton
import triton.language as tl

from xpcluster._kernels.cuda.grouping import SUM, add_pieces, begin_phase, end_phase, piece, pieces_of, plan, sort
from xpcluster._kernels.cuda.launch import cdiv, launch
from xpcluster._kernels.cuda.row_reader import rows_from, strides_of, tile_rows
from xpcluster._kernels.results import NearestTwo
from xpcluster._utils.arrays import Array, namespace

TILE_COLUMNS = 32


def nearest_two(distances: Array) -> NearestTwo:
    xp, (n, k) = namespace(distances), distances.shape
    two = NearestTwo(xp.empty(n, dtype=np.int32), *(xp.empty(n, dtype=distances.dtype) for _ in range(2)))
    launch(_nearest_two, cdiv(n, 128), distances, *strides_of(distances), *two, n, k, BM=128, BD=16)
    return two


@triton.jit(do_not_specialize_on_alignment=["MATRIX"])
def _nearest_two(
    MATRIX: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    LABELS: tl.tensor,
    NEAR: tl.tensor,
    SECOND: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    """Store each row's label and least two entries. Each lane keeps its own two, which are merged at the end."""
    rows, live = tile_rows(n, BM)
    nears = tl.full([BM, BD], float("inf"), MATRIX.dtype.element_ty)
    seconds = nears
    labels = tl.zeros([BM, BD], tl.int32) + tl.arange(0, BD)[None, :]
    for k0 in range(0, k, BD):
        columns = (k0 + tl.arange(0, BD))[None, :]
        found = tl.load(
            MATRIX + rows[:, None] * row_stride + columns * column_stride, mask=columns < k, other=float("inf")
        )
        labels = tl.where(found < nears, columns, labels)
        seconds = tl.minimum(seconds, tl.maximum(nears, found))
        nears = tl.minimum(nears, found)
    near = tl.min(nears, 1)
    label = tl.min(tl.where(nears == near[:, None], labels, k), 1)
    tl.store(LABELS + rows, label, mask=live)
    tl.store(NEAR + rows, near, mask=live)
    tl.store(SECOND + rows, tl.min(tl.where(labels == label[:, None], seconds, nears), 1), mask=live)


def swap_deltas(distances: Array, two: NearestTwo, weights: Array | None, k: int) -> Array:
    return _by_group(distances, two, weights, k, swaps=True)


def group_totals(values: Array, labels: Array, weights: Array | None, k: int) -> Array:
    return _by_group(values, NearestTwo(labels, values, values), weights, k, swaps=False)


def _by_group(matrix: Array, two: NearestTwo, weights: Array | None, k: int, swaps: bool) -> Array:
    """Return `swap_deltas` if `swaps`, and else `group_totals`.

    Each piece has two sums for each column: of what dropping and adding change, or of the values and weights.
    """
    xp, m = namespace(matrix), matrix.shape[1]
    table = xp.empty((k + 1, m) if swaps else (k, m + 1), dtype=np.float64)
    grouping, phases, pieces = plan(two.labels, None, k, 2 * m, cdiv(m, TILE_COLUMNS), matrix.nbytes)
    known = two.near, two.second, int(swaps), *((pieces, 0) if weights is None else (weights, 1))
    args = matrix, *strides_of(matrix), m, *known, grouping, phases, pieces, table
    launch(_sum_columns, sum(phases), *args, BM=64, BK=TILE_COLUMNS)
    return table


@triton.jit(do_not_specialize_on_alignment=["MATRIX", "NEAR", "SECOND", "WEIGHTS", "grouping", "TABLE"])
def _sum_columns(
    MATRIX: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    m: tl.tensor,
    NEAR: tl.tensor,
    SECOND: tl.tensor,
    swaps: tl.tensor,
    WEIGHTS: tl.tensor,
    weighted: tl.tensor,
    grouping: tl.tuple,
    phases: tl.tuple,
    PIECES: tl.tensor,
    TABLE: tl.tensor,
    BM: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    phase, program = begin_phase(grouping, phases)
    if phase < SUM:
        sort(grouping, phase, program)
    elif phase == SUM:
        length, count = pieces_of(grouping)
        for task in range(program, count * tl.cdiv(m, BK), phases.summing):
            _, begin, end, place = piece(grouping, task % count, length)
            columns = task // count * BK + tl.arange(0, BK)
            firsts = tl.zeros([BM, BK], tl.float64)
            seconds = firsts
            for first in range(begin, end, BM):
                entries, live = rows_from(first, end, BM)
                rows = (tl.load(grouping.ENTRIES + entries) >> 1)[:, None]
                weights = tl.where(live[:, None], tl.load(WEIGHTS + rows, mask=weighted != 0, other=1), 0)
                found = tl.load(MATRIX + rows * row_stride + tl.minimum(columns, m - 1)[None, :] * column_stride)
                if swaps != 0:
                    near = tl.load(NEAR + rows)
                    with_own = tl.minimum(found, near).to(tl.float64)
                    firsts += weights * (tl.minimum(found, tl.load(SECOND + rows)).to(tl.float64) - with_own)
                    seconds += weights * (with_own - near.to(tl.float64))
                else:
                    firsts += weights * found.to(tl.float64)
                    seconds += weights
            tl.store(PIECES + 2 * place * m + columns, tl.sum(firsts, 0), mask=columns < m)
            tl.store(PIECES + (2 * place + 1) * m + columns, tl.sum(seconds, 0), mask=columns < m)
    else:
        add_pieces(grouping, PIECES, TABLE, 2 * m, grouping.k + swaps, m + 1 - swaps, program, phases.adding)
    end_phase(grouping)
