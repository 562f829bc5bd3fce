"""Swaps with candidates from all rows, priced on a sample (after OneBatchPAM: de Mathelin and others, 2025).

A sample prices a swap well enough, but seldom holds the best candidates: in many dimensions few rows lie near the
middle of anything. So a small sample shortlists the promising ones among all rows, and a larger one chooses.
Without this, the cost ends up to 1.7% higher.
"""

import numpy as np

from xpcluster._algorithms.kmedoids.fasterpam import fasterpam
from xpcluster._algorithms.sampling import Sample, sample
from xpcluster._algorithms.swaps import Swaps
from xpcluster._data.rows import Rows
from xpcluster._utils.arrays import HostArray, slices

ROWS_PER_MEDOID = 32  # In the small sample.
WORK = 2e10  # The most for shortlisting, in pairs of rows times (d + 16).
MAX_SHORTLIST = 16_000
MAX_ROUNDS = 5


def swap_with_shortlist(rows: Rows, reference: Sample, medoids: HostArray, rng: np.random.Generator) -> HostArray:
    """Return medoids that cost the reference sample less."""
    k, large = len(medoids), rows.subset(*reference)
    count = min(rows.n, int(WORK / (ROWS_PER_MEDOID * k * (rows.metric.pair_work(rows.d) + 16))))
    if count < 2 * large.n or k == 1:
        return medoids
    rough = Swaps(large.subset(*sample(large, ROWS_PER_MEDOID * k, rng)), rows)
    rough.start(medoids)
    # The best few for each slot: the small sample's noise would otherwise give one slot the whole list.
    per_slot, found = min(MAX_SHORTLIST, count // 16) / k, []
    for at in slices(count, rough.width):
        seen = np.arange(at.start, at.stop) * rows.n // count
        found.append(np.stack([seen, *rough.changes(seen)]))
        if len(found) * rough.width > 2 * per_slot * k or at.stop == count:
            found = [_best_for_each_slot(np.concatenate(found, axis=1), per_slot)]
    pool = np.union1d(found[0][0].astype(np.int64), medoids)
    return pool[fasterpam(Swaps(large, rows.subset(pool)), np.searchsorted(pool, medoids), MAX_ROUNDS).medoids]


def _best_for_each_slot(table: HostArray, count: float) -> HostArray:
    """Keep so many columns for each slot. The table's rows are candidates, their slots, and the changes in cost."""
    table = table[:, np.lexsort(table[[2, 1]])]
    return table[:, np.arange(table.shape[1]) - np.searchsorted(table[1], table[1]) < count]
