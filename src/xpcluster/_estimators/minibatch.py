"""k-means from small batches of rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._algorithms.clusters import Clustering, Iteration
from xpcluster._algorithms.kmeans.fit import is_given, seeded
from xpcluster._algorithms.kmeans.lloyd import assigned
from xpcluster._algorithms.kmeans.minibatch import RunningMeans, Schedule, completed, learn, minibatch
from xpcluster._algorithms.sampling import sample
from xpcluster._data.memory import Needs
from xpcluster._data.problem import Problem
from xpcluster._estimators.means import MeansClusterer
from xpcluster._kernels.metrics import Metric
from xpcluster._utils import checks
from xpcluster._utils.arrays import Array, to_host

METRICS = ("euclidean", "cosine", "correlation")
RANDOM_STARTS = 3


class MiniBatchKMeans(MeansClusterer):
    """k-means that moves the centres after each small batch of rows, and so can learn from rows that pass by once.

    Its cost is a little higher than that of `KMeans`. Labels and `inertia_` are exact for the centres that it finds.

    Parameters
    ----------
    n_clusters, init
        As for `KMeans`.
    metric
        "euclidean", "cosine" or "correlation".
    max_iter
        The most passes' worth of rows that `fit` draws.
    batch_size
        The rows in each of `fit`'s batches.
    compute_labels
        Whether to end with a pass over all rows, which sets `labels_` and `inertia_`, and gives centres to small far
        groups that the batches missed. If not, `inertia_` may be an estimate from the last batch.
    tol
        Stop once the centres' squared shifts in a step add up to less than this share of a row's mean cost.
    max_no_improvement
        Stop after so many batches that do not lower the smoothed cost. None never stops for this.
    init_size
        The rows that are drawn to seed from. By default, three batches or 3 for each cluster, whichever is more.
    n_init
        How many seedings to try, keeping the best. "auto" is 1, or 3 for "random" or a function.
    reassignment_ratio
        A centre with less than this share of the largest cluster's rows starts again elsewhere, unless it is needed
        where it is.
    random_state, backend, memory_limit, standardize, callback, verbose
        As for `KMeans`. With `partial_fit`, the first batch sets the scaling.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_
        As for `KMeans`; after `partial_fit`, the last two are for that call's rows.
    n_steps_, n_iter_, history_
        The batches so far, the passes that they come to, and each batch's `cost` and centre `shift` in the last call.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        compute_labels: bool = True,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        random_state: Any = None,
        backend: str = "auto",
        memory_limit: float | str | None = None,
        standardize: bool = False,
        callback: Callable[[Array, float], object] | None = None,
        verbose: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.compute_labels = compute_labels
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.random_state = random_state
        self.backend = backend
        self.memory_limit = memory_limit
        self.standardize = standardize
        self.callback = callback
        self.verbose = verbose

    def partial_fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Take one step, with all of X as the batch. The first call seeds, and needs at least `n_clusters` rows."""
        if not getattr(self, "n_steps_", 0):
            with self._open_problem(X, sample_weight) as problem:
                return self._step(problem, RunningMeans(self._start(problem), np.zeros(self.n_clusters)), 1)
        self._check_names(X)
        k, (_, passes, needs) = len(self._points), self._requirements()
        if checks.whole_number("n_clusters", self.n_clusters) != k or self.metric != self._metric:
            raise ValueError("n_clusters and metric cannot change between calls of partial_fit; start anew with fit")
        names = {name: value for name, value in vars(self).items() if name == "feature_names_in_"}
        with self._open(X, sample_weight, k=k, passes=passes, needs=needs) as dataset:
            rows, points = self._rows_and_centers(dataset)
            means = points[:, : dataset.rows.d] if self._edited() else rows.asarray(self._running.means)
            problem = Problem.of(dataset, replace(self._units, transform=rows.transform))
            self._step(problem, self._running._replace(means=means), self.n_steps_ + 1)
        vars(self).update(names)  # A later batch may be a plain array.
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> Array:
        """Fit, and return the labels of X."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def _schedule(self) -> Schedule:
        checks.flag("compute_labels", self.compute_labels)
        patience = self.max_no_improvement
        return Schedule(
            checks.whole_number("batch_size", self.batch_size),
            checks.whole_number("max_iter", self.max_iter),
            None if patience is None else checks.whole_number("max_no_improvement", patience, least=0),
            checks.non_negative("tol", self.tol),
            min(checks.non_negative("reassignment_ratio", self.reassignment_ratio), 1.0),
        )

    def _requirements(self) -> tuple[Metric, int, Needs]:
        self._schedule()
        return self._cost_metric(METRICS), 2, Needs(small_scratch=True, cached=False)

    def _fit(self, problem: Problem) -> Self:
        rows, start, schedule = problem.rows, self._start(problem), self._schedule()
        with self._reporting(problem, problem.centers) as callback:
            running, history = minibatch(rows, start, schedule, self._rng, callback)
        centers, drawn = problem.rounded(running.centers(rows)), len(history) * min(schedule.batch_size, rows.n)
        # Where a last pass costs no more than the batches did, `compute_labels` does not change the centres.
        result = completed(rows, centers, problem.rounded, history) if self.compute_labels or rows.n <= drawn else None
        self._keep_running(problem, running, centers, result, history)
        self.n_steps_, self.n_iter_ = len(history), -(-drawn // rows.n)
        return self

    def _step(self, problem: Problem, before: RunningMeans, number: int) -> Self:
        rows = problem.rows
        running, (cost, shift) = learn(rows, before, self._schedule().starved, self._rng)
        history = [Iteration(cost * problem.dataset.total_weight, shift)]
        with self._reporting(problem, problem.centers) as callback:
            if callback:
                callback(number, running.centers(rows), history[0])
        centers = problem.rounded(running.centers(rows))
        result = (
            assigned(rows, centers, refill=False).result(history)._replace(empty=0) if self.compute_labels else None
        )
        self._keep_running(problem, running, centers, result, history)
        self.n_steps_ = number
        return self

    def _start(self, problem: Problem) -> Array:
        """Start the random numbers, and return the first centres."""
        self._rng = rng = checks.generator(self.random_state)
        rows, k, count = problem.rows, self._cluster_count(problem), checks.effort("n_init", self.n_init, least=1)
        if is_given(init := self._init(problem, k, rng)):
            return init
        size = 3 * max(self._schedule().batch_size, k)
        size = size if self.init_size is None else max(checks.whole_number("init_size", self.init_size), k)
        few = rows.in_memory() if rows.n <= size else rows.subset(*sample(rows, size, rng))
        tries = [seeded(few, k, init, rng) for _ in range(count or (1 if init == "k-means++" else RANDOM_STARTS))]
        return tries[0] if len(tries) == 1 else min(tries, key=lambda centers: assignment.cost(few, centers))

    def _keep_running(
        self,
        problem: Problem,
        running: RunningMeans,
        centers: Array,
        result: Clustering | None,
        history: list[Iteration],
    ) -> None:
        """Keep the result of a last pass, if there was one, and the running means to go on from."""
        result = result or Clustering(centers, None, history[-1].cost, history, 0)
        self._keep_means(problem, result if self.compute_labels else result._replace(labels=None))
        moved = to_host(problem.rows.xp.any(result.centers != centers, axis=1))[:, None]
        self._running = running._replace(means=np.where(moved, self._points, to_host(running.means)))
