"""`distances` on the GPU: a tile of pairs stays in registers while the features stream past."""

import triton
import triton.language as tl

from xpcluster._arrays import Array
from xpcluster._kernels import metrics
from xpcluster._kernels.block import Block
from xpcluster._kernels.cuda.launch import cdiv, launch, power_of_two

SQUARE, ABSOLUTE, GREATEST, UNEQUAL, CAPPED = map(
    tl.constexpr, (metrics.SQUARE, metrics.ABSOLUTE, metrics.GREATEST, metrics.UNEQUAL, metrics.CAPPED)
)
TILE_PAIRS = 4096


def distances(block: Block, points: Array) -> Array:
    xp, (m, d), dtype, metric = block.xp, points.shape, block.distance_type, block.space.metric
    out, width = xp.empty((len(block), m), dtype=dtype), min(max(16, power_of_two(m)), 64)
    height, across = TILE_PAIRS // width, _by_feature(xp, points, width, dtype)
    for at, piece in block.pieces(32 * d):
        down = _by_feature(xp, piece.data if piece.space.plain else piece.points(), height, dtype)
        tiles = down.shape[1] // height, across.shape[1] // width
        args = down, across, out[at], len(piece), m, d, *tiles
        launch(
            _distances,
            tiles[0] * tiles[1],
            *args,
            TERM=metric.term,
            ROOT=metric.root,
            FACTOR=metric.factor,
            BM=height,
            BK=width,
        )
    return out


def _by_feature(xp: Array, rows: Array, tile: int, dtype: Array) -> Array:
    """Transposed and padded to whole tiles, so that every load is wide and needs no mask."""
    columns = xp.zeros((rows.shape[1], cdiv(rows.shape[0], tile) * tile), dtype=dtype)
    columns[:, : rows.shape[0]] = rows.T
    return columns


@triton.jit
def _distances(
    ROWS: tl.tensor,
    POINTS: tl.tensor,
    OUT: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    d: tl.tensor,
    tiles_down: tl.tensor,
    tiles_across: tl.tensor,
    TERM: tl.constexpr,
    ROOT: tl.constexpr,
    FACTOR: tl.constexpr,
    BM: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    rows = (tl.program_id(0) // tiles_across * BM + tl.arange(0, BM))[:, None]
    points = (tl.program_id(0) % tiles_across * BK + tl.arange(0, BK))[None, :]
    sums = tl.zeros([BM, BK], OUT.dtype.element_ty)
    counts = sums
    for _ in tl.range(0, d, loop_unroll_factor=4):
        gaps = tl.load(ROWS + rows) - tl.load(POINTS + points)
        ROWS += tiles_down * BM
        POINTS += tiles_across * BK
        if TERM == SQUARE:
            sums += gaps * gaps
        elif TERM == ABSOLUTE:
            sums += tl.abs(gaps)
        elif TERM == GREATEST:
            sums = tl.maximum(sums, tl.abs(gaps))
        elif TERM == UNEQUAL:
            sums += (gaps != 0).to(sums.dtype)
        else:
            sums += tl.where(gaps == gaps, tl.minimum(tl.abs(gaps), 1), 0)
            counts += (gaps == gaps).to(sums.dtype)
    # Triton's plain float32 division and square root are approximate.
    if TERM == UNEQUAL:
        sums = (sums.to(tl.float64) / d).to(sums.dtype)
    elif TERM == CAPPED:
        sums = tl.where(counts > 0, sums.to(tl.float64) / tl.maximum(counts, 1), 1).to(sums.dtype)
    elif ROOT:
        sums = tl.sqrt_rn(sums) if sums.dtype == tl.float32 else tl.sqrt(sums)
    tl.store(OUT + rows.to(tl.int64) * m + points, sums * FACTOR, mask=(rows < n) & (points < m))
