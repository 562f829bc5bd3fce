"""The k-means estimator: its parameters, and the call to the algorithm."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from xpcluster._algorithms.kmeans.fit import KMeansOptions, kmeans
from xpcluster._algorithms.kmeans.lloyd import Stopping
from xpcluster._data.memory import Needs
from xpcluster._data.problem import Problem
from xpcluster._estimators.means import COSTS, MeansClusterer
from xpcluster._kernels.metrics import ABSOLUTE, Metric
from xpcluster._utils import checks
from xpcluster._utils.arrays import Array

TYPICAL_PASSES = 20


class KMeans(MeansClusterer):
    """Divide rows into `n_clusters` groups so that the squared distances to the groups' means are least.

    Every label is the nearest centre as float64 differences would say, whatever the type and scale of the data.

    Parameters
    ----------
    n_clusters
        How many clusters to find.
    metric
        "euclidean"; "manhattan" or "cityblock", whose centres are medians; or "cosine" or "correlation", whose
        centres are mean directions of length 1.
    init
        "k-means++" (greedy; on a weighted sample when rows are many), "random" rows, an array of centres in the
        units of X, or a function `init(X, n_clusters, random_state)` that gives one. Of many rows in Zarr, HDF5 or
        Dask, the function gets a sample.
    n_init
        How many starts to try, keeping the best. "auto" is one, or without swaps up to 10 on small problems.
    n_swaps
        How many moves of a centre to another place to try, after each start. "auto" goes by the size of the problem,
        and is 0 when `init` is an array. 0 is the textbook algorithm.
    max_iter
        The most iterations from each start.
    tol
        Stop once an iteration lowers the cost by no more than this share of it. With 0, go on until no label changes.
    random_state
        A seed, or a NumPy Generator or RandomState. The same seed gives the same result at any thread count.
    backend
        "numpy", "cupy", or "auto": a device array stays on its device, and a host array goes to a GPU if that pays.
    memory_limit
        A cap on working memory, in bytes or as text such as "2GB". It affects speed only.
    standardize
        Cluster z-scores of the columns, without a copy. Centres are in the units of X; costs and distances are not.
    callback
        Called as `callback(centers, cost)` after each iteration of each start.
    verbose
        1 prints each iteration's cost, and 0 nothing. By default a long fit shows its progress on a terminal.
    algorithm, copy_x
        Taken for scikit-learn's sake. "lloyd" and "elkan" give the same result, and X is never copied or changed.

    Attributes
    ----------
    cluster_centers_, labels_
        In the library and on the device of X.
    inertia_
        The weighted sum of distances from rows to their centres, squared if they are "euclidean".
    n_iter_, history_
        How many iterations led to the result, and a record array of their `cost` and centre `shift`.
    n_features_in_, feature_names_in_
        The columns of X; their names only if it is a frame and they are all text.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        n_swaps: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-5,
        random_state: Any = None,
        backend: str = "auto",
        memory_limit: float | str | None = None,
        standardize: bool = False,
        callback: Callable[[Array, float], object] | None = None,
        verbose: int | None = None,
        algorithm: str = "lloyd",
        copy_x: bool = True,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.n_init = n_init
        self.n_swaps = n_swaps
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.backend = backend
        self.memory_limit = memory_limit
        self.standardize = standardize
        self.callback = callback
        self.verbose = verbose
        self.algorithm = algorithm
        self.copy_x = copy_x

    def _options(self) -> KMeansOptions:
        checks.one_of("algorithm", self.algorithm, ("lloyd", "elkan"))
        checks.flag("copy_x", self.copy_x)
        return KMeansOptions(
            Stopping(checks.whole_number("max_iter", self.max_iter), checks.non_negative("tol", self.tol)),
            checks.effort("n_init", self.n_init, least=1),
            checks.effort("n_swaps", self.n_swaps, least=0),
        )

    def _requirements(self) -> tuple[Metric, int, Needs]:
        passes, metric = min(self._options().stop.max_iter, TYPICAL_PASSES), self._cost_metric(tuple(COSTS))
        # Medians are found in histograms, of four bins at the least.
        return metric, passes, Needs(center_copies=50 if metric.term == ABSOLUTE else 10, small_scratch=True)

    def _fit(self, problem: Problem) -> Self:
        k, rng = self._cluster_count(problem), checks.generator(self.random_state)
        init = self._init(problem, k, rng)
        with self._reporting(problem, problem.centers) as callback:
            options = replace(self._options(), init=init, rounded=problem.rounded, callback=callback)
            result = kmeans(problem.rows, k, options, rng)
        self._keep_means(problem, result)
        return self
