"""Lloyd's iteration (S. Lloyd, "Least squares quantization in PCM", 1982)."""

from dataclasses import dataclass

from xpcluster._algorithms.clusters import Callback, Iteration
from xpcluster._algorithms.empty_clusters import refill_empty
from xpcluster._algorithms.kmeans.centroids import CentroidClusters, Rounding, unrounded
from xpcluster._algorithms.kmeans.means import DirectionClusters, MeanClusters
from xpcluster._algorithms.kmeans.medians import MedianClusters
from xpcluster._data.rows import Rows
from xpcluster._kernels.metrics import ABSOLUTE
from xpcluster._utils.arrays import Array


@dataclass(frozen=True)
class Stopping:
    max_iter: int
    tol: float

    def is_last(self, costs: list[float], changed: bool) -> bool:
        """Return whether the next iteration is the last, given the cost at the start and after each so far."""
        slow = self.tol > 0 and len(costs) > 1 and costs[-2] - costs[-1] <= self.tol * costs[-1]
        return len(costs) >= self.max_iter or slow or not changed


SHORT_RUN = Stopping(max_iter=10, tol=1e-3)  # Enough to repair the neighbourhood of centres that have jumped.


def lloyd(clusters: CentroidClusters, stop: Stopping, callback: Callback | None = None) -> list[Iteration]:
    """Lower the cost by two steps in turn, neither of which can raise it. Return the iterations.

        cost = Σᵢ wᵢ ‖xᵢ − c(i)‖², where c(i) is the centre of row i

    Update: move each centre to the centroid of its rows. Assign: give each row to its nearest centre.
    """
    history, costs, last = list[Iteration](), [clusters.cost], False
    while not last:
        last = stop.is_last(costs, clusters.changed)
        centers = clusters.centroids()
        # The last centres are those that the caller gets, so that the labels and the cost are theirs.
        clusters.assign(clusters.rounded(centers) if last else centers)
        shift = clusters.shift
        refill_empty(clusters)
        costs.append(clusters.cost)
        history.append(Iteration(clusters.cost, shift))
        if callback:
            callback(len(history), clusters.centers, history[-1])
    return history


def assigned(rows: Rows, centers: Array, rounded: Rounding = unrounded, refill: bool = True) -> CentroidClusters:
    """Return the rows divided among their nearest centres, in the kind of clusters that suits their metric."""
    clusters: CentroidClusters
    if rows.metric.term == ABSOLUTE:
        clusters = MedianClusters(rows, centers, rounded)
    else:
        clusters = (DirectionClusters if rows.metric.unit else MeanClusters)(rows, centers, rounded)
    if refill:
        refill_empty(clusters)
    return clusters


def short_lloyd(rows: Rows, centers: Array) -> CentroidClusters:
    """Return the clusters after a few iterations from these centres."""
    lloyd(clusters := assigned(rows, centers), SHORT_RUN)
    return clusters
