"""Find the rows with the highest scores in one pass, wherever the rows live."""

from collections.abc import Callable

import numpy as np

from xpcluster._data.blocks import Block
from xpcluster._utils.arrays import Array, HostArray, astype, to_host

SCORE = 1  # A table of rows starts with three columns: the row's number, its score and its weight.
MIN_RUN = 32  # Shorter runs rule out too few rows to pay.


def top_rows(block: Block, count: int, scores_of: Callable[[slice, Block], Array], *others: Array) -> HostArray:
    """Return a table of the block's `count` rows with the highest weighted scores above 0, in row order.

    `scores_of(at, piece)` gives float64 scores for a piece. The table ends with the rows' values in `others`.
    """
    xp, tables, threshold = block.xp, list[HostArray](), 0.0
    for at, piece in block.batches(10):
        scores, run = piece.weigh(scores_of(at, piece)), len(piece) // count
        wanted = scores > threshold
        # The best of `count` runs are `count` rows, so none below them all is needed.
        if not threshold and run >= MIN_RUN:
            wanted &= scores >= xp.min(xp.max(xp.reshape(scores[: count * run], (count, run)), axis=1))
        (index,) = xp.nonzero(wanted)
        weights = xp.ones_like(index) if piece.weights is None else xp.take(piece.weights, index)
        found = index + piece.start, xp.take(scores, index), weights, *(xp.take(other[at], index) for other in others)
        tables.append(to_host(xp.stack([astype(column, xp.float64) for column in found])).T)
        if sum(map(len, tables)) >= 1.5 * count:
            tables = [merged(count, *tables)]
            threshold = float(tables[0][:, SCORE].min())
    return merged(count, *tables)


def merged(count: int, *tables: HostArray) -> HostArray:
    """Return the `count` highest rows of several such tables."""
    table = np.concatenate(tables)
    return table[highest(table[:, SCORE], count)]


def highest(scores: HostArray, count: int) -> HostArray:
    """Return a mask of the `count` highest scores, with the first of equals."""
    if len(scores) <= count:
        return np.ones(len(scores), bool)
    threshold = np.partition(scores, -count)[-count]
    kept = np.asarray(scores > threshold)
    kept[np.flatnonzero(scores == threshold)[: count - np.count_nonzero(kept)]] = True
    return kept
