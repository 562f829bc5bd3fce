"""Find the few isolated rows that lie far from every group, before they can decide the scaling or k.

A row is suspect if a gap parts it from the rest, in one column or in its distance to its neighbours, and that gap is
too wide for the tail that leads up to it. So a skewed column keeps its tail. Suspects that lie together and are alike
are a small group, and stay too.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from xpcluster import pairwise_distances
from xpcluster._utils.arrays import HostArray, row_slices
from xpcluster.analysis.scaled_rows import ScaledRows, column_extremes, scale_clipped, scale_rows

MIN_ROWS = 10  # Fewer say nothing about what is usual.
MIN_TAIL, MAX_TAIL = 8, 40  # Values below a gap, from which the tail's weight is judged.
SIGNIFICANCE = 1e-3  # How seldom such a tail would make so wide a gap.
COLUMN_RATIO = 2.0  # Beyond a gap, a value must lie this many times as far from the column's other end,
NEIGHBOUR_RATIO = 4.0  # or from its neighbours.
SMALL_TABLE = 50  # Up to here a tail may reach into the next cluster, and that step makes it seem heavy. So if it
SHORT_TAIL, SURE_RATIO = 3.0, 5.0  # spans no more than the first factor, a ratio of the second is enough.
NEIGHBOUR = 4  # Isolation is the distance to this nearest row, counting the row itself.
NEIGHBOUR_WORK, MIN_REFERENCES, MAX_REFERENCES = 4e9, 64, 1000  # Work is pairs of rows times (d + 20).
MIN_GROUP, SURE_GROUP = 3, 5
SCATTERED = 5.0  # Rows that spread over this many of the bulk's standard deviations are far from each other too,
MAX_TYPOS = 9  # and if it is in one column only, this many may all be typing errors.
CLOSE = 0.4  # The spread of a group, as a share of the bulk's or of half the way to it.
SAMPLE = 4096


def find_outliers(X: HostArray, numeric: HostArray, resources: dict[str, Any]) -> HostArray:
    """Return a mask of the rows to set aside, judged by the `numeric` columns."""
    n = len(X)
    out = np.zeros(n, bool)
    if n < MIN_ROWS or not numeric.any():
        return out
    far = _far_in_a_column(X, numeric)
    if 2 * len(far) > n:  # Each column of a wide table may name a few.
        return out
    bulk = scale_rows(X, np.setdiff1d(np.arange(n), far, assume_unique=True), "zscore")
    suspects = np.union1d(far, bulk.index[_isolated(bulk, resources)]) if numeric.all() else far
    if 0 < len(suspects) <= 4 * _few(n):
        alone = suspects[~_in_groups(scale_clipped(X[suspects], bulk.shift, bulk.scale)[:, numeric], bulk, numeric)]
        out[alone] = len(alone) <= 2 * _few(n)  # More are not errors, but part of the data.
    return out


def _few(n: int) -> int:
    """Return how many of n rows count as a few."""
    return min(max(1, n // 10, n // 5 - 2), max(10, n // 20), 250)


def _far_in_a_column(X: HostArray, numeric: HostArray) -> HostArray:
    """Return the rows that lie beyond a gap at either end of some column."""
    n, count = len(X), min(_few(len(X)) + MAX_TAIL + 1, len(X))
    sample = np.sort(np.asarray(X[_sample(n, SAMPLE)], float), axis=0)
    trim = max(1, _few(n) * len(sample) // n * (1 if n <= SAMPLE else 3))
    low, high = sample[trim], sample[-1 - trim]
    found = [np.empty(0, np.int64)]
    for sign, end, near, other in zip((-1, 1), column_extremes(X, np.arange(n)), (low, high), (high, low), strict=True):
        columns = np.flatnonzero(numeric & (sign * (end - other) >= COLUMN_RATIO * sign * (near - other)))
        if not len(columns):
            continue
        tops = np.empty((0, len(columns)))
        for at in row_slices(*X.shape):
            tops = np.concatenate([tops, sign * (X[at][:, columns] - other[columns])])
            tops = -np.partition(-tops, min(count, len(tops)) - 1, axis=0)[:count]
        limits = np.array([_gap_limit(column, n, COLUMN_RATIO, SURE_RATIO) for column in tops.T])
        for at in row_slices(*X.shape) if np.isfinite(limits).any() else ():
            beyond = sign * (X[at][:, columns] - other[columns]) >= limits
            found.append(at.start + np.flatnonzero(beyond.any(axis=1)))
    return np.unique(np.concatenate(found))


def _sample(n: int, count: int) -> HostArray:
    return np.sort(np.random.default_rng(0).choice(n, min(n, count), replace=False))


def _gap_limit(values: HostArray, n: int, ratio: float, sure_ratio: float = np.inf) -> float:
    """Return the least value beyond a gap, given the greatest of n values; infinity if there is no gap.

    In a tail that falls off as a power, i log(y[i] / y[i + 1]) for the i-th greatest values are independent and
    exponential, with one mean (Rényi, 1953; Hill, 1975). Lighter tails only make wide gaps rarer.
    """
    values = -np.sort(-values[values > 0])
    steps = np.log(values[:-1]) - np.log(values[1:])
    ranks, size = np.arange(1, len(values)), min(max(MIN_TAIL, n // 8), MAX_TAIL, n // 3)
    for at in np.flatnonzero(steps[: _few(n)] >= np.log(ratio))[::-1]:
        tail = steps[at + 1 : at + 1 + size]
        # A tail of a few whole numbers has mostly steps of 0, which say nothing of its weight.
        if len(tail) >= min(MIN_TAIL, size) and len(np.unique(values[at + 1 :])) > 1:
            # Ranks count from the gap: if the values beyond it are mistakes, the tail starts there.
            weight = (tail * ranks[: len(tail)]).mean()
            rare = steps[at] * (at + 1) ** 0.5 > weight * len(tail) * (SIGNIFICANCE ** (-1 / len(tail)) - 1)
            if rare or (n <= SMALL_TABLE and tail.sum() <= np.log(SHORT_TAIL) and steps[at] >= np.log(sure_ratio)):
                return float(values[at])
    return np.inf


def _isolated(scaled: ScaledRows, resources: dict[str, Any]) -> HostArray:
    """Return the rows whose distances to their neighbours lie beyond a gap."""
    n, d = scaled.shape
    # A column that is nearly all one value, such as a rare flag, would make each row that has another look far.
    low, high = np.quantile(scaled[_sample(n, SAMPLE)], [0.1, 0.9], axis=0, method="nearest")
    scaled = replace(scaled, scale=np.where(low < high, scaled.scale, np.inf))
    references = scaled[_sample(n, int(np.clip(NEIGHBOUR_WORK / (n * (d + 20)), MIN_REFERENCES, MAX_REFERENCES)))]
    distances = np.empty(n)
    for at in row_slices(n, (d + len(references)) // 4 + 1):
        found = pairwise_distances(scaled[at], references, **resources)
        distances[at] = np.partition(found, NEIGHBOUR - 1, axis=1)[:, NEIGHBOUR - 1]
    threshold = _gap_limit(np.sort(distances)[-_few(n) - MAX_TAIL - 1 :], n, NEIGHBOUR_RATIO)
    # Within half a standard deviation of other rows, a row is not far, however tight they are.
    return np.flatnonzero((distances >= threshold) & (distances > 0.5))


def _in_groups(suspects: HostArray, bulk: ScaledRows, numeric: HostArray) -> HostArray:
    """Return a mask of the suspects that form groups of their own. They are given as z-scores of the bulk."""
    usual = bulk[_sample(len(bulk), MAX_REFERENCES)][:, numeric]
    away = np.array([np.linalg.norm(usual - row, axis=1).min() for row in suspects])
    linked = np.array([np.linalg.norm(suspects - row, axis=1) for row in suspects]) < np.minimum.outer(away, away) / 2
    names = np.arange(len(suspects))
    while (names != (spread := np.where(linked, names, names[:, None]).min(axis=1))).any():
        names = spread
    groups = [name for name in np.unique(names) if _alike(suspects[names == name], len(bulk))]
    return np.isin(names, groups)


def _alike(rows: HostArray, n: int) -> bool:
    """Return whether rows are alike enough to be a group.

    Typing errors in one column lie together too, but differ in the other columns as any rows do.
    """
    if len(rows) < MIN_GROUP:
        return False
    offsets, spreads = np.abs(rows.mean(axis=0)), rows.std(axis=0, ddof=1)
    far, scattered = offsets > 3, spreads.max() > SCATTERED
    if scattered and len(rows) < SURE_GROUP:
        return False
    if far.sum() == 1 < len(far) and not np.ptp(rows[:, far]):  # A code for no value, such as 9999.
        return bool(len(rows) >= SURE_GROUP and spreads.max() < CLOSE)
    relative = (spreads / np.maximum(1, offsets / 2))[far if far.sum() > 1 else ...]
    if np.sqrt(np.mean(relative**2)) < CLOSE:
        return True
    if far.sum() == 1 < len(far) and len(rows) <= MAX_TYPOS and scattered:
        return False
    return bool(len(rows) >= SURE_GROUP and (len(rows) >= n / 100 or (spreads < 2).all()))
