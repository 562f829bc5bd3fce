"""The primitives that read each row once and compare it with nothing else: `magnitudes` and `own_distances`."""

import numpy as np
import triton
import triton.language as tl

from xpcluster._kernels.cuda.launch import cdiv, launch, processors
from xpcluster._kernels.cuda.row_reader import open_rows, row_tiles, source_of, squared_distances, strides_of, tile_rows
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import Array, to_host

TILE_VALUES = 2048


def magnitudes(block: RawBlock) -> tuple[float, float]:
    data = block.data.T if block.data.flags.f_contiguous else block.data
    data = data.view(np.uint8) if data.dtype == np.bool_ else data
    programs = min(cdiv(data.size, TILE_VALUES), 16 * processors(data))
    found = block.xp.empty((programs, 2), dtype=np.float64)
    args = data, found, np.int64(data.size), np.int64(data.shape[1]), *strides_of(data)
    launch(
        _extremes, programs, *args, STRIDED=not data.flags.c_contiguous, FLOAT32=block.fits_float32, TILE=TILE_VALUES
    )
    floors, tops = to_host(found).T
    return float(floors.min()), float(tops.max())


@triton.jit(do_not_specialize_on_alignment=["X"])
def _extremes(
    X: tl.tensor,
    FOUND: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    STRIDED: tl.constexpr,
    FLOAT32: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """Store each program's least magnitude other than 0, and its greatest.

    The values are read as one line, so no width is compiled in: that of a precomputed matrix is a number of rows.
    """
    top = tl.zeros([TILE], tl.float32 if FLOAT32 else tl.float64)
    floor = tl.full([TILE], float("inf"), top.dtype)
    for first in range(tl.program_id(0).to(tl.int64) * TILE, count, tl.num_programs(0) * TILE):
        places = tl.minimum(first + tl.arange(0, TILE).to(tl.int64), count - 1)
        if STRIDED:
            places = places // width * row_stride + places % width * column_stride
        x = tl.abs(tl.load(X + places).to(top.dtype))
        floor = tl.where((x > 0) & (x < floor), x, floor)
        top = tl.where(x == x, tl.maximum(top, x), float("inf"))  # A maximum would drop NaN.
    tl.store(FOUND + 2 * tl.program_id(0), tl.min(floor, 0))
    tl.store(FOUND + 2 * tl.program_id(0) + 1, tl.max(top, 0))


def own_distances(block: RawBlock, centers: Array, labels: Array) -> Array:
    xp, (source, form), tiles = block.xp, source_of(block), row_tiles(block.width, 2048)
    out = xp.empty(len(block), dtype=np.float64)
    args = source, xp.asarray(centers, order="C"), labels, out, len(block)
    launch(_own_distances, cdiv(len(block), tiles["BM"]), *args, **form, **tiles)
    return out


@triton.jit(do_not_specialize_on_alignment=["LABELS"])
def _own_distances(
    source: tl.tuple,
    CENTERS: tl.tensor,
    LABELS: tl.tensor,
    OUT: tl.tensor,
    n: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    rows, live = tile_rows(n, BM)
    opened = open_rows(source, rows, D, FORM, BD)
    tl.store(
        OUT + rows, squared_distances(source, opened, CENTERS, tl.load(LABELS + rows), live, D, FORM, BD), mask=live
    )
