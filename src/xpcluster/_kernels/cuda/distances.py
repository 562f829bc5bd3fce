"""`distances` on the GPU: a tile of pairs stays in registers while the features stream past.

Where it pays, tensor cores come first (`products.py`), and differences are taken only for the pairs that they leave.
"""

from typing import NamedTuple

import numpy as np
import triton
import triton.language as tl

from xpcluster._kernels import metrics
from xpcluster._kernels.cuda import products
from xpcluster._kernels.cuda.launch import cdiv, launch
from xpcluster._kernels.cuda.products import Finish, split_rows, store_pairs
from xpcluster._kernels.cuda.row_reader import open_rows, plain, points, row_tiles, rows_from, source_of
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import Array

SQUARE, ABSOLUTE, GREATEST, UNEQUAL, CAPPED = map(
    tl.constexpr, (metrics.SQUARE, metrics.ABSOLUTE, metrics.GREATEST, metrics.UNEQUAL, metrics.CAPPED)
)
# A thread holds SIDE × SIDE pairs, so each value that it loads serves SIDE of them.
THREADS, SIDE, TILE_ROWS, TILE_POINTS = map(tl.constexpr, (128, 8, 256, 32))
FEW_PAIRS = tl.constexpr(64)  # Beyond so many, gathering a tile's pairs one by one costs more than the whole tile.
PADDING = 256  # Staged rows come in multiples of this, which every tile divides.


class Staged(NamedTuple):
    """Rows as the kernels of distances read them: padded, so that every load is wide and needs no mask."""

    BY_FEATURE: Array  # Transposed.
    HIGH: Array  # The last four are what `split_rows` stores.
    LOW: Array
    UNIT: Array
    NORM: Array
    n: int


def distances(block: RawBlock, points: Array) -> Array:
    out = block.xp.empty((len(block), points.shape[0]), dtype=block.distance_type)
    for at, piece in block.pieces(12 * block.width + 136):
        _fill(piece, points, out[at], symmetric=False)
    return out


def distance_matrix(block: RawBlock) -> Array:
    out = block.xp.empty((len(block), len(block)), dtype=block.distance_type)
    _fill(block, block.points(), out, symmetric=True)
    return out


def _fill(block: RawBlock, points: Array, out: Array, symmetric: bool) -> None:
    """Write the distances to `out`. If the points are the rows (`symmetric`), only the lower triangle is worked out."""
    (source, form), (n, m), d, metric = source_of(block), out.shape, block.width, block.metric
    multiplied, tiles = products.pay_for(block), row_tiles(products.split_width(d), 2048, most_features=32)
    down, across = _empty_staged(block, n, multiplied), _empty_staged(block, m, multiplied)
    programs = (down.BY_FEATURE.shape[1] + across.BY_FEATURE.shape[1]) // tiles["BM"]
    args = source, block.xp.asarray(points, order="C"), down, across
    launch(_stage, programs, *args, **form, DP=products.split_width(d), SPLIT=multiplied, **tiles)
    finish = Finish(out, int(metric.root), np.float32(metric.factor), int(symmetric))
    if multiplied:
        products.multiply(down, across, finish)
    programs = cdiv(n, TILE_ROWS.value) * cdiv(m, TILE_POINTS.value)
    launch(_distances, programs, down, across, finish, d, TERM=metric.term, REPAIR=multiplied)


def _empty_staged(block: RawBlock, count: int, multiplied: bool) -> Staged:
    xp, padded, d = block.xp, cdiv(count, PADDING) * PADDING, block.width
    # A sum of squares may leave float32's range where the result's type says so. No other term can.
    single = block.single_precision and block.transform.plain and block.metric.term != metrics.SQUARE
    by_feature = xp.empty((d, padded), dtype=np.float32 if single else block.distance_type)
    if not multiplied:
        return Staged(by_feature, by_feature, by_feature, by_feature, by_feature, count)
    high, low = (xp.empty((padded, products.split_width(d)), dtype=np.float16) for _ in range(2))
    unit, norm = (xp.empty(padded, dtype=np.float32) for _ in range(2))
    return Staged(by_feature, high, low, unit, norm, count)


@triton.jit
def _pitch(staged: tl.tuple) -> tl.tensor:
    return tl.cdiv(staged.n, TILE_ROWS) * TILE_ROWS


@triton.jit
def _stage(
    source: tl.tuple,
    POINTS: tl.tensor,
    down: tl.tuple,
    across: tl.tuple,
    D: tl.constexpr,
    FORM: tl.constexpr,
    DP: tl.constexpr,
    SPLIT: tl.constexpr,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    """Copy rows and points into their `Staged` form. The first programs take the rows, and the others the points."""
    first = tl.program_id(0) * BM
    if first < _pitch(down):
        _stage_tile(source, POINTS, across.n, down, first, D, FORM, DP, SPLIT, BM, BD)
    else:
        _stage_tile(plain(POINTS), POINTS, across.n, across, first - _pitch(down), D, 0, DP, SPLIT, BM, BD)


@triton.jit
def _stage_tile(
    source: tl.tuple,
    POINTS: tl.tensor,
    m: tl.tensor,
    out: tl.tuple,
    first: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    DP: tl.constexpr,
    SPLIT: tl.constexpr,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    rows, _ = rows_from(first, out.n, BM)
    opened, places = open_rows(source, rows, D, FORM, BD), first + tl.arange(0, BM)
    for d0 in range(0, D, BD):
        d = d0 + tl.arange(0, BD)
        cells = out.BY_FEATURE + d.to(tl.int64)[None, :] * _pitch(out) + places[:, None]
        tl.store(cells, points(source, opened, d, D, FORM), mask=(d < D)[None, :])
    if SPLIT:
        split_rows(source, opened, POINTS, m, out, places, D, FORM, DP, BD)


@triton.jit(do_not_specialize_on_alignment=["finish"])
def _distances(
    down: tl.tuple, across: tl.tuple, finish: tl.tuple, d: tl.tensor, TERM: tl.constexpr, REPAIR: tl.constexpr
) -> None:
    """Store a tile of distances. With REPAIR, only those that are negative so far."""
    tiles_across = tl.cdiv(across.n, TILE_POINTS)
    top, left = tl.program_id(0) // tiles_across * TILE_ROWS, tl.program_id(0) % tiles_across * TILE_POINTS
    if finish.symmetric != 0 and left >= top + TILE_ROWS:
        return
    rows, columns = (top + tl.arange(0, TILE_ROWS))[:, None], (left + tl.arange(0, TILE_POINTS))[None, :]
    wanted = (rows < down.n) & (columns < across.n) & ((finish.symmetric == 0) | (columns <= rows))
    if REPAIR:
        wanted = tl.load(finish.OUT + rows.to(tl.int64) * across.n + columns, mask=wanted, other=0) < 0
        if tl.sum(wanted.to(tl.int32)) <= FEW_PAIRS:
            _repair(down, across, finish, d, tl.where(wanted, rows, -1), left + tl.arange(0, TILE_POINTS))
            return
    sums = _whole_tile(down, across, top, left, d, TERM).to(finish.OUT.dtype.element_ty)
    if TERM == UNEQUAL:  # Triton's plain float32 division is approximate.
        sums = tl.div_rn(sums, d.to(tl.float32)) if sums.dtype == tl.float32 else sums / d
    store_pairs(finish, sums, rows, columns, across.n, wanted)


@triton.jit
def _whole_tile(
    down: tl.tuple, across: tl.tuple, top: tl.tensor, left: tl.tensor, d: tl.tensor, TERM: tl.constexpr
) -> tl.tensor:
    """Return the sum of each pair's terms.

    Each tensor in the loop has one entry for each thread. Given a whole tile, Triton would choose a layout in which a
    thread loads a value for every pair.
    """
    threads = tl.arange(0, THREADS)
    ROWS = down.BY_FEATURE + top + threads // (TILE_POINTS // SIDE) * SIDE
    POINTS = across.BY_FEATURE + left + threads % (TILE_POINTS // SIDE) * SIDE
    sums = (tl.zeros([THREADS], down.BY_FEATURE.dtype.element_ty),) * (SIDE * SIDE)
    counts = (tl.zeros([THREADS], tl.int32),) * (SIDE * SIDE if TERM == CAPPED else 1)
    for _ in tl.range(0, d, loop_unroll_factor=2):
        x, y = _load_side(ROWS), _load_side(POINTS)
        new_sums = ()  # type: tl.tuple
        new_counts = ()  # type: tl.tuple
        for i in tl.static_range(SIDE):
            for j in tl.static_range(SIDE):
                difference = x[i] - y[j]
                new_sums += (_with_term(sums[i * SIDE + j], difference, TERM),)
                if TERM == CAPPED:
                    new_counts += (counts[i * SIDE + j] + (difference == difference).to(tl.int32),)
        sums = new_sums
        if TERM == CAPPED:
            counts = new_counts
        ROWS += _pitch(down)
        POINTS += _pitch(across)
    tile = _as_tile(sums)
    if TERM == CAPPED:
        present = _as_tile(counts)
        tile = tl.where(present > 0, tile.to(tl.float64) / tl.maximum(present, 1), 1).to(tile.dtype)
    return tile


@triton.jit
def _with_term(total: tl.tensor, difference: tl.tensor, TERM: tl.constexpr) -> tl.tensor:
    if TERM == SQUARE:
        total = tl.fma(difference, difference, total)
    elif TERM == ABSOLUTE:
        total += tl.abs(difference)
    elif TERM == GREATEST:
        total = tl.maximum(total, tl.abs(difference))
    elif TERM == UNEQUAL:
        total += (difference != 0).to(total.dtype)
    else:
        total += tl.where(difference == difference, tl.minimum(tl.abs(difference), 1), 0)
    return total


@triton.jit
def _load_side(FIRST: tl.tensor) -> tl.tuple:
    """Return SIDE consecutive values for each thread, loaded two at a time."""
    values = ()  # type: tl.tuple
    for i in tl.static_range(0, SIDE, 2):
        even, odd = tl.split(tl.load(FIRST[:, None] + i + tl.arange(0, 2)[None, :]))
        values += (even, odd)
    return values


@triton.jit
def _as_tile(parts: tl.tuple) -> tl.tensor:
    """Put the threads' SIDE × SIDE values together as one tile."""
    for _ in tl.static_range(6):
        joined = ()  # type: tl.tuple
        for i in tl.static_range(len(parts) // 2):
            joined += (tl.join(parts[i], parts[len(parts) // 2 + i]),)
        parts = joined
    by_thread = tl.reshape(parts[0], [TILE_ROWS // SIDE, TILE_POINTS // SIDE, SIDE, SIDE])
    return tl.reshape(tl.permute(by_thread, (0, 2, 1, 3)), [TILE_ROWS, TILE_POINTS])


@triton.jit
def _repair(
    down: tl.tuple, across: tl.tuple, finish: tl.tuple, d: tl.tensor, waiting: tl.tensor, columns: tl.tensor
) -> None:
    """Store the Euclidean distances of a tile's few pairs for which `waiting` holds the row, and not -1.

    In each round, every column takes one of its rows.
    """
    rows = tl.max(waiting, 0)
    while tl.max(rows, 0) >= 0:
        sums = tl.zeros([64, TILE_POINTS], down.BY_FEATURE.dtype.element_ty)
        for d0 in range(0, d, 64):
            features = (d0 + tl.arange(0, 64)).to(tl.int64)[:, None]
            live = (features < d) & (rows >= 0)[None, :]
            x = tl.load(down.BY_FEATURE + features * _pitch(down) + rows[None, :], mask=live, other=0)
            y = tl.load(across.BY_FEATURE + features * _pitch(across) + columns[None, :], mask=live, other=0)
            sums = _with_term(sums, x - y, SQUARE)
        store_pairs(finish, tl.sum(sums, 0), rows, columns, across.n, rows >= 0)
        waiting = tl.where(waiting == rows[None, :], -1, waiting)
        rows = tl.max(waiting, 0)
