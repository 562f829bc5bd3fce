"""Partitioning Around Medoids (Kaufman and Rousseeuw, "Finding Groups in Data", 1990)."""

import numpy as np

from xpcluster._algorithms.clusters import Callback
from xpcluster._algorithms.kmedoids.medoids import Descent
from xpcluster._algorithms.swaps import Swaps
from xpcluster._utils.arrays import HostArray

TIE = 1e-12  # Sums that differ by this share are equal but for rounding.


def build(swaps: Swaps, k: int) -> HostArray:
    """BUILD: add, one at a time, the row that lowers the cost most: the last of equals, as in R."""
    every = np.arange(swaps.candidates.n)
    swaps.start(np.array([_last_least(swaps.totals(every))]))
    for _ in range(1, k):
        changes = swaps.additions(every)
        changes[swaps.medoids] = np.inf
        swaps.add(_last_least(changes))
    return swaps.medoids


def pam(swaps: Swaps, start: HostArray, max_iter: int, callback: Callback | None = None) -> Descent:
    """SWAP: in each iteration make the best of all swaps of a medoid for a row, until none lowers the cost.

    cost = Σᵢ wᵢ · min over the medoids m of d(xᵢ, m)
    """
    swaps.start(start)
    descent, cost, gain = Descent(swaps.candidates, start, callback), swaps.cost(), 1.0
    while gain > 0 and len(descent.history) < max_iter:
        swaps.swap_best(np.arange(swaps.candidates.n))
        gain = cost - (cost := swaps.cost())
        descent.add(swaps.medoids, cost)
    return descent


def _last_least(values: HostArray) -> int:
    return int(np.flatnonzero(values <= values.min() + TIE * abs(values.min()))[-1])
