"""FasterPAM (Schubert and Rousseeuw, "Fast and eager k-medoids clustering", 2021)."""

import numpy as np

from xpcluster._algorithms.clusters import Callback
from xpcluster._algorithms.kmedoids.medoids import Descent
from xpcluster._algorithms.swaps import Swaps
from xpcluster._utils.arrays import HostArray

# A batch is the candidates that compete for swaps. The best of many gains more than the first, so fewer swaps are made.
# On 8,000 rows, 4 batches a round price half as many candidates again in all, and 16 take a quarter more calls.
MIN_BATCH, BATCHES = 128, 12


def fasterpam(
    swaps: Swaps, start: HostArray, max_iter: int, callback: Callback | None = None, eager: bool = False
) -> Descent:
    """Go round the candidates, and swap as soon as a batch of them offers a gain, until a whole round offers none.

        cost = Σᵢ wᵢ · min over the medoids m of d(xᵢ, m)

    With `eager` a batch is one candidate, as in the paper. While nothing gains, ever more batches are priced at once,
    which saves calls and changes no choice.
    """
    swaps.start(start)
    n = swaps.candidates.n
    batch = 1 if eager else max(MIN_BATCH, -(-n // BATCHES))
    descent, since_gain, before, cost = Descent(swaps.candidates, start, callback), 0, np.inf, swaps.cost()
    while since_gain < n and cost < before and len(descent.history) < max_iter:
        begin, before = 0, cost
        while begin < n and since_gain < n:
            candidates = np.arange(begin, min(begin + max(MIN_BATCH, batch * (1 + since_gain // (2 * batch))), n))
            slots, gains = swaps.best_swaps(candidates)
            if gains.any():
                end = (int(np.argmax(gains > 0)) // batch + 1) * batch
                cost = _take_gains(swaps, cost, candidates[:end], slots[:end], gains[:end])
                begin, since_gain = begin + end, 0
            else:
                begin, since_gain = begin + len(candidates), since_gain + len(candidates)
        descent.add(swaps.medoids, cost := swaps.cost())
    return descent


def _take_gains(swaps: Swaps, cost: float, candidates: HostArray, slots: HostArray, gains: HostArray) -> float:
    """Make the best swap of every slot at once, and return the new cost.

    Swaps may spoil each other's gains. While they gain less than the best would alone, the worse half are undone.
    """
    ranked = np.argsort(-gains, stable=True)[: np.count_nonzero(gains)]
    best = ranked[np.sort(np.unique(slots[ranked], return_index=True)[1])]
    old, alone = swaps.medoids, cost - float(gains[best[0]])
    swaps.swap(slots[best], candidates[best])
    while len(best) > 1:
        if (cost := swaps.cost()) <= alone:
            return cost
        best, undone = np.split(best, [len(best) // 2])
        swaps.swap(slots[undone], old[slots[undone]])
    return alone
