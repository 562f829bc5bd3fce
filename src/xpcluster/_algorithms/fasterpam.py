"""FasterPAM (Schubert and Rousseeuw, "Fast and eager k-medoids clustering", 2021)."""

import numpy as np

from xpcluster._algorithms.medoids import Descent, MedoidWatch
from xpcluster._algorithms.swaps import Swaps
from xpcluster._arrays import HostArray

PANEL = 64  # Candidates that compete for a swap. The best of many gains more than the first, so fewer swaps are made.


def fasterpam(swaps: Swaps, start: HostArray, max_iter: int, watch: MedoidWatch | None = None) -> Descent:
    """Go round the rows, and swap as soon as a panel of them offers a gain, until a whole round offers none.

    While nothing gains, ever more panels are priced at once. That saves calls, and changes no choice.
    """
    n, widest = swaps.rows.n, max(PANEL, swaps.width // PANEL * PANEL)
    swaps.start(start)
    descent, quiet, width = Descent(swaps.rows, start, watch), 0, PANEL
    while quiet < n and len(descent.history) < max_iter:
        begin, allowed = 0, n  # The allowance is never reached but by rounding, which could swap to and fro.
        while begin < n and quiet < n:
            end = min(begin + width, (begin // widest + 1) * widest, n)
            slots, gains = swaps.best_swaps(begin, end)
            if allowed and gains.any():
                panel = int(np.argmax(gains > 0)) // PANEL * PANEL
                best = panel + int(np.argmax(gains[panel : panel + PANEL]))
                swaps.swap(int(slots[best]), begin + best)
                begin, quiet, width, allowed = begin + panel, 0, max(PANEL, width // 2), allowed - 1
            else:
                begin, quiet, width = end, quiet + end - begin, min(2 * width, 1 << widest.bit_length())
        descent.add(swaps.medoids, swaps.cost())
    return descent
