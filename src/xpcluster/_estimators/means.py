"""What the two k-means estimators share: centres that are points of their own, which a caller may give or change."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from xpcluster._algorithms.clusters import Clustering
from xpcluster._algorithms.kmeans.fit import SEEDING_ROWS, STARTS, Start
from xpcluster._algorithms.sampling import sample
from xpcluster._data import validation
from xpcluster._data.dataset import Dataset
from xpcluster._data.problem import Problem
from xpcluster._data.rows import Rows
from xpcluster._data.units import metric_of
from xpcluster._estimators.clusterer import Clusterer
from xpcluster._kernels.metrics import Metric
from xpcluster._utils import checks
from xpcluster._utils.arrays import Array, HostArray, to_host

# For each metric that KMeans takes, the distance whose sum it lowers.
COSTS = {"euclidean": "sqeuclidean"} | {name: name for name in ("manhattan", "cityblock", "cosine", "correlation")}
SHOWN_VALUES = 1 << 20  # No more than this are copied for a function that seeds, unless the clusters are many.


class MeansClusterer(Clusterer):
    n_init: int | str

    def _cost_metric(self, allowed: tuple[str, ...]) -> Metric:
        if not isinstance(self.metric, str) or self.metric not in allowed:
            raise ValueError(
                f"{type(self).__name__} takes the metrics that have a matching centre ({', '.join(allowed)}), "
                f"not {self.metric!r}; KMedoids takes any metric"
            )
        return metric_of(COSTS[self.metric])

    def _init(self, problem: Problem, k: int, rng: np.random.Generator) -> Start:
        """Return a way of seeding, or the points to start from."""
        if isinstance(self.init, str):
            return checks.one_of("init, unless it is an array of centres or a function,", self.init, STARTS)

        def points(centers: Any) -> Array:
            return problem.units.points(validation.centers("init", centers, k, problem.rows.d), problem.rows)

        def called(rows: Rows) -> Array:
            """Return the centres from `init`. As in scikit-learn, it gets an array of rows and a RandomState."""
            shown = _shown(rows, problem, k, rng)
            return points(self.init(shown, k, random_state=np.random.RandomState(rng.integers(2**32))))

        if callable(self.init):
            return called
        if self.n_init not in ("auto", 1):
            message = f"Explicit initial center position passed: performing only one init, not n_init={self.n_init}"
            warnings.warn(message, RuntimeWarning, stacklevel=checks.caller_depth())
        return points(self.init)

    def _keep_means(self, problem: Problem, result: Clustering) -> None:
        self._keep(problem, result, 1.0 if problem.rows.metric.unit else problem.units.length)
        self.cluster_centers_: Array = problem.centers(result.centers)
        self._delivered = to_host(self.cluster_centers_).copy()

    def _edited(self) -> bool:
        """Return whether the caller has set other centres."""
        return not np.array_equal(to_host(self.cluster_centers_), self._delivered)

    def _rows_and_centers(self, dataset: Dataset) -> tuple[Rows, Array]:
        """Return a dataset's rows and the centres, which the caller may have edited, in the units of the fit.

        The stored points serve if they can: a transform and its inverse may change a bit, and so break a tie.
        """
        rows, points = super()._rows_and_centers(dataset)
        if not self._edited():
            return rows, points
        units = replace(self._units, transform=rows.transform.in_float64())
        centers = validation.centers(
            "cluster_centers_", self.cluster_centers_, len(self.cluster_centers_), dataset.rows.d
        )
        return units.view(dataset), units.points(centers, rows)


def _shown(rows: Rows, problem: Problem, k: int, rng: np.random.Generator) -> HostArray:
    """Return what a function that seeds is given: all rows, unless they are many and would be copied.

    Rows with no direction are left out, since they cannot be centres.
    """
    dataset, size = problem.dataset, max(SHOWN_VALUES // rows.d, SEEDING_ROWS * k)
    all_usable = problem.zero_row_weight is None
    if all_usable and rows.n > size and dataset.given.shape[0] == rows.n:
        whole = to_host(dataset.given).view()
        whole.setflags(write=False)
        return whole
    index = np.arange(rows.n) if all_usable and rows.n <= size else sample(rows, size, rng).indices
    return np.asarray(dataset.as_float(to_host(rows.view(dataset.rows.transform).take(index))))
