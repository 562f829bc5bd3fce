"""Clusters whose centres are points of their own: what Lloyd's iteration asks of a metric."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TypeAlias

from xpcluster._algorithms.clusters import Clusters
from xpcluster._data.rows import Rows
from xpcluster._utils.arrays import Array

Rounding: TypeAlias = Callable[[Array], Array]  # From points to the nearest that the caller's type can hold.


def unrounded(points: Array) -> Array:
    return points


class CentroidClusters(Clusters):
    """Clusters that can give their centroids. To save a pass, `assign` also gathers what `centroids` needs."""

    costs: Array  # Of each cluster, up to a common factor.
    changed: bool  # Whether the last `assign` moved a row.
    shift: float  # How far it moved the centres: the root of the summed squares.

    def __init__(self, rows: Rows, centers: Array, rounded: Rounding) -> None:
        super().__init__(rows)
        self.centers, self.rounded = centers, rounded
        self.assign(centers)

    @abstractmethod
    def centroids(self) -> Array:
        """Return for each cluster the point that costs its rows least. An empty one's is its centre."""

    def _as_centers(self, points: Array) -> Array:
        return self.rounded(points)
