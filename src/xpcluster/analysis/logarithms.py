"""Take the logarithm of columns with a long tail, such as money and counts. Else a few rows decide all the clusters.

It is log(1 + x / unit), so that 0 stays 0. A column's unit is one of its own small values, so the result does not
depend on the currency. A unit of 0 stands for no logarithm.
"""

import numpy as np

from xpcluster._utils.arrays import HostArray, row_slices, sample_indices

SAMPLE_ROWS = 4096
UNIT_QUANTILE = 0.05  # Of the positive values. The least would stretch the low end into a tail of its own.
MIN_SKEWNESS = 1.5  # An exponential distribution has 2.
MIN_REACH = 2.0  # The upper decile is this much farther from the median than the lower. A far group leaves them even.


def find_log_units(X: HostArray, index: HostArray, numeric: HostArray, tails_only: bool) -> HostArray:
    """Return a unit for each `numeric` column of X[index] that is never negative, or only for those with long tails."""
    sample = np.asarray(X[index[sample_indices(len(index), SAMPLE_ROWS)]], float)
    units = np.zeros(X.shape[1])
    for j in np.flatnonzero(numeric & (sample.min(axis=0) >= 0) & (sample.max(axis=0) > 0)):
        values = sample[:, j]
        unit = np.quantile(values[values > 0], UNIT_QUANTILE, method="lower")
        units[j] = unit if not tails_only or _has_long_tail(values, unit) else 0
    for at in row_slices(len(index), X.shape[1]) if units.any() else ():
        units[X[index[at]].min(axis=0) < 0] = 0
    return units


def _has_long_tail(values: HostArray, unit: float) -> bool:
    """Return whether values are skewed, by more than a few of them, and the logarithm at least halves that."""
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
    if high - median <= MIN_REACH * (median - low):
        return False
    return _skewness(values) > max(MIN_SKEWNESS, 2 * abs(_skewness(np.log(unit + values) - np.log(unit))))


def _skewness(values: HostArray) -> float:
    offsets = (shares := values / values.max()) - shares.mean()
    return float((offsets**3).mean() / max((offsets**2).mean() ** 1.5, np.finfo(float).tiny))


def logged(rows: HostArray, units: HostArray) -> HostArray:
    """Return rows with the logarithm taken where there is a unit. A negative value mirrors the positive one."""
    if not len(columns := np.flatnonzero(units)):
        return rows
    rows = np.array(rows, float)
    values, own = rows[..., columns], units[columns]
    rows[..., columns] = np.sign(values) * (np.log(own + np.abs(values)) - np.log(own))
    return rows


def unlogged(rows: HostArray, units: HostArray) -> HostArray:
    """Return the rows of which `logged` gives these."""
    rows, columns = np.array(rows, float), np.flatnonzero(units)
    logs, own = rows[..., columns], units[columns]
    rows[..., columns] = np.sign(logs) * np.exp(np.abs(logs) + np.log(own)) * -np.expm1(-np.abs(logs))
    return rows
