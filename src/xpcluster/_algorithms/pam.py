"""Partitioning Around Medoids (Kaufman and Rousseeuw, "Finding Groups in Data", 1990)."""

from collections.abc import Callable

import numpy as np

from xpcluster._algorithms.medoids import Descent, MedoidWatch
from xpcluster._algorithms.swaps import Swaps
from xpcluster._arrays import HostArray

TIE = 1e-12  # Sums that differ by this share are equal but for rounding.


def build(swaps: Swaps, k: int) -> HostArray:
    """Add, one at a time, the row that lowers the cost most: the last of equals, as in R."""
    swaps.start(np.array([_last_least(_for_all_rows(swaps, swaps.totals))]))
    for slot in range(1, k):
        changes = _for_all_rows(swaps, swaps.additions)
        changes[swaps.medoids] = np.inf
        swaps.swap(slot, _last_least(changes))
    return swaps.medoids


def pam(swaps: Swaps, start: HostArray, max_iter: int, watch: MedoidWatch | None = None) -> Descent:
    """In each iteration make the best of all swaps of a medoid for a row, until none lowers the cost."""
    swaps.start(start)
    descent, gain = Descent(swaps.candidates, start, watch), 1.0
    while gain > 0 and len(descent.history) < max_iter:
        slots, gains = _for_all_rows(swaps, lambda candidates: np.stack(swaps.best_swaps(candidates)))
        row = int(np.argmax(gains))
        before = swaps.cost()
        if gains[row]:
            swaps.swap(int(slots[row]), row)
        gain = before - swaps.cost()
        descent.add(swaps.medoids, swaps.cost())
    return descent


def _for_all_rows(swaps: Swaps, price: Callable[[HostArray], HostArray]) -> HostArray:
    n = swaps.candidates.n
    return np.concatenate(
        [price(np.arange(begin, min(begin + swaps.width, n))) for begin in range(0, n, swaps.width)], axis=-1
    )


def _last_least(values: HostArray) -> int:
    return int(np.flatnonzero(values <= values.min() + TIE * abs(values.min()))[-1])
