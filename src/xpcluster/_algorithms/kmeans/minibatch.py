"""Mini-batch k-means (Sculley, "Web-scale k-means clustering", 2010).

Each centre is the mean of all the rows that it has ever been given, so it moves less and less.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._algorithms.clusters import Callback, Clustering, Iteration, with_rows_replaced
from xpcluster._algorithms.far_rows import CANDIDATES, move_to_far_rows
from xpcluster._algorithms.kmeans.centroids import Rounding
from xpcluster._algorithms.kmeans.lloyd import SHORT_RUN, assigned, lloyd
from xpcluster._algorithms.kmeans.means import sums_about, to_nearest
from xpcluster._algorithms.sampling import new_seed, sample
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._kernels.results import OFFSETS, SQUARES, WEIGHT
from xpcluster._kernels.transform import NO_LENGTH
from xpcluster._utils.arrays import Array, HostArray, squared_norms, to_host

FORGETTING = 4  # With 0, as in the paper, the cost ends 0.7% to 3% higher.
REVIEW_ROWS = 10  # Starved centres are looked for each time this many rows for each centre have gone by.
MISSED_SHARE, MAX_MISSED = 128, 8192  # Batches may overlook a group of up to one row in so many.
MAX_MISSED_VALUES = 1 << 19  # Not by the memory limit, which must not change the result.


class RunningMeans(NamedTuple):
    means: Array
    counts: HostArray  # The weight that each has been given.
    unreviewed: int = 0  # Rows since starved centres were last looked for.

    def centers(self, rows: Rows) -> Array:
        if not rows.metric.unit:
            return self.means
        # Rows that cancel out leave no direction, and any will do.
        return rows.transform.to_sphere(rows.xp.where(squared_norms(self.means)[:, None] > NO_LENGTH, self.means, 1.0))


def learn(
    batch: Rows, before: RunningMeans, starved: float, rng: np.random.Generator
) -> tuple[RunningMeans, Iteration]:
    """Move the means towards one batch of rows. Return the new means, and the step's cost and shift.

    A centre with less than the `starved` share of the greatest count starts again at a costly row.
    The cost is that of a unit of the batch's weight, before the step.
    """
    xp, k = batch.xp, len(before.counts)
    centers = before.centers(batch)
    table = batch.total(_sums, centers)
    weights, squares = to_host(table[:, : SQUARES + 1]).T[[WEIGHT, SQUARES]]
    counts = before.counts + weights
    offsets = table[:, OFFSETS:]
    if centers is not before.means:
        offsets = offsets + (centers - before.means) * table[:, WEIGHT : WEIGHT + 1]
    steps = offsets / batch.asarray(np.where(counts > 0, counts, 1.0)[:, None])
    after = RunningMeans(before.means + steps, counts, before.unreviewed + batch.n)
    cost = float(squares.sum() / (weights.sum() or 1.0)) * batch.metric.factor
    if starved and after.unreviewed >= REVIEW_ROWS * k:
        after = _reassigned(batch, after, starved, cost, rng)
    return after, Iteration(cost, float(xp.sum(squared_norms(steps))) ** 0.5)


def _sums(block: Block, centers: Array) -> Array:
    return sums_about(block, to_nearest(block.uncached(), centers, None).labels, centers)


def _reassigned(batch: Rows, now: RunningMeans, share: float, usual: float, rng: np.random.Generator) -> RunningMeans:
    """Return the means with starved centres, whose count is under `share` of the greatest, moved to costly rows.

    A small cluster that lies far away is not starved: moving its centre would cost more than any row could gain.
    """
    xp, k, counts = batch.xp, len(now.counts), now.counts.copy()
    weak = np.flatnonzero(counts < share * counts.max())
    if not len(weak):
        return now._replace(unreviewed=0)
    centers, strong = now.centers(batch), np.setdiff1d(np.arange(k), weak)
    own, others = (xp.take(centers, batch.asarray(slots), axis=0) for slots in (weak, strong))
    losses = counts[weak] * to_host(batch.of_points(own).map(assignment.nearest_distances, others))
    weak = weak[losses <= usual * counts.sum() / (4 * k)][: max(1, batch.n // 2)]
    if not len(weak) or not len(drawn := sample(batch, len(weak), rng, assignment.nearest_distances, centers).indices):
        return now._replace(unreviewed=0)
    counts[weak[: len(drawn)]] = counts[strong].min()
    return RunningMeans(with_rows_replaced(now.means, weak[: len(drawn)], batch.take(drawn)), counts)


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    max_passes: int
    patience: int | None  # Batches in a row that may fail to lower the smoothed cost.
    tol: float
    starved: float


def minibatch(
    rows: Rows, start: Array, schedule: Schedule, rng: np.random.Generator, callback: Callback | None
) -> tuple[RunningMeans, list[Iteration]]:
    """Learn from batches drawn by weight. Their costs are scaled to estimate that of all rows."""
    size = min(schedule.batch_size, rows.n)
    ends = None if rows.unweighted else _running_totals(rows.weights_on_host())
    now, history, total = RunningMeans(start, np.zeros(start.shape[0])), [], rows.n if ends is None else float(ends[-1])
    smoothed, least, waited, pace = 0.0, np.inf, 0, min(1.0, 2 * size / (rows.n + 1))
    for number, batch in enumerate(_batches(rows, size, max(1, schedule.max_passes * rows.n // size), ends, rng), 1):
        # Early batches were divided among poor centres, so a batch counts by a power of its number.
        now = now._replace(counts=now.counts * (1 - 1 / number) ** FORGETTING)
        now, (cost, shift) = learn(batch, now, schedule.starved, rng)
        history.append(Iteration(cost * total, shift))
        if callback:
            callback(number, now.centers(rows), history[-1])
        smoothed = cost if number <= 2 else smoothed + pace * (cost - smoothed)  # The first is the start's own.
        least, waited = (smoothed, 0) if smoothed < least and number > 1 else (least, waited + 1)
        if (
            schedule.patience is not None and waited >= schedule.patience + (number == 1)
        ) or shift**2 < schedule.tol * cost:
            break
    return now._replace(counts=now.counts * (FORGETTING + 1) * total / rows.n), history


def completed(rows: Rows, centers: Array, rounded: Rounding, history: list[Iteration]) -> Clustering:
    """Return all rows among the centres, which move only to fill a cluster or to reach rows that the batches missed."""
    clusters = assigned(rows, centers, rounded)
    count = min(rows.n // MISSED_SHARE, MAX_MISSED, MAX_MISSED_VALUES // rows.d)
    if move_to_far_rows(clusters, max(CANDIDATES, count)):
        lloyd(clusters, SHORT_RUN)
    return clusters.result(history)


def _running_totals(weights: HostArray) -> HostArray:
    """Return the cumulative weights: in place where that is allowed, since there is one for every row."""
    return np.cumsum(weights, out=weights if weights.flags.writeable else None)


def _batches(rows: Rows, size: int, count: int, ends: HostArray | None, rng: np.random.Generator) -> Iterator[Rows]:
    """Yield `count` random batches. From a file many are drawn at once, since a draw may have to read all of it."""
    together, most = 8, rows.batch_size(size * (rows.d + 8), lasting=True) if rows.remote else 1
    rng = np.random.default_rng(new_seed(rng))  # Its own, so that drawing ahead changes no other draw.
    while count:
        together = min(together + 4, count, most)
        draws = rng.random(together * size)
        index = (draws * rows.n).astype(np.int64) if ends is None else np.searchsorted(ends, draws * ends[-1], "right")
        pool, count = rows.subset(np.minimum(index, rows.n - 1)), count - together
        for begin in range(0, len(index), size):
            yield pool if together == 1 else pool.subset(np.arange(begin, begin + size))
