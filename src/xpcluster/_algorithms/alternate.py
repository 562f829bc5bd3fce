"""The alternating method (Maranzana, 1964): Lloyd's iteration with the best member in place of the mean."""

from collections.abc import Callable

import numpy as np

from xpcluster._algorithms.medoids import Descent, MedoidWatch, settle
from xpcluster._algorithms.swaps import column_distances
from xpcluster._arrays import Array, HostArray, joined, to_host
from xpcluster._kernels.block import Block
from xpcluster._rows import Rows

Shortlist = Callable[[HostArray], HostArray]  # From a cluster's members to those worth trying as its medoid.

FIRST_JUDGES = 16
FINALISTS = 15  # With the present medoid they fill one vector.
STRIPE = 256


def alternate(
    rows: Rows,
    start: HostArray,
    shortlist: Shortlist,
    max_iter: int,
    tol: float = 0.0,
    watch: MedoidWatch | None = None,
) -> Descent:
    """Give each cluster its best medoid and each row its nearest, until that gains no more than `tol` of the cost."""
    now, before = settle(rows, start), None
    descent, done = Descent(rows, start, watch), False
    weights = None if rows.unweighted else rows.weights_on_host()
    while not done and len(descent.history) < max_iter:
        labels, medoids = to_host(now.labels), now.medoids.copy()
        changed = np.unique(labels if before is None else [labels[labels != before], before[labels != before]])
        order = np.argsort(labels.astype(np.min_scalar_type(len(medoids))), stable=True)
        edges = np.cumsum([0, *np.bincount(labels, minlength=len(medoids))])
        for slot in changed[edges[changed + 1] > edges[changed]]:
            members = order[edges[slot] : edges[slot + 1]]
            others = shortlist(members)
            candidates = np.append(medoids[slot], others[~np.isin(others, medoids)])  # A tie keeps the present one.
            cluster = rows.subset(members, None if weights is None else weights[members])
            medoids[slot] = candidates[np.argmin(_totals(rows, cluster, candidates))]
        cost, before = now.cost, labels
        now = settle(rows, medoids) if (medoids != now.medoids).any() else now
        done = cost - now.cost <= tol * now.cost
        descent.add(now.medoids, now.cost)
    return descent


def everyone(members: HostArray) -> HostArray:
    return members


def drawn(size: int, rng: np.random.Generator) -> Shortlist:
    return lambda members: members if len(members) <= size else np.sort(rng.choice(members, size, replace=False))


def raced(rows: Rows, rng: np.random.Generator) -> Shortlist:
    """Rank all members by their distance to a few of them, then ever fewer by ever more (Baharav and Tse, 2019).

    All face the same judges, so the judges' luck mostly cancels. The work is a few dozen distances for each member.
    """
    weights = None if rows.unweighted else rows.weights_on_host()

    def race(members: HostArray) -> HostArray:
        chances = None if weights is None else weights[members] / weights[members].sum()
        runners, judges = members, FIRST_JUDGES
        while len(runners) > FINALISTS and judges < len(members) // 8:
            points = rows.take(rng.choice(members, min(judges, STRIPE * 4), p=chances))
            scores = to_host(rows.subset(runners, None).map(_row_totals, points))
            count = max(FINALISTS, len(runners) // 8)
            runners, judges = runners[np.sort(np.argpartition(scores, count - 1)[:count])], 4 * judges
        return runners

    return race


def _totals(rows: Rows, cluster: Rows, candidates: HostArray) -> HostArray:
    stripes = np.split(candidates, range(STRIPE, len(candidates), STRIPE))
    return np.concatenate([to_host(cluster.total(column_distances, rows.take(stripe))) for stripe in stripes])


def _row_totals(block: Block, points: Array) -> Array:
    return joined([block.xp.sum(tile, axis=1) for _, _, tile in block.distance_tiles(points)])
