"""`group_histogram`: sort the values by bin, and read each bin's run."""

import array_api_compat as compat

from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Brackets, Histogram
from xpcluster._utils.arrays import Array, row_numbers_of


def group_histogram(block: RawBlock, labels: Array, counts: Array | None, brackets: Brackets, bins: int) -> Histogram:
    xp, (k, d) = block.xp, brackets.low.shape
    every = xp.arange(k * d * bins, dtype=xp.int64, device=compat.device(labels))
    total, least = xp.zeros_like(every), xp.full_like(every, xp.inf, dtype=xp.float64)
    greatest = -least
    for at, piece in block.pieces(160 * d):
        values, groups = piece.points(), xp.astype(labels[at], xp.int64)
        low, high, origin, zoom = (xp.take(part, groups, axis=0) for part in brackets)
        times = xp.ones_like(groups) if counts is None else counts[at]
        inside = (low <= values) & (values <= high) & (times > 0)[:, None]
        places = xp.minimum(xp.maximum((xp.where(inside, values, origin) - origin) * zoom, 0.0), bins - 1.0)
        cells = (groups[:, None] * d + row_numbers_of(values[0, :])) * bins + xp.astype(places, xp.int64)
        cells, values, times = cells[inside], values[inside], xp.broadcast_to(times[:, None], inside.shape)[inside]
        if not cells.shape[0]:
            continue
        order = xp.argsort(values)
        order = xp.take(order, xp.argsort(xp.take(cells, order), stable=True))
        cells, values, times = (xp.take(array, order) for array in (cells, values, times))
        starts, ends = xp.searchsorted(cells, every), xp.searchsorted(cells, every, side="right")
        running, filled = xp.cumulative_sum(times, include_initial=True), ends > starts
        total = total + xp.take(running, ends) - xp.take(running, starts)
        least = xp.minimum(least, xp.where(filled, xp.take(values, xp.where(filled, starts, 0)), xp.inf))
        greatest = xp.maximum(greatest, xp.where(filled, xp.take(values, xp.where(filled, ends - 1, 0)), -xp.inf))
    return Histogram(*(xp.reshape(array, (k, d, bins)) for array in (total, least, greatest)))
