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


def lloyd(
    rows: Rows,
    start: Array,
    stop: Stopping,
    rounded: Callable[[Array], Array] = lambda centers: centers,
    watch: Watch = unwatched,
) -> Clustering:
    """Alternate two steps, neither of which can raise the cost.

    Move each centre to the middle of its rows; assign each row to its nearest centre. The last centres are `rounded`
    to what the caller will be given, so that the labels and the cost are those of the result.
    """
    metric = rows.space.metric
    # Medians are rounded throughout, which costs nothing: all of the interval between the middle two rows is as good.
    medians = metric.term == ABSOLUTE
    groups = (
        MedianGroups(rows, rounded(start)) if medians else (DirectionGroups if metric.unit else MeanGroups)(rows, start)
    )
    refill_empty(groups)
    history: list[Iteration] = []
    before, last = float("inf"), False
    while not last:
        last = stop.after_next(len(history), before, groups)
        before = groups.cost
        groups.assign(rounded(groups.middles()) if last or medians else groups.middles())
        shift = groups.shift
        refill_empty(groups, rounded)
        history.append(Iteration(groups.cost, shift))
        watch(len(history), groups.centers, history[-1])
    return Clustering(groups.centers, groups.labels(), groups.cost, history, groups.empty)
