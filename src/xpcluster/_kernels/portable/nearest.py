"""`nearest`: a matrix product rules centres out, under a bound on its error, and float64 decides among the rest."""

from xpcluster._kernels.bounding_ball import bounding_ball
from xpcluster._kernels.portable.products import pair_squares, product_type
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Assignment
from xpcluster._utils.arrays import Array, asarray_like, namespace, squared_norms, with_values

BOX = 2.0**40  # In radii. Clamping to a box lengthens no distance, and keeps float32 squares finite.
PAIR_BYTES = 64  # Temporaries for each pair of a row and a centre, when all are close calls.


def nearest(block: RawBlock, centers: Array, previous: Assignment | None = None) -> Assignment:
    """Return each row's nearest centre. The cache is only an origin and a scale: nothing in it grows with the rows."""
    xp, (k, d) = block.xp, centers.shape
    if (cache := previous and previous.cache) is None:
        origin, radius = bounding_ball(block, centers)
        cache = asarray_like(centers, origin), 1 / radius
    origin, zoom = cache
    dtype = product_type(block)

    def rescaled(points: Array) -> Array:
        scaled = xp.minimum(
            xp.maximum(points - origin, asarray_like(origin, -BOX / zoom)), asarray_like(origin, BOX / zoom)
        )
        return xp.astype(scaled * zoom, dtype, copy=False)

    # Rounding x and c, their product and the sums below change |x - c|² by less than error * (|x|² + |c|²).
    error = (d + 10) * float(xp.finfo(dtype).eps)
    rescaled_centers = rescaled(centers)
    center_norms = squared_norms(rescaled_centers)
    doubled, lowered = -2 * rescaled_centers.T, center_norms * (1 - error)

    def label(points: Array) -> Array:
        rows = rescaled(points)
        floors = rows @ doubled + lowered  # With |x|² (1 - error) added, these are below the squared distances.
        labels = xp.argmin(floors, axis=1)
        # No centre whose floor is beyond the true distance to the favourite can be the nearest.
        reach = xp.minimum(
            xp.sqrt(squared_norms(points - xp.take(centers, labels, axis=0))), asarray_like(origin, 1e18 / zoom)
        )
        ceiling = xp.astype((reach * zoom) ** 2 * (1 + error) + 1e-30, dtype) - squared_norms(rows) * (1 - error)
        rivals = floors <= ceiling[:, None]
        close = xp.count_nonzero(rivals, axis=1) > 1
        (unsure,) = xp.nonzero(close)
        if unsure.shape[0]:
            decided = _decide(xp.take(points, unsure, axis=0), centers, xp.take(rivals, unsure, axis=0), block.scratch)
            labels = with_values(labels, close, unsure, decided)
        return xp.astype(labels, xp.int32)

    pieces = block.pieces(PAIR_BYTES * k + 48 * d)
    return Assignment(xp.concat([label(piece.points()) for _, piece in pieces]), cache)


def _decide(points: Array, centers: Array, rivals: Array, scratch: int) -> Array:
    xp = namespace(points)
    rows, columns = xp.nonzero(rivals)
    squares, flat = pair_squares(points, rows, centers, columns, scratch), xp.reshape(rivals, (-1,))
    table = with_values(xp.full_like(flat, xp.inf, dtype=xp.float64), flat, rows * rivals.shape[1] + columns, squares)
    return xp.argmin(xp.reshape(table, rivals.shape), axis=1)
