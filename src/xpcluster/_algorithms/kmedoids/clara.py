"""CLARA (Kaufman and Rousseeuw, 1990): find medoids in several samples, and keep those that suit all rows best."""

from collections.abc import Callable

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._algorithms.clusters import Callback
from xpcluster._algorithms.kmedoids.medoids import Descent
from xpcluster._algorithms.sampling import sample
from xpcluster._data.rows import Rows
from xpcluster._utils.arrays import HostArray

# From a sample, and the medoids in it to start from if there are any, to better ones.
Solve = Callable[[Rows, HostArray | None], HostArray]


def solve_on_sample(
    rows: Rows, indices: HostArray, weights: HostArray, solve: Solve, start: HostArray | None
) -> HostArray:
    """Return a sample's medoids, as numbers of `rows`. The rows of `start` join it, with no weight if not drawn."""
    pool = indices if start is None else np.union1d(indices, start)
    pool_weights = np.zeros(len(pool))
    pool_weights[np.searchsorted(pool, indices)] = weights
    return pool[solve(rows.subset(pool, pool_weights), None if start is None else np.searchsorted(pool, start))]


def clara(
    rows: Rows,
    start: HostArray | None,
    solve: Solve,
    size: int,
    samples: int,
    rng: np.random.Generator,
    callback: Callback | None = None,
) -> Descent:
    """Return the best medoids of several samples. Each is an iteration, and starts from the best medoids so far."""
    descent = None
    for _ in range(samples):
        found = solve_on_sample(rows, *sample(rows, size, rng), solve, descent.medoids if descent else start)
        cost = assignment.cost(rows, rows.take(found))
        descent = descent or Descent(rows, found, callback)
        if descent.history and descent.cost <= cost:
            found, cost = descent.medoids, descent.cost
        descent.add(found, cost)
    assert descent is not None
    return descent
