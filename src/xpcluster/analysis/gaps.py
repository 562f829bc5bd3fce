"""Cluster a row that has gaps by the values that it has.

Such a row belongs to the centre that is nearest in those values, as in k-POD (Chi, Chi and Baraniuk, 2016). The
scaling, the choice of k and the fit need whole rows, so for them a gap is estimated from similar rows. The column's
mean would pile all incomplete rows up in the middle, where they would seem a cluster.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xpcluster._utils.arrays import HostArray, row_slices
from xpcluster._utils.column_moments import host_moments
from xpcluster.analysis.saved_model import SavedModel
from xpcluster.analysis.scaled_rows import scale_clipped

NEIGHBOURS = 3  # Their median is a value that occurs, even among codes, and no single typing error decides it.
# Each gap's neighbours are sought among a sample of the rows that have its column: the more gaps, the smaller.
DONOR_WORK, MIN_DONORS, MAX_DONORS = 2e9, 64, 2000
MAX_REACH = 5  # Of a donor's value beyond the 10th to 90th percentile, in widths of that range.


@dataclass(frozen=True)
class Gaps:
    """Where a table had no values."""

    rows: HostArray  # The incomplete ones.
    missing: HostArray  # A mask, with a row for each of those.

    @classmethod
    def of(cls, X: HostArray) -> "Gaps":
        masks = (np.isnan(X[at]).any(axis=1) for at in row_slices(*X.shape))
        rows = np.flatnonzero(np.concatenate(list(masks)))
        return cls(rows, np.concatenate([np.isnan(X[rows[at]]) for at in row_slices(len(rows) + 1, X.shape[1])]))

    def blocks(self) -> Iterator[tuple[slice, HostArray, HostArray]]:
        """Yield some of the rows at a time, with their place among all and their masks."""
        return ((at, self.rows[at], self.missing[at]) for at in row_slices(*self.missing.shape))

    def among(self, chosen: HostArray) -> "Gaps":
        return Gaps(self.rows[chosen], self.missing[chosen])


def fill_from_neighbours(X: HostArray, gaps: Gaps) -> None:
    """Put in each gap of X the median of the rows that are nearest in z-scores, over the columns that both have."""
    if not len(gaps.rows):
        return
    (n, d), rng = X.shape, np.random.default_rng(0)
    count = int(np.clip(DONOR_WORK / (gaps.missing.sum() * (d + 10)), MIN_DONORS, MAX_DONORS))
    shuffled = rng.permutation(n)
    donors = [shuffled[~np.isnan(X[:, j])[shuffled]][:count] for j in range(d)]
    donors = [rows[_is_usual(np.asarray(X[rows, j], float))] for j, rows in enumerate(donors)]
    shift, scale = np.hstack([host_moments(X[:, j : j + 1], rows) for j, rows in enumerate(donors)])
    scale[scale == 0] = 1
    found = np.empty(gaps.missing.sum())  # By column, then by row. Estimates must not serve as donors' values.
    columns, places = np.nonzero(gaps.missing.T)
    for j in np.unique(columns):
        own, others = np.flatnonzero(columns == j), X[donors[j]]
        for at in row_slices(len(own), d + len(others)):
            squares = _partial_squares(X[gaps.rows[places[own[at]]]], others, shift, scale)
            nearest = np.argpartition(squares, min(NEIGHBOURS, len(others)) - 1, axis=1)[:, :NEIGHBOURS]
            found[own[at]] = np.sort(others[nearest, j], axis=1)[:, nearest.shape[1] // 2]
    X[gaps.rows[places], columns] = found


def _is_usual(values: HostArray) -> HostArray:
    """Return a mask of the values that may serve as estimates. Copies of an outlier would make it seem a group."""
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    with np.errstate(over="ignore"):
        return np.asarray((low == high) | (np.abs(values - np.clip(values, low, high)) <= MAX_REACH * (high - low)))


def _partial_squares(rows: HostArray, others: HostArray, shift: HostArray, scale: HostArray) -> HostArray:
    """Return the mean squared difference of each pair's z-scores, over the columns that both have."""
    has, others_have = (np.isfinite(part).astype(float) for part in (rows, others))
    x, y = (np.nan_to_num(scale_clipped(part, shift, scale)) for part in (rows, others))
    shared = has @ others_have.T
    return np.where(shared > 0, (x**2 @ others_have.T + has @ (y**2).T - 2 * x @ y.T) / np.maximum(shared, 1), np.inf)


def nearest_by_known(
    model: SavedModel, X: HostArray, gaps: Gaps, resources: dict[str, Any]
) -> tuple[HostArray, HostArray]:
    """Return each incomplete row's nearest centre, from 0, and its distance. Against a centre, a gap has its value."""
    labels, distances = np.empty(len(gaps.rows), np.int32), np.empty(len(gaps.rows))
    for at, rows, missing in gaps.blocks():
        table = [
            replace(model, centers=center[None]).predict(np.where(missing, center, X[rows]), resources)[1]
            for center in model.centers
        ]
        labels[at], distances[at] = np.argmin(table, axis=0), np.min(table, axis=0)
    return labels, distances


def fill_from_centers(X: HostArray, gaps: Gaps, centers: HostArray, labels: HostArray) -> None:
    """Put in each gap of X the value of its row's centre. `labels` are those of the incomplete rows, from 0."""
    for at, rows, missing in gaps.blocks():
        X[rows] = np.where(missing, centers[labels[at]], X[rows])
