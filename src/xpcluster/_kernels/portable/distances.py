"""`distances`: by differences or, for sums of squares, by a matrix product and differences where that cancels."""

from typing import Any

import numpy as np

from xpcluster._kernels.metrics import ABSOLUTE, CANCELLED, GREATEST, MIN_SQUARE, SQUARE, UNEQUAL
from xpcluster._kernels.portable.products import pair_squares, product_type
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import Array, astype, concat, namespace, squared_norms, symmetrized, with_values

MIN_PRODUCT_WIDTH = 5  # With fewer features, the differences are no larger than a product's temporaries.
PAIR_BYTES = 64
ORIGIN_POINTS = 15
MANY_CANCELLED = 1 / 64  # Gathering a larger share of the pairs costs more than another product.
CANCELLED_IN_FLOAT64 = 2.0**-24  # What is left is still as precise as float32.


def distances(block: RawBlock, points: Array) -> Array:
    xp, (m, d), metric = block.xp, points.shape, block.metric
    if metric.term == SQUARE and d >= MIN_PRODUCT_WIDTH:
        sums = (_by_product(piece, points) for _, piece in block.pieces(PAIR_BYTES * m + 48 * d))
    else:
        pieces = block.pieces(32 * (m + 1) * (d + 1))
        sums = (_combine(xp, piece.points()[:, None, :] - points[None, :, :], metric.term) for _, piece in pieces)
    finished = (xp.sqrt(part) if metric.root else part if metric.factor == 1 else part * metric.factor for part in sums)
    return concat([astype(part, block.distance_type) for part in finished])


def distance_matrix(block: RawBlock) -> Array:
    return symmetrized(distances(block, block.points()))


def _combine(xp: Any, differences: Array, term: int) -> Array:
    if term == SQUARE:
        return squared_norms(differences)
    if term == ABSOLUTE:
        return xp.sum(xp.abs(differences), axis=-1)
    if term == GREATEST:
        return xp.max(xp.abs(differences), axis=-1)
    if term == UNEQUAL:
        return xp.mean(xp.astype(differences != 0, xp.float64), axis=-1)
    lacking = xp.isnan(differences)
    counts = xp.sum(xp.astype(~lacking, xp.float64), axis=-1)
    sums = xp.sum(xp.where(lacking, 0.0, xp.minimum(xp.abs(differences), 1.0)), axis=-1)
    return xp.where(counts > 0, sums / xp.maximum(counts, 1.0), 1.0)


def _by_product(block: RawBlock, points: Array) -> Array:
    """Return the squared distances, as |x|² + |y|² - 2 x·y wherever that keeps their digits."""
    xp, rows, m = block.xp, block.points(), points.shape[0]
    # A median is one of the values, so whole numbers stay whole and their ties exact.
    some = xp.sort(points[:: -(-m // ORIGIN_POINTS), :], axis=0)
    x, y = (part - some[some.shape[0] // 2, :] for part in (rows, points))
    dtype = product_type(block) if block.single_precision else xp.float64
    squares, cancelled = _expand(x, y, dtype, CANCELLED)
    (index,) = xp.nonzero(cancelled)
    if block.single_precision and index.shape[0] > MANY_CANCELLED * cancelled.shape[0]:
        squares, cancelled = _expand(x, y, xp.float64, CANCELLED_IN_FLOAT64)
        (index,) = xp.nonzero(cancelled)
    squares = astype(squares, block.distance_type) if squares.dtype == xp.float32 else squares
    if index.shape[0]:
        exact = pair_squares(rows, index // m, points, index % m, block.scratch)
        squares = with_values(squares, cancelled, index, astype(exact, squares.dtype))
    return xp.reshape(squares, (len(block), m))


def _expand(rows: Array, points: Array, dtype: Any, least_share: float) -> tuple[Array, Array]:
    """Return each pair's square by the product in that type, and whether it has cancelled: both as vectors."""
    xp = namespace(rows)
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is not kept.
        x, y = xp.astype(rows, dtype, copy=False), xp.astype(points, dtype, copy=False)
        norms = squared_norms(x)[:, None] + squared_norms(y)
        squares = norms + x @ (-2 * y.T)
        kept = (squares > least_share * norms + MIN_SQUARE * (dtype == xp.float32)) & (squares < xp.inf)
    return xp.reshape(squares, (-1,)), xp.reshape(~kept, (-1,))
