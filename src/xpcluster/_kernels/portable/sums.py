"""`group_sum`: sort the rows that moved by group, and add neighbours until each group has one left.

The standard has no scattered addition, and CuPy's has no fixed order. This order is fixed, and the error of such
pairwise sums grows only with the logarithm of their length.
"""

import array_api_compat as compat

from xpcluster._arrays import Array, namespace, positions, squared_norms
from xpcluster._kernels.block import OFFSETS, Block


def group_sum(block: Block, anchors: Array, labels: Array, previous: Array | None) -> Array:
    xp, (k, d) = block.xp, anchors.shape
    table = xp.zeros((k, OFFSETS + d), dtype=xp.float64, device=compat.device(anchors))
    for at, piece in block.pieces(128 * (OFFSETS + d)):
        if previous is None:
            rows, groups = positions(labels[at]), labels[at]
            signs = xp.ones_like(rows, dtype=xp.float64)
        else:
            (moved,) = xp.nonzero(labels[at] != previous[at])
            joined = xp.ones_like(moved, dtype=xp.float64)
            rows, signs = xp.concat([moved, moved]), xp.concat([joined, -joined])
            groups = xp.concat([xp.take(labels[at], moved), xp.take(previous[at], moved)])
        if rows.shape[0]:
            order = xp.argsort(groups, stable=True)
            rows, groups, signs = (xp.take(array, order) for array in (rows, groups, signs))
            table = table + _sum_runs(_terms(piece, anchors, rows, groups, signs), groups, anchors)
    return table


def _terms(block: Block, anchors: Array, rows: Array, groups: Array, signs: Array) -> Array:
    xp = block.xp
    weights = signs if block.weights is None else signs * xp.take(block.weights, rows)
    offsets = block.points(rows) - xp.take(anchors, groups, axis=0)
    squares = weights * squared_norms(offsets)
    tallies = xp.stack([weights, squares, xp.abs(weights), xp.abs(squares)], axis=1)
    return xp.concat([tallies, offsets * weights[:, None]], axis=1)


def _sum_runs(terms: Array, groups: Array, anchors: Array) -> Array:
    """One sum for each anchor, of the terms in its run of the sorted `groups`."""
    xp = namespace(terms)
    every = xp.astype(positions(anchors), groups.dtype)
    starts = xp.searchsorted(groups, every)
    lengths = xp.searchsorted(groups, every, side="right") - starts
    ranks, left = positions(groups) - xp.take(starts, groups), xp.take(lengths, groups)
    for _ in range((int(xp.max(lengths)) - 1).bit_length()):
        (even,) = xp.nonzero(ranks % 2 == 0)
        ranks, left, groups = (xp.take(array, even) for array in (ranks, left, groups))
        paired = ranks + 1 < left
        partners = xp.take(terms, even + xp.astype(paired, even.dtype), axis=0)
        terms = xp.take(terms, even, axis=0) + partners * xp.astype(paired, terms.dtype)[:, None]
        ranks, left = ranks // 2, (left + 1) // 2
    present = lengths > 0
    places = xp.searchsorted(groups, every) * xp.astype(present, starts.dtype)
    return xp.take(terms, places, axis=0) * xp.astype(present, terms.dtype)[:, None]
