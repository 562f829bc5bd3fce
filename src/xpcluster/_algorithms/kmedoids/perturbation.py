"""Iterated local search: perturb the medoids by swaps that may lose a little, descend again, and keep the better."""

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._data.rows import Rows
from xpcluster._kernels import host
from xpcluster._utils.arrays import HostArray, to_host

# The mean loss that a perturbation allows a swap, in units of cost / sqrt(n k): the scale on which a cluster's cost
# varies by chance. Small clusters need the low end, and large ones the high.
ALLOWANCES = 0.1, 0.4
DESCENTS = 2  # Rounds of the candidates after each perturbation.
WORK = 1.1e7  # "auto" makes this times √k perturbations, over n (n + 10 k): some 0.1 s.
MIN_COUNT, COUNT_PER_MEDOID, MAX_COUNT = 4, 5, 300


def auto_perturbations(n: int, k: int) -> int:
    """Return how many perturbations a problem of this size can afford."""
    affordable = int(WORK * k**0.5 / (n * (n + 10 * k)))
    return min(affordable, 20 + COUNT_PER_MEDOID * k, MAX_COUNT) if affordable >= MIN_COUNT else 0


def perturb(rows: Rows, medoids: HostArray, count: int, rng: np.random.Generator) -> HostArray:
    """Return the best medoids found in so many perturbations. More of them never end worse."""
    n, k, weights = rows.n, len(medoids), rows.weights_on_host()

    def columns(candidates: HostArray) -> HostArray:
        return np.ascontiguousarray(to_host(assignment.distances(rows, rows.take(candidates))).T)

    width = rows.batch_size(2 * n, lasting=True)
    whole = columns(np.arange(n)) if width >= n else None
    search = host.local_search(columns(medoids), weights, medoids)
    for _ in range(count):
        if search.cost > search.best_cost * (1 + 1e-12):
            search = host.local_search(
                columns(search.best) if whole is None else whole[search.best], weights, search.best
            )
        scale = rng.uniform(*ALLOWANCES) * search.best_cost / (n * k) ** 0.5
        for allowances in (rng.exponential(scale, (n, 2)), *[np.zeros((n, 2))] * DESCENTS):
            for first in range(0, n, width):
                stripe = columns(np.arange(first, min(first + width, n))) if whole is None else whole
                search.offer(stripe, first, allowances[first : first + width])
    return search.best
