"""Evidence for a number of clusters."""

from collections.abc import Callable

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._algorithms.scores import separation
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._utils.arrays import Array, HostArray, to_host

REFERENCES = 10
MIN_FALL = 1e-3  # In the logarithm of the cost. Less is rounding or chance, and is not to be divided by.


def about_medoids(rows: Rows, medoids: HostArray) -> tuple[float, float]:
    """Return Calinski-Harabasz and Davies-Bouldin with medoids in the place of means, for a metric that has none."""
    table = to_host(rows.total(_spread, rows.take(medoids)))
    medoids, (distances, squares, sizes) = medoids[table[:, -1] > 0], table[table[:, -1] > 0].T
    between = assignment.between(rows, medoids, medoids).astype(float)
    scatter = (sizes[:, None] * sizes * between**2).sum() / (2 * rows.n)
    ratios = separation.overlaps(distances / sizes, distances / sizes, between)
    return separation.variance_ratio(scatter, squares.sum(), rows.n, len(medoids)), float(ratios.mean())


def _spread(block: Block, points: Array) -> Array:
    labels, distances = assignment.nearest(block, points)
    return block.group_totals(block.xp.stack([distances, distances**2], axis=1), labels, points.shape[0])


def elbow(ks: HostArray, costs: HostArray) -> int | None:
    """Return the k where the logarithm of the cost lies furthest below the line between its ends."""
    if len(ks) < 3 or not costs[0] > 0:
        return None
    logs = np.log(np.maximum(costs, costs[0] * 1e-30))
    below = np.interp(ks, ks[[0, -1]], logs[[0, -1]]) - logs
    return int(ks[below.argmax()]) if below.max() > 0 else None


def kinks(ks: HostArray, costs: HostArray) -> HostArray:
    """Return for each k the fall in log cost on the step up to it, over the greatest fall on any later step.

    That is near 1 on a smooth curve, and great where the last real group has just got its own cluster. The first and
    the last k lack one of the two falls, and get 1.
    """
    logs = np.log(np.maximum(costs, max(costs[0] * 1e-30, np.finfo(float).tiny)))
    falls = np.maximum(-np.diff(logs) / np.diff(ks), MIN_FALL)
    greatest_from = np.maximum.accumulate(falls[::-1])[::-1]
    return np.concatenate([[1], falls[:-1] / greatest_from[1:], [1]])


def gap_statistic(
    points: HostArray, costs_of: Callable[[HostArray], HostArray], rng: np.random.Generator
) -> tuple[HostArray, HostArray]:
    """Return how much lower the log cost is than on uniform data in a box along the same principal axes, for each k,
    and its standard error (Tibshirani, Walther and Hastie, 2001).
    """
    mean = points.mean(axis=0)
    axes = np.linalg.svd(points - mean, full_matrices=False)[2]
    turned = (points - mean) @ axes.T
    boxes = (rng.uniform(turned.min(axis=0), turned.max(axis=0), turned.shape) @ axes + mean for _ in range(REFERENCES))
    own, *logs = (np.log(np.maximum(costs_of(data), 1e-300)) for data in (points, *boxes))
    return np.mean(logs, axis=0) - own, np.std(logs, axis=0) * (1 + 1 / REFERENCES) ** 0.5


def by_gap(ks: HostArray, gaps: HostArray, errors: HostArray) -> int:
    """Return the least k whose gap is within two standard errors of the greatest.

    The paper's rule takes the first local maximum, which stops short when clusters themselves form clusters.
    """
    return int(ks[np.argmax(gaps >= gaps.max() - 2 * errors[gaps.argmax()])])
