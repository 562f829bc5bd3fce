"""FasterPAM (Schubert and Rousseeuw, "Fast and eager k-medoids clustering", 2021)."""

import numpy as np

from xpcluster._algorithms.medoids import Descent, MedoidWatch
from xpcluster._algorithms.swaps import Swaps
from xpcluster._arrays import HostArray

PANEL = 128  # Candidates that compete for a swap. The best of many gains more than the first, so fewer swaps are made.
RUNNERS_UP = 16


def fasterpam(
    swaps: Swaps, start: HostArray, max_iter: int, watch: MedoidWatch | None = None, panel: int = PANEL
) -> Descent:
    """Go round the candidates, and swap as soon as a panel of them offers a gain, until a whole round offers none.

    While nothing gains, ever more candidates are priced at once. That saves calls, and changes no choice as long as
    `panel` divides PANEL. The paper's panel is 1.
    """
    swaps.start(start)
    n, widest = swaps.candidates.n, max(1, swaps.width // PANEL)
    descent, quiet, before, cost = Descent(swaps.candidates, start, watch), 0, np.inf, swaps.cost()
    while quiet < n and cost < before and len(descent.history) < max_iter:
        begin = 0
        while begin < n and quiet < n:
            candidates = np.arange(begin, min(begin + PANEL * min(1 + quiet // (2 * PANEL), widest), n))
            slots, gains = swaps.best_swaps(candidates)
            if gains.any():
                first = int(np.argmax(gains > 0)) // panel * panel
                _take_gains(swaps, *(part[first : first + panel] for part in (candidates, slots, gains)))
                begin, quiet = begin + first + panel, 0
            else:
                begin, quiet = begin + len(candidates), quiet + len(candidates)
        before, cost = cost, swaps.cost()
        descent.add(swaps.medoids, cost)
    return descent


def _take_gains(swaps: Swaps, candidates: HostArray, slots: HostArray, gains: HostArray) -> None:
    """Make the best swap, price the runners-up again, and so on while any of them gains."""
    while len(ranked := np.argsort(-gains, stable=True)[: min(np.count_nonzero(gains), 1 + RUNNERS_UP)]):
        swaps.swap(int(slots[ranked[0]]), int(candidates[ranked[0]]))
        if not len(candidates := candidates[ranked[1:]]):
            return
        slots, gains = swaps.best_swaps(candidates)
