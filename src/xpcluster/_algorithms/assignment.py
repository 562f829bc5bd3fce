"""Rows against given centres, under any metric."""

from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._data.statistics import has_direction
from xpcluster._kernels.metrics import ABSOLUTE, SQUARE
from xpcluster._utils.arrays import Array, HostArray, astype, concat, to_host, with_values


def labels(rows: Rows, centers: Array) -> Array:
    """Return each row's nearest centre. A row with no direction ties with all, and so gets the first."""
    return rows.map(_labels, centers)


def distances(rows: Rows, centers: Array) -> Array:
    """Return the distance from each row to each centre."""
    return rows.map(_distances, centers)


def between(rows: Rows, some: HostArray, others: HostArray) -> HostArray:
    """Return the distance from each of some rows to each of some others."""
    return to_host(distances(rows.subset(some), rows.take(others)))


def cost(rows: Rows, centers: Array) -> float:
    """Return the weighted sum of the distances from the rows to their nearest centres."""
    return float(rows.total(_cost, centers))


def as_rows(rows: Rows, points: Array) -> Rows:
    """Return points as rows, in the type of these rows' distances: as precise as they are, with no other kernels."""
    return rows.of_points(points if rows.transform.needs_float64 else astype(points, rows.xp.float32))


def nearest(block: Block, centers: Array) -> tuple[Array, Array]:
    """Return each row's nearest centre, the first of equals, and its distance in float64."""
    xp, metric = block.xp, block.metric
    if metric.term == SQUARE:
        found = _labels(block, centers)
        squares = block.kernels.own_distances(block, centers, found)
        return found, xp.sqrt(squares) if metric.root else squares if metric.factor == 1 else squares * metric.factor
    parts = (_nearest_in_matrix(part, centers) for _, part in block.batches(2 * centers.shape[0] + 8))
    found, near = zip(*parts, strict=True)
    return concat(list(found)), concat(list(near))


def nearest_distances(block: Block, centers: Array) -> Array:
    """Return each row's distance to its nearest centre."""
    return nearest(block, centers)[1]


def ranking_distances(block: Block, centers: Array, labels: Array) -> Array:
    """Return each row's distance to its nearest centre, or its square if that is quicker. Either ranks rows alike."""
    if block.metric.term == SQUARE:
        return block.kernels.own_distances(block, centers, labels)
    return nearest_distances(block, centers)


def _nearest_in_matrix(block: Block, centers: Array) -> tuple[Array, Array]:
    xp, (found, near, second) = block.xp, block.kernels.nearest_two(block.distances(centers))
    exact = xp.astype(near, xp.float64)
    if block.metric.term == ABSOLUTE and block.single_precision:
        # A float32 sum may have decided. Other terms are exact, or round once.
        close = second <= near * (1 + (block.width + 2) * xp.finfo(xp.float32).eps)
        (unsure,) = xp.nonzero(close)
        if unsure.shape[0]:
            again = _nearest_in_matrix(block.rows(unsure).in_float64(), centers)
            return with_values(found, close, unsure, again[0]), with_values(exact, close, unsure, again[1])
    return found, exact


def _labels(block: Block, centers: Array) -> Array:
    if block.metric.term != SQUARE:
        return nearest(block, centers)[0]
    found = block.kernels.nearest(block.uncached(), centers).labels
    return block.xp.where(has_direction(block), found, 0) if block.transform.zero_rows else found


def _distances(block: Block, centers: Array) -> Array:
    return block.distances(centers)


def _cost(block: Block, centers: Array) -> Array:
    return block.xp.sum(block.weigh(nearest_distances(block, centers)))
