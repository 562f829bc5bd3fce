"""The alternating method (Maranzana, 1964): Lloyd's iteration with the best member in place of the mean."""

from collections.abc import Callable

import numpy as np

from xpcluster._algorithms.clusters import Callback, Partition
from xpcluster._algorithms.empty_clusters import refill_empty
from xpcluster._algorithms.kmedoids import members
from xpcluster._algorithms.kmedoids.medoids import Descent, MedoidClusters
from xpcluster._algorithms.kmedoids.members import RowsByCluster

# From the clusters, and the sizes of those to look at, to the members worth trying as their medoids.
Shortlist = Callable[[MedoidClusters, dict[int, int]], RowsByCluster]

FIRST_REFERENCES, MAX_REFERENCES = 16, 1024
FINALISTS = 15  # With the present medoid they fill one vector.
SURVIVAL = 8  # One candidate in this many goes on to the next round.
MAX_SURVIVORS, MIN_SURVIVORS = 1 << 16, 128  # The most candidates after the first round: in all, and for each cluster.


def alternate(
    clusters: MedoidClusters, shortlist: Shortlist, max_iter: int, tol: float, callback: Callback | None
) -> Descent:
    """Give each cluster its best medoid and each row its nearest, until that gains no more than `tol` of the cost."""
    descent, done = Descent(clusters.rows, clusters.medoids, callback), False
    while not done and len(descent.history) < max_iter:
        medoids, cost = clusters.medoids.copy(), clusters.cost
        slots = np.flatnonzero(clusters.changed & (clusters.sizes > 0))
        lists = shortlist(clusters, {int(slot): int(clusters.sizes[slot]) for slot in slots})
        # The present medoid comes first, so a tie keeps it.
        candidates = {slot: np.append(medoids[slot], np.setdiff1d(others, medoids)) for slot, others in lists.items()}
        for slot, sums in members.totals(clusters, candidates).items():
            medoids[slot] = candidates[slot][sums.argmin()]
        if len(moved := np.flatnonzero(medoids != clusters.medoids)):
            clusters.changed[:] = False
            clusters.move(moved, medoids[moved])
            refill_empty(clusters)
        done = cost - clusters.cost <= tol * clusters.cost
        descent.add(clusters.medoids, clusters.cost)
    return descent


def drawn(size: int | None, rng: np.random.Generator) -> Shortlist:
    """Return the shortlist of so many members at random; None for all."""
    return lambda clusters, sizes: members.drawn(clusters, dict.fromkeys(sizes, size) if size else sizes, rng)


def raced(rng: np.random.Generator) -> Shortlist:
    """Rank all members by their distance to a few of them, then ever fewer by ever more (Baharav and Tse, 2019).

    All use the same reference rows, so the sampling noise mostly cancels. The work is a few dozen distances for each
    member. With 64 members at random instead, the cost ends up to 0.3% higher.
    """

    def race(clusters: MedoidClusters, sizes: dict[int, int]) -> RowsByCluster:
        survivors = max(MIN_SURVIVORS, MAX_SURVIVORS // len(clusters.medoids))
        large = {
            slot: min(size // SURVIVAL, survivors)
            for slot, size in sizes.items()
            if size // SURVIVAL > FIRST_REFERENCES
        }
        # A small cluster has no race: all its members are drawn, and tried.
        references = members.drawn(
            clusters, sizes | {slot: min(count, MAX_REFERENCES) for slot, count in large.items()}, rng
        )
        if not large:
            return references
        candidates = members.closest_to(clusters, {slot: references[slot][:FIRST_REFERENCES] for slot in large}, large)
        return references | _later_rounds(clusters, candidates, references)

    return race


def _later_rounds(clusters: MedoidClusters, candidates: RowsByCluster, references: RowsByCluster) -> RowsByCluster:
    """Return each cluster's finalists. The rounds need no other rows than these, so these are gathered."""
    pool = np.unique(np.concatenate([lists[slot] for slot in candidates for lists in (references, candidates)]))
    near, count = clusters.rows.subset(pool), FIRST_REFERENCES
    candidates, references = (
        {slot: np.searchsorted(pool, lists[slot]) for slot in candidates} for lists in (candidates, references)
    )
    while count < 4 * MAX_REFERENCES and (racing := [slot for slot in candidates if len(candidates[slot]) > FINALISTS]):
        count *= 4
        labels = np.full(len(pool), len(clusters.medoids), np.int32)
        for slot in racing:
            labels[candidates[slot]] = slot
        candidates |= members.closest_to(
            Partition(near, labels),
            {slot: references[slot][:count] for slot in racing},
            {slot: max(FINALISTS, len(candidates[slot]) // SURVIVAL) for slot in racing},
        )
    return {slot: pool[finalists] for slot, finalists in candidates.items()}
