"""Euclidean distances on tensor cores, as |x|² + |y|² - 2 x·y, to the precision of float32.

Rows are centred, scaled by a power of two each, and split into two float16 parts, which hold 22 bits between them.
Three products of the parts give x·y. Where the three terms cancel, too few digits are left, and the pair is marked
by a negative distance, for `distances.py` to work out by differences.
"""

from typing import Any, NamedTuple

import numpy as np
import triton
import triton.language as tl

from xpcluster._kernels import metrics
from xpcluster._kernels.cuda.launch import cdiv, launch
from xpcluster._kernels.cuda.row_reader import points
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import Array

CANCELLED, MIN_SQUARE = tl.constexpr(metrics.CANCELLED), tl.constexpr(metrics.MIN_SQUARE)
ORIGIN_POINTS = tl.constexpr(16)
TILE, STEP = 128, 32
# From so many features on, products are quicker than differences in float32, and than those in float64, which
# consumer cards take at 1/64 of the rate.
MIN_WIDTH, MIN_WIDTH_FOR_FLOAT64 = 64, 5


class Finish(NamedTuple):
    """Where distances go, and how they are made from sums of terms."""

    OUT: Array
    root: int
    factor: np.float32
    symmetric: int  # 1 if each pair below the diagonal is also stored above it.


def pay_for(block: RawBlock) -> bool:
    """Whether products should be taken for this block's distances."""
    least = MIN_WIDTH if block.distance_type == np.float32 else MIN_WIDTH_FOR_FLOAT64
    return block.metric.term == metrics.SQUARE and block.single_precision and block.width >= least


def split_width(d: int) -> int:
    """Return the width of a row's two float16 parts."""
    return cdiv(d, STEP) * STEP


def multiply(down: Any, across: Any, finish: Finish) -> None:
    """Store the distance between each pair of staged rows, or a negative number."""
    programs = cdiv(down.n, TILE) * cdiv(across.n, TILE)
    tiles = [{"BM": TILE, "BD": STEP, "num_warps": 8, "num_stages": stages} for stages in (4, 3, 2)]
    launch(_multiply, programs, down, across, finish, down.HIGH.shape[1] // STEP, tiles=tiles)


@triton.jit
def _centered(
    source: tl.tuple,
    opened: tl.tuple,
    POINTS: tl.tensor,
    m: tl.tensor,
    d: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
) -> tl.tensor:
    """Return features d in float32, less the mean of a few of the m points. Only speed depends on that origin."""
    some = tl.arange(0, ORIGIN_POINTS).to(tl.int64) * m // ORIGIN_POINTS
    sample = tl.load(POINTS + some[:, None] * D + d[None, :], mask=(d < D)[None, :], other=0)
    # Every program must find the same origin. In float64, float32 values of like size add up exactly in any order.
    origin = (tl.sum(sample.to(tl.float32).to(tl.float64), 0) * (1 / ORIGIN_POINTS)).to(tl.float32)
    x = points(source, opened, d, D, FORM)
    return (x - origin.to(x.dtype)[None, :]).to(tl.float32)


@triton.jit
def split_rows(
    source: tl.tuple,
    opened: tl.tuple,
    POINTS: tl.tensor,
    m: tl.tensor,
    out: tl.tuple,
    places: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    DP: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    """Store each centred row as (HIGH + LOW) × UNIT, and its squared NORM."""
    norm = tl.zeros(places.shape, tl.float64)
    for d0 in range(0, DP, BD):
        x = _centered(source, opened, POINTS, m, d0 + tl.arange(0, BD), D, FORM)
        norm += tl.sum(x * x, 1).to(tl.float64)
    # The power of two that brings the row's length to between 2¹³ and 2¹⁴, from the exponent's bits.
    length = tl.sqrt(tl.minimum(tl.maximum(norm.to(tl.float32), 1e-37), 1e37))
    exponent = (length.to(tl.int32, bitcast=True) >> 23) - 13
    scale = ((254 - exponent) << 23).to(tl.float32, bitcast=True)
    tl.store(out.UNIT + places, (exponent << 23).to(tl.float32, bitcast=True))
    tl.store(out.NORM + places, norm.to(tl.float32))
    for d0 in range(0, DP, BD):
        d = d0 + tl.arange(0, BD)
        x = _centered(source, opened, POINTS, m, d, D, FORM) * scale[:, None]
        cells = places.to(tl.int64)[:, None] * DP + d[None, :]
        tl.store(out.HIGH + cells, x.to(tl.float16))
        tl.store(out.LOW + cells, (x - x.to(tl.float16).to(tl.float32)).to(tl.float16))


@triton.jit
def store_pairs(
    finish: tl.tuple, sums: tl.tensor, rows: tl.tensor, columns: tl.tensor, m: tl.tensor, wanted: tl.tensor
) -> None:
    """Store the distances that these sums of terms give, in a matrix of m columns. A negative sum stays negative."""
    if finish.root != 0:  # Triton's plain float32 square root is approximate.
        sums = tl.where(sums < 0, sums, tl.sqrt_rn(sums) if sums.dtype == tl.float32 else tl.sqrt(sums))
    sums *= finish.factor
    tl.store(finish.OUT + rows.to(tl.int64) * m + columns, sums, mask=wanted)
    if finish.symmetric != 0:
        tl.store(finish.OUT + columns.to(tl.int64) * m + rows, sums, mask=wanted)


@triton.jit(do_not_specialize_on_alignment=["finish"])
def _multiply(
    down: tl.tuple, across: tl.tuple, finish: tl.tuple, steps: tl.tensor, BM: tl.constexpr, BD: tl.constexpr
) -> None:
    tiles_across = tl.cdiv(across.n, BM)
    top, left = tl.program_id(0) // tiles_across * BM, tl.program_id(0) % tiles_across * BM
    if finish.symmetric != 0 and left > top:
        return
    rows, columns = (top + tl.arange(0, BM))[:, None], (left + tl.arange(0, BM))[None, :]
    x = rows.to(tl.int64) * (steps * BD) + tl.arange(0, BD)[None, :]
    y = columns.to(tl.int64) * (steps * BD) + tl.arange(0, BD)[:, None]
    products = tl.zeros([BM, BM], tl.float32)
    for d0 in range(0, steps * BD, BD):
        x_high, y_high = tl.load(down.HIGH + x + d0), tl.load(across.HIGH + y + d0)
        small = tl.dot(x_high, tl.load(across.LOW + y + d0), tl.dot(tl.load(down.LOW + x + d0), y_high))
        # Tensor cores round towards zero, which over a long sum would be a bias. This addition rounds to nearest.
        products += tl.dot(x_high, y_high, small)
    norms = tl.load(down.NORM + rows) + tl.load(across.NORM + columns)
    squares = norms - 2 * products * tl.load(down.UNIT + rows) * tl.load(across.UNIT + columns)
    squares = tl.where((squares > tl.maximum(CANCELLED * norms, MIN_SQUARE)) & (norms < 1e37), squares, -1)
    wanted = (rows < down.n) & (columns < across.n) & ((finish.symmetric == 0) | (columns <= rows))
    store_pairs(finish, squares, rows, columns, across.n, wanted)
