"""`group_sum`, `group_totals` and `swap_deltas`: sort the rows by group, and add neighbours until each has one left.

The standard has no scattered addition, and CuPy's has no fixed order. This order is fixed, and the error of such
pairwise sums grows only with the logarithm of their length.
"""

from collections.abc import Iterator

import array_api_compat as compat

from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import OFFSETS, NearestTwo
from xpcluster._utils.arrays import Array, column_sums, namespace, row_numbers_of, slices, squared_norms

SMALL = 1 << 12  # So few entries are not worth cutting up.


def group_sum(block: RawBlock, anchors: Array, labels: Array, previous: Array | None) -> Array:
    xp, (k, d) = block.xp, anchors.shape
    table = xp.zeros((k, OFFSETS + d), dtype=xp.float64, device=compat.device(anchors))
    for at, piece in block.pieces(128 * (OFFSETS + d)):
        if previous is None:
            rows, groups = row_numbers_of(labels[at]), labels[at]
            signs = xp.ones_like(rows, dtype=xp.float64)
        else:
            (moved,) = xp.nonzero(labels[at] != previous[at])
            joined = xp.ones_like(moved, dtype=xp.float64)
            rows, signs = xp.concat([moved, moved]), xp.concat([joined, -joined])
            groups = xp.concat([xp.take(labels[at], moved), xp.take(previous[at], moved)])
        if rows.shape[0]:
            order = xp.argsort(groups, stable=True)
            rows, groups, signs = (xp.take(array, order) for array in (rows, groups, signs))
            table = table + _sum_runs(_terms(piece, anchors, rows, groups, signs), groups, k)
    return table


def group_totals(values: Array, labels: Array, weights: Array | None, k: int) -> Array:
    xp, order = namespace(values), namespace(values).argsort(labels, stable=True)
    groups = xp.take(labels, order)
    scale = (xp.ones_like(order, dtype=xp.float64) if weights is None else xp.take(weights, order))[:, None]
    sums = [_sum_runs(scale * part, groups, k) for part in _sorted_columns(values, order)]
    return xp.concat([*sums, _sum_runs(scale, groups, k)], axis=1)


def swap_deltas(distances: Array, two: NearestTwo, weights: Array | None, k: int) -> Array:
    xp, order = namespace(distances), namespace(distances).argsort(two.labels, stable=True)
    groups = xp.take(two.labels, order)
    near, second = (xp.astype(xp.take(part, order), xp.float64)[:, None] for part in two[1:])
    scale, parts = 1.0 if weights is None else xp.take(weights, order)[:, None], []
    for found in _sorted_columns(distances, order):
        with_own = xp.minimum(found, near)
        dropping = _sum_runs(scale * (xp.minimum(found, second) - with_own), groups, k)
        parts.append(xp.concat([dropping, column_sums(scale * (with_own - near))[None, :]]))
    return xp.concat(parts, axis=1)


def _sorted_columns(matrix: Array, order: Array) -> Iterator[Array]:
    """Yield some columns at a time in float64, so that temporaries come to about the matrix's own size."""
    xp, (n, m) = namespace(matrix), matrix.shape
    for at in slices(m, max(m // 8, SMALL // n, 1)):
        yield xp.astype(xp.take(matrix[:, at], order, axis=0), xp.float64)


def _terms(block: RawBlock, anchors: Array, rows: Array, groups: Array, signs: Array) -> Array:
    xp = block.xp
    weights = signs if block.weights is None else signs * xp.take(block.weights, rows)
    offsets = block.points(rows) - xp.take(anchors, groups, axis=0)
    squares = weights * squared_norms(offsets)
    tallies = xp.stack([weights, squares, xp.abs(weights), xp.abs(squares)], axis=1)
    return xp.concat([tallies, offsets * weights[:, None]], axis=1)


def _sum_runs(terms: Array, groups: Array, k: int) -> Array:
    """One sum for each of k groups, of the terms in its run of the sorted `groups`."""
    xp = namespace(terms)
    every = xp.arange(k, dtype=groups.dtype, device=compat.device(groups))
    starts = xp.searchsorted(groups, every)
    lengths = xp.searchsorted(groups, every, side="right") - starts
    ranks, left = row_numbers_of(groups) - xp.take(starts, groups), xp.take(lengths, groups)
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
