"""`group_sum` on the GPU, with the same bits on every run and no word to the host.

The rows that moved are sorted into buckets by counting: a bucket is one group within one segment of the rows.
Atomics make the order inside a bucket vary, so its terms are added as integers, where order does not matter. Each
bucket and feature has its own scale, set by its largest term, so an outlier costs no other sum a digit.
"""

import numpy as np
import triton
import triton.language as tl

from xpcluster._arrays import Array
from xpcluster._kernels import tables as columns
from xpcluster._kernels.block import Block
from xpcluster._kernels.cuda.launch import cdiv, launch, power_of_two
from xpcluster._kernels.cuda.source import offsets, open_rows, row_tiles, source_of, tile_rows

TILE_ROWS = 1024
BUCKETS = 4096  # Enough programs to fill a large card, and enough counters to spread the atomics.
WEIGHT, SQUARES, WEIGHT_TRAFFIC, SQUARES_TRAFFIC, OFFSETS = map(
    tl.constexpr, (columns.WEIGHT, columns.SQUARES, columns.WEIGHT_TRAFFIC, columns.SQUARES_TRAFFIC, columns.OFFSETS)
)


def group_sum(block: Block, anchors: Array, labels: Array, previous: Array | None) -> Array:
    xp, n, (k, d) = block.xp, len(block), anchors.shape
    if block.fetch is not None and previous is not None:  # Only the rows that moved cross the bus.
        (moved,) = xp.nonzero(labels != previous)
        if not moved.shape[0]:
            return xp.zeros((k, columns.OFFSETS + d), dtype=np.float64)
        return group_sum(block.rows(moved), anchors, labels[moved], previous[moved])
    width, programs, fresh = columns.OFFSETS + d, cdiv(n, TILE_ROWS), previous is None
    segments = max(1, min(BUCKETS // k, programs, block.scratch // (8 * k * width)))
    counts, entries = xp.zeros(segments * k + 1, dtype=np.int32), xp.empty(n if fresh else 2 * n, dtype=np.int32)
    movers = (counts, counts) if fresh else (xp.empty(n, dtype=np.int16), xp.empty(programs, dtype=np.int32))
    moves = labels, labels if fresh else previous, *movers, counts
    launch(_sort, programs, *moves, counts, entries, n, k, segments, FRESH=fresh, PLACE=False, BM=TILE_ROWS)
    starts = xp.cumsum(counts, dtype=np.int32)
    launch(_sort, programs, *moves, starts, entries, n, k, segments, FRESH=fresh, PLACE=True, BM=TILE_ROWS)

    source, tables = source_of(block), xp.empty((segments, k, width), dtype=np.float64)
    anchors, weighted = xp.asarray(anchors, order="C"), block.weights is not None
    args = *source.args, block.weights if weighted else anchors, anchors, starts, entries, tables, k
    launch(
        _sum_buckets,
        segments * k,
        *args,
        **source.constants,
        WEIGHTED=weighted,
        **row_tiles(d, 1024, most_features=256),
    )
    if segments == 1:
        return tables[0]
    table, height = xp.empty((k, width), dtype=np.float64), min(power_of_two(segments), 64)
    launch(_add_segments, cdiv(k * width, 32), tables, table, k * width, segments, BM=32, BS=height)
    return table


@triton.jit
def _enter(
    COUNTS: tl.tensor,
    STARTS: tl.tensor,
    ENTRIES: tl.tensor,
    buckets: tl.tensor,
    entries: tl.tensor,
    moved: tl.tensor,
    PLACE: tl.constexpr,
) -> None:
    if PLACE:  # Counting down again gives each entry its own place before the bucket's end.
        left = tl.atomic_add(COUNTS + buckets + 1, -1, mask=moved, sem="relaxed")
        tl.store(ENTRIES + tl.load(STARTS + buckets + 1, mask=moved, other=0) - left, entries, mask=moved)
    else:
        tl.atomic_add(COUNTS + buckets + 1, 1, mask=moved, sem="relaxed")


@triton.jit
def _sort(
    LABELS: tl.tensor,
    PREVIOUS: tl.tensor,
    MOVERS: tl.tensor,
    MOVER_COUNTS: tl.tensor,
    COUNTS: tl.tensor,
    STARTS: tl.tensor,
    ENTRIES: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    segments: tl.tensor,
    FRESH: tl.constexpr,
    PLACE: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    """Count each bucket's entries or, the second time, place them. An entry is twice the row, plus 1 if it leaves.

    The first time also lists each tile's movers, so that the second reads no other row's labels.
    """
    tile = tl.program_id(0)
    rows, moved = tile_rows(n, BM)
    if PLACE and not FRESH:
        moved = tl.arange(0, BM) < tl.load(MOVER_COUNTS + tile)
        rows = tile * BM + tl.load(MOVERS + rows, mask=moved, other=0).to(tl.int32)
    first = tile % segments * k
    joined = tl.load(LABELS + rows, mask=moved, other=0)
    if not FRESH:
        left = tl.load(PREVIOUS + rows, mask=moved, other=0)
        moved &= joined != left
        if not PLACE:
            ranks = tl.cumsum(moved.to(tl.int32), 0)
            tl.store(MOVERS + tile * BM + ranks - 1, tl.arange(0, BM).to(tl.int16), mask=moved)
            tl.store(MOVER_COUNTS + tile, tl.max(ranks, 0))
        _enter(COUNTS, STARTS, ENTRIES, first + left, 2 * rows + 1, moved, PLACE)
    _enter(COUNTS, STARTS, ENTRIES, first + joined, 2 * rows, moved, PLACE)


@triton.jit
def _terms(
    source: tl.tuple,
    WEIGHTS: tl.tensor,
    ANCHORS: tl.tensor,
    ENTRIES: tl.tensor,
    group: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    d: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    WEIGHTED: tl.constexpr,
    BM: tl.constexpr,
) -> tl.tuple:
    """For BM entries: the signed weights, and the weighted squares and offsets in features d."""
    live = first + tl.arange(0, BM) < end
    entries = tl.load(ENTRIES + tl.minimum(first + tl.arange(0, BM), end - 1))
    weights = tl.where(live, 1 - 2 * (entries & 1), 0).to(tl.float64)
    if WEIGHTED:
        weights *= tl.load(WEIGHTS + (entries >> 1))
    opened = open_rows(source, entries >> 1, D, FORM, d.shape[0])
    gaps = offsets(source, opened, ANCHORS, group + tl.zeros([BM], tl.int32), live, d, D, FORM)
    return weights, weights * tl.sum(gaps * gaps, 1), weights[:, None] * gaps


@triton.jit
def _scale_for(peak: tl.tensor, count: tl.tensor) -> tl.tensor:
    """The power of two that brings `count` terms of up to `peak` to just under 2⁶² in all."""
    exponent = (peak * count.to(tl.float64)).to(tl.int64, bitcast=True) >> 52
    return (tl.minimum(2 * 1023 + 61 - exponent, 2 * 1022) << 52).to(tl.float64, bitcast=True)


@triton.jit
def _whole(terms: tl.tensor, scale: tl.tensor) -> tl.tensor:
    return tl.floor(terms * scale + 0.5).to(tl.int64)


@triton.jit
def _sum_buckets(
    X: tl.tensor,
    AFFINE: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    WEIGHTS: tl.tensor,
    ANCHORS: tl.tensor,
    STARTS: tl.tensor,
    ENTRIES: tl.tensor,
    TABLES: tl.tensor,
    k: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    WEIGHTED: tl.constexpr,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    source = (X, AFFINE, row_stride, column_stride)
    bucket = tl.program_id(0)
    begin, end = tl.load(STARTS + bucket), tl.load(STARTS + bucket + 1)
    out = TABLES + bucket.to(tl.int64) * (OFFSETS + D)
    squares = tl.zeros([], tl.float64)
    squares_traffic = squares
    for d0 in range(0, D, BD):
        d = d0 + tl.arange(0, BD)
        weight_peaks = tl.zeros([BM], tl.float64)
        square_peaks = weight_peaks
        offset_peaks = tl.zeros([BM, BD], tl.float64)
        for first in range(begin, end, BM):
            w, q, t = _terms(source, WEIGHTS, ANCHORS, ENTRIES, bucket % k, first, end, d, D, FORM, WEIGHTED, BM)
            weight_peaks = tl.maximum(weight_peaks, tl.abs(w))
            square_peaks = tl.maximum(square_peaks, tl.abs(q))
            offset_peaks = tl.maximum(offset_peaks, tl.abs(t))
        weight_scale = _scale_for(tl.max(weight_peaks, 0), end - begin)
        square_scale = _scale_for(tl.max(square_peaks, 0), end - begin)
        offset_scales = _scale_for(tl.max(offset_peaks, 0), end - begin)

        weight_sums = tl.zeros([BM], tl.int64)
        weight_sizes = weight_sums
        square_sums = weight_sums
        square_sizes = weight_sums
        offset_sums = tl.zeros([BM, BD], tl.int64)
        for first in range(begin, end, BM):
            w, q, t = _terms(source, WEIGHTS, ANCHORS, ENTRIES, bucket % k, first, end, d, D, FORM, WEIGHTED, BM)
            weight_sums += _whole(w, weight_scale)
            weight_sizes += tl.abs(_whole(w, weight_scale))
            square_sums += _whole(q, square_scale)
            square_sizes += tl.abs(_whole(q, square_scale))
            offset_sums += _whole(t, offset_scales[None, :])
        tl.store(out + OFFSETS + d, tl.sum(offset_sums, 0).to(tl.float64) / offset_scales, mask=d < D)
        tl.store(out + WEIGHT, tl.sum(weight_sums, 0).to(tl.float64) / weight_scale)
        tl.store(out + WEIGHT_TRAFFIC, tl.sum(weight_sizes, 0).to(tl.float64) / weight_scale)
        squares += tl.sum(square_sums, 0).to(tl.float64) / square_scale
        squares_traffic += tl.sum(square_sizes, 0).to(tl.float64) / square_scale
    tl.store(out + SQUARES, squares)
    tl.store(out + SQUARES_TRAFFIC, squares_traffic)


@triton.jit
def _add_segments(
    TABLES: tl.tensor, TABLE: tl.tensor, size: tl.tensor, segments: tl.tensor, BM: tl.constexpr, BS: tl.constexpr
) -> None:
    cells, live = tile_rows(size, BM)
    total = tl.zeros([BS, BM], tl.float64)
    for first in range(0, segments, BS):
        segment = (first + tl.arange(0, BS))[:, None]
        total += tl.load(TABLES + segment.to(tl.int64) * size + cells[None, :], mask=segment < segments, other=0)
    tl.store(TABLE + cells, tl.sum(total, 0), mask=live)
