"""Lloyd's iteration (S. Lloyd, "Least squares quantization in PCM", 1982)."""

from collections.abc import Callable
from dataclasses import dataclass

from xpcluster._algorithms.groups import Groups
from xpcluster._algorithms.means import DirectionGroups, MeanGroups
from xpcluster._algorithms.medians import MedianGroups
from xpcluster._algorithms.refill import refill_empty
from xpcluster._algorithms.results import Clustering, Iteration, Watch, unwatched
from xpcluster._arrays import Array
from xpcluster._kernels.metrics import ABSOLUTE
from xpcluster._rows import Rows


@dataclass(frozen=True)
class Stopping:
    max_iter: int
    tol: float

    def after_next(self, done: int, before: float, groups: Groups) -> bool:
        """Whether one more iteration is enough, when the last of `done` started from the cost `before`."""
        slow = self.tol > 0 and before - groups.cost <= self.tol * groups.cost
        return done + 1 >= self.max_iter or slow or not groups.changed


def _as_they_are(centers: Array) -> Array:
    return centers


def descend(
    rows: Rows, start: Array, stop: Stopping, rounded: Callable[[Array], Array] = _as_they_are, watch: Watch = unwatched
) -> Groups:
    """Alternate two steps, neither of which can raise the cost.

    Move each centre to the middle of its rows; assign each row to its nearest centre. The last centres are `rounded`
    to what the caller will be given, so that the labels and the cost are those of the result.
    """
    groups = _groups_for(rows, start, rounded)
    refill_empty(groups, rounded)
    before, done, last = float("inf"), 0, False
    while not last:
        last = stop.after_next(done, before, groups)
        before, done = groups.cost, done + 1
        groups.assign(rounded(groups.middles()) if last else groups.middles())
        shift = groups.shift
        refill_empty(groups, rounded)
        watch(done, groups.centers, Iteration(groups.cost, shift))
    return groups


def lloyd(rows: Rows, start: Array, stop: Stopping, rounded: Callable[[Array], Array], watch: Watch) -> Clustering:
    """`descend`, with its history."""
    history = []

    def record(number: int, centers: Array, iteration: Iteration) -> None:
        history.append(iteration)
        watch(number, centers, iteration)

    groups = descend(rows, start, stop, rounded, record)
    return Clustering(groups.centers, groups.labels(), groups.cost, history, groups.empty)


def labelled(rows: Rows, centers: Array, rounded: Callable[[Array], Array] | None) -> Clustering:
    """The rows among centres that stay put. Given `rounded`, one that has no rows moves to some."""
    groups = _groups_for(rows, centers, rounded or _as_they_are)
    if rounded:
        refill_empty(groups, rounded)
    return Clustering(groups.centers, groups.labels(), groups.cost, [], groups.empty if rounded else 0)


def _groups_for(rows: Rows, start: Array, rounded: Callable[[Array], Array]) -> Groups:
    if rows.space.metric.term == ABSOLUTE:
        return MedianGroups(rows, start, rounded)
    return (DirectionGroups if rows.space.metric.unit else MeanGroups)(rows, start)
