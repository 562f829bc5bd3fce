"""Find the few rows that are isolated, before they can decide the scaling or k.

A row's isolation is its distance to its third nearest row, with each column in units of its 10th to 90th percentile.
Outliers are the rows whose isolation lies beyond a leap that the rest would hardly make by chance. So a long tail is
kept, since its steps grow little by little, and so is a far group, since its rows have each other.
"""

from typing import Any

import numpy as np

from xpcluster import pairwise_distances
from xpcluster._utils.arrays import HostArray, row_slices, sample_indices
from xpcluster.analysis.scaled_rows import scale_clipped

MIN_ROWS = 10  # Fewer say nothing about what is usual.
MAX_SHARE = 0.1  # More rows than this are no errors, but part of the data.
SAMPLE_ROWS = 1000  # Of a larger table, so many rows at random are compared, with as many of the farthest.
NEIGHBOUR = 3
BASE = 1.0  # Added to each isolation, so that ratios between small ones count for nothing.
NEAR = 0.15  # Neighbours within this share of a row's distance from the median are its group, however far out.
MIN_LEAP = 2.25  # The factor from one isolation to the next greater. One more in a column of small counts makes 2.
TAIL = 30  # So many steps before a leap tell how likely it is.


def find_outliers(X: HostArray, numeric: HostArray, resources: dict[str, Any]) -> HostArray:
    """Return a mask of the rows to set aside, judged by the `numeric` columns."""
    outliers = np.zeros(n := len(X), bool)
    sample = sample_indices(n, SAMPLE_ROWS)
    low, median, high = np.quantile(np.asarray(X[sample], float), [0.1, 0.5, 0.9], axis=0, method="nearest")
    # A column that is nearly all one value, such as a rare flag, would make each row that has another look far.
    used = numeric & (low < high)
    if n < MIN_ROWS or not used.any():
        return outliers

    def scaled(rows: HostArray) -> HostArray:
        return scale_clipped(rows[:, used], median[used], high[used] - low[used])

    radii = np.concatenate([np.linalg.norm(scaled(X[at]), axis=1) for at in row_slices(*X.shape)])
    compared = np.union1d(sample, np.argpartition(radii, -len(sample))[-len(sample) :])
    distances = pairwise_distances(scaled(X[compared]), **resources)
    isolation = np.partition(distances, NEIGHBOUR, axis=1)[:, NEIGHBOUR]
    alone = isolation > NEAR * radii[compared]
    isolation += BASE
    outliers[compared] = alone & (isolation >= _beyond_leap(isolation, int(MAX_SHARE * len(compared))))
    return outliers


def _beyond_leap(values: HostArray, most: int) -> float:
    """Return the least of up to `most` greatest values that lie beyond a leap; infinity if there is none.

    In a tail that falls off as a power, i log(y[i] / y[i + 1]) for the i-th greatest values are independent and
    exponential, with one mean (Rényi, 1953; Hill, 1975). Lighter tails only make leaps rarer.
    """
    values = -np.sort(-values)
    steps = np.log(values[:-1]) - np.log(values[1:])
    chance = 2 / len(values) ** 2  # A small table cannot give strong evidence, and one outlier does it more harm.
    for at in np.flatnonzero(steps[:most] >= np.log(MIN_LEAP))[::-1]:
        # Ranks count from the leap: if the values beyond it are mistakes, the tail starts there.
        tail = steps[at + 1 :][: min(TAIL, len(values) // 2)]
        weight = tail @ np.arange(1, len(tail) + 1)
        if len(tail) and steps[at] * (at + 1) ** 0.5 > weight * (chance ** (-1 / len(tail)) - 1):
            return float(values[at])
    return np.inf
