"""The mean and standard deviation of each column."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from xpcluster._utils.arrays import Array, HostArray, column_sums, row_slices, to_host


def column_moments(total: Callable[..., Array], pivot: Array, total_weight: float) -> tuple[HostArray, HostArray]:
    """Return the means and deviations, where `total(f, *shared)` is the sum over blocks of f(rows, weights, *shared).

    Two passes. The first is about `pivot`, a row that counts: so large offsets, such as those of timestamps, cost no
    digits, and a constant column has exactly no spread.
    """
    means = pivot + total(_power_sums, pivot, 1) / total_weight
    return to_host(means), np.sqrt(to_host(total(_power_sums, means, 2)) / total_weight)


def host_moments(X: HostArray, index: HostArray, weights: HostArray | None = None) -> tuple[HostArray, HostArray]:
    """Return the column means and deviations of any finite X[index]. `weights` is positive, for each row of X."""

    def blocks() -> Iterator[HostArray]:
        return (index[at] for at in row_slices(len(index), X.shape[1]))

    def total(function: Callable[..., Any], *shared: Any) -> Any:
        return sum(function(X[rows] / unit, None if weights is None else weights[rows], *shared) for rows in blocks())

    # Dividing by a power of two is exact. After it, no square overflows (1e200) or vanishes (1e-200).
    largest = np.max([np.abs(X[rows], dtype=float).max(axis=0) for rows in blocks()], axis=0)
    unit = np.ldexp(0.5, np.frexp(largest)[1])
    means, deviations = column_moments(
        total, X[index[0]] / unit, len(index) if weights is None else weights[index].sum()
    )
    return means * unit, deviations * unit


def _power_sums(rows: Array, weights: Array | None, about: Array, power: int) -> Array:
    powers = (rows - about) ** power
    return column_sums(powers if weights is None else powers * weights[:, None])
