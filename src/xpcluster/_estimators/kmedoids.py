"""The k-medoids estimator: its parameters, and the call to an algorithm."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from xpcluster._algorithms.kmedoids.fit import METHODS, STARTS, KMedoidsOptions, kmedoids
from xpcluster._algorithms.kmedoids.medoids import MedoidClusters
from xpcluster._data import gower, validation
from xpcluster._data.dataset import Dataset
from xpcluster._data.memory import Needs
from xpcluster._data.problem import Problem
from xpcluster._data.rows import Rows
from xpcluster._data.rows.stored import refuse_masked
from xpcluster._data.units import metric_of
from xpcluster._estimators.clusterer import Clusterer
from xpcluster._kernels.metrics import CAPPED, PRECOMPUTED, Metric
from xpcluster._utils import checks
from xpcluster._utils.arrays import Array, HostArray, asarray_like, take_rows, to_host

ROW_BYTES = 36  # A row's nearest two medoids, or its place in a list of candidates, where all rows are searched.


class KMedoids(Clusterer):
    """Choose `n_clusters` rows so that the distances from all rows to the nearest of them are least.

    Centres are real rows, any distance will do, and outliers pull on them far less than on means.

    Parameters
    ----------
    n_clusters
        How many clusters to find.
    metric
        "euclidean", "sqeuclidean", "manhattan" or "cityblock", "chebyshev", "cosine", "correlation", "hamming",
        "gower", a function of two rows, or "precomputed": then X[i, j] is the distance from row i to fitted row j.
    method
        "pam", "fasterpam", "alternate", "clara", or "auto": FasterPAM on all rows if they are few, and else on a
        sample, after which each medoid is improved among all rows.
    init
        "build", "k-means++", "random", or the numbers of the rows to start from. "auto" is "build" for PAM, and
        "k-means++" for the rest.
    n_init
        How many starts to try, keeping the best; for CLARA, how many samples. "build" and given rows are one start.
    n_swaps
        How many times to perturb the medoids by swaps that may lose a little, and descend again. "auto" spends
        up to about 0.2 s, on problems small enough to gain by it, and none if rows are given to start from or the
        method is "pam", "alternate" or "clara". 0 is the textbook method.
    sample_size
        The rows in a sample for "auto" and "clara", and the candidates in each cluster for "alternate".
    max_iter
        The most swaps for PAM, rounds of the rows for FasterPAM, or iterations for the rest.
    random_state, backend, memory_limit, standardize, callback, verbose
        As for `KMeans`.

    Attributes
    ----------
    medoid_indices_, cluster_centers_
        The medoids' row numbers in X, and those rows. `cluster_centers_` is None for "precomputed". A row of
        weight 0 is no medoid.
    labels_, inertia_
        Each row's nearest medoid, and the weighted sum of the distances to them.
    n_iter_, history_
        How many iterations on all rows led to the result, and a record array of their `cost` and medoid `shift`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str | Callable[[HostArray, HostArray], float] = "euclidean",
        method: str = "auto",
        init: Any = "auto",
        n_init: int | str = "auto",
        n_swaps: int | str = "auto",
        sample_size: int | None = None,
        max_iter: int = 300,
        random_state: Any = None,
        backend: str = "auto",
        memory_limit: float | str | None = None,
        standardize: bool = False,
        callback: Callable[[Array, float], object] | None = None,
        verbose: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.method = method
        self.init = init
        self.n_init = n_init
        self.n_swaps = n_swaps
        self.sample_size = sample_size
        self.max_iter = max_iter
        self.random_state = random_state
        self.backend = backend
        self.memory_limit = memory_limit
        self.standardize = standardize
        self.callback = callback
        self.verbose = verbose

    def _options(self) -> KMedoidsOptions:
        method, size = checks.one_of("method", self.method, METHODS), self.sample_size
        least = self.n_clusters if method in ("auto", "clara") else 1
        return KMedoidsOptions(
            method,
            checks.whole_number("max_iter", self.max_iter),
            checks.effort("n_init", self.n_init, least=1),
            checks.effort("n_swaps", self.n_swaps, least=0),
            None if size is None else checks.whole_number("sample_size", size, least),
        )

    def _requirements(self) -> tuple[Metric, None, Needs]:
        metric, sampled = metric_of(self.metric), self._options().method in ("auto", "clara")
        self._warn_of_unused_options()
        if metric.term == PRECOMPUTED:
            return metric, None, Needs(center_copies=0, row_bytes=ROW_BYTES)
        return metric, None, Needs(center_copies=4, row_bytes=1 if sampled else ROW_BYTES)

    def _fit(self, problem: Problem) -> Self:
        k, present = self._cluster_count(problem), problem.present

        def among_all(medoids: HostArray) -> HostArray:
            return medoids if present is None else present[medoids]

        with self._reporting(problem, lambda medoids: _rows_of(problem, among_all(medoids))) as callback:
            start = self._start(problem, k)
            options = replace(self._options(), init=start, eager=not isinstance(start, str), callback=callback)
            descent = kmedoids(problem.present_rows, k, options, checks.generator(self.random_state))
        clusters = MedoidClusters(problem.rows, among_all(descent.medoids))
        # That ends the last iteration: it may have replaced a medoid that repeated another.
        history = [*descent.history[:-1], descent.history[-1]._replace(cost=clusters.cost)]
        self._keep(problem, clusters.result(history), problem.units.distance)
        self.medoid_indices_: Array = problem.dataset.deliver(clusters.medoids)
        self.cluster_centers_: Array = _rows_of(problem, clusters.medoids)
        return self

    def _warn_of_unused_options(self) -> None:
        unused, init = [], self.init if isinstance(self.init, str) else "given"
        if self.sample_size is not None and self.method in ("pam", "fasterpam"):
            unused.append(f"sample_size={self.sample_size} has no effect, since method={self.method!r} uses all rows")
        fixed = init in ("given", "build") or (init == "auto" and self.method == "pam")
        if fixed and self.n_init not in ("auto", 1) and self.method != "clara":
            unused.append(f'n_init={self.n_init} has no effect, since every start is the same; set init="k-means++"')
        for message in unused:
            warnings.warn(message, RuntimeWarning, stacklevel=checks.caller_depth())

    def _start(self, problem: Problem, k: int) -> str | HostArray:
        if isinstance(self.init, str):
            return checks.one_of("init, unless it is row numbers,", self.init, STARTS)
        refuse_masked(self.init, "init")
        start, present, n = to_host(self.init), problem.present, problem.rows.n
        if start.shape != (k,) or start.dtype.kind not in "iu" or len(np.unique(start)) < k:
            raise ValueError(
                f"init must be n_clusters={k} different row numbers, or one of {STARTS}, not {self.init!r}"
            )
        if start.min() < 0 or start.max() >= n:
            raise ValueError(f"init must name rows from 0 to {n - 1}, not {self.init!r}")
        if present is not None and not np.isin(start, present).all():
            cause = "whose sample_weight is 0" + ", or which has no direction" * (problem.zero_row_weight is not None)
            raise ValueError(f"init names row {np.setdiff1d(start, present)[0]}, {cause}")
        return start.astype(np.int64) if present is None else np.searchsorted(present, start)

    def _rows_and_centers(self, dataset: Dataset) -> tuple[Rows, Array]:
        if self._units.transform.metric.term != PRECOMPUTED:
            return super()._rows_and_centers(dataset)
        negatives = validation.distance_matrix(dataset.rows, self.n_features_in_, dataset.largest, square=False)
        rows, points = super()._rows_and_centers(dataset)
        return rows.view(replace(rows.transform, negatives=negatives)), points


def _rows_of(problem: Problem, indices: HostArray) -> Array:
    """Return rows of X as the caller's centres."""
    dataset, term = problem.dataset, problem.rows.metric.term
    if term == PRECOMPUTED:
        return None
    if term == CAPPED and isinstance(dataset.given, np.ndarray):
        return gower.rows_of(dataset.source, indices)
    if dataset.given.shape[0] != dataset.rows.n:  # In a file, or in chunks.
        return dataset.as_float(to_host(dataset.rows.take(indices)))
    return dataset.as_float(take_rows(dataset.given, asarray_like(dataset.given, indices)))
