"""What every estimator does: open X for a fit, keep the result, and use the centres afterwards."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._algorithms.clusters import Callback, Clustering, Iteration
from xpcluster._data.dataset import Dataset, open_dataset
from xpcluster._data.gower import coder_for
from xpcluster._data.memory import Needs
from xpcluster._data.problem import Problem
from xpcluster._data.rows import Rows
from xpcluster._data.units import Units, metric_of
from xpcluster._estimators.protocol import Estimator, also_sklearns
from xpcluster._kernels.metrics import PRECOMPUTED, Metric
from xpcluster._utils import checks
from xpcluster._utils.arrays import Array, to_host
from xpcluster._utils.progress import no_progress, progress

HISTORY = np.dtype([("cost", float), ("shift", float)])


class FewDistinctRowsWarning(UserWarning):
    """There are fewer distinct rows than clusters."""


class Clusterer(Estimator, ABC):
    n_clusters: int
    metric: Any
    backend: str
    memory_limit: float | str | None
    callback: Callable[[Array, float], object] | None
    verbose: int | None
    init: Any
    random_state: Any
    standardize: bool

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored. A row of weight 0 is labelled, but moves no centre."""
        with self._open_problem(X, sample_weight) as problem:
            return self._fit(problem)

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: object = None, sample_weight: Any = None) -> Array:
        """Fit, and return `transform(X)`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Array:
        """Return the number of each row's nearest centre, the lowest of equals."""
        with self._open_fitted(X, None) as dataset:
            return dataset.deliver_rows(assignment.labels(*self._rows_and_centers(dataset)))

    def transform(self, X: Any) -> Array:
        """Return the distance from each row to each centre."""
        with self._open_fitted(X, None) as dataset:
            rows, centers = self._rows_and_centers(dataset)
            units = replace(self._units, transform=replace(rows.transform, metric=metric_of(self._metric)))
            distances = assignment.distances(rows.view(units.transform), centers)
            distances = distances if units.distance == 1 else distances * units.distance
            return self._wrap_output(dataset.deliver_rows(dataset.as_float(distances)), X)

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Return minus the cost of X with these centres, so that higher is better."""
        with self._open_fitted(X, sample_weight) as dataset:
            return -assignment.cost(*self._rows_and_centers(dataset)) * self._units.distance

    @abstractmethod
    def _requirements(self) -> tuple[Metric, int | None, Needs]:
        """Check the parameters. Return the distance whose sum a fit lowers, its passes, and its needs of memory."""

    @abstractmethod
    def _fit(self, problem: Problem) -> Self:
        """Call the algorithm on an open problem, and keep its result."""

    @contextmanager
    def _open_problem(self, X: Any, sample_weight: Any) -> Iterator[Problem]:
        k, (metric, passes, needs) = checks.whole_number("n_clusters", self.n_clusters), self._requirements()
        checks.generator(self.random_state)  # A bad one is refused before X is read.
        coder = coder_for(self.metric, X, sample_weight=sample_weight)
        with self._open(X, sample_weight, k=k, passes=passes, needs=needs, coder=coder) as dataset:
            yield Problem.of(dataset, Units.of(dataset, metric, self.standardize))

    def _open_fitted(self, X: Any, sample_weight: Any) -> AbstractContextManager[Dataset]:
        """Open X for a fitted model. The job is sized up as the fit was, since other kernels may round a tie apart."""
        self._require_fit()
        self._check_names(X)
        needs = Needs(center_copies=0 if self._units.transform.metric.term == PRECOMPUTED else 4, cached=False)
        sizes = {"k": len(self._points), "passes": self._passes, "needs": needs}
        return self._open(X, sample_weight, coder=self._coder, fitted=True, **sizes)

    def _open(self, X: Any, sample_weight: Any, **options: Any) -> AbstractContextManager[Dataset]:
        machine: dict[str, Any] = {"backend": self.backend, "memory_limit": self.memory_limit}
        return open_dataset(X, sample_weight, metric=metric_of(self.metric), **machine, **options)

    def _cluster_count(self, problem: Problem) -> int:
        if (k := int(self.n_clusters)) > problem.count:
            raise ValueError(
                f"n_clusters={k} is more than the {problem.describe_count()} of X: "
                f"n_samples={problem.count} should be >= n_clusters"
            )
        return k

    def _rows_and_centers(self, dataset: Dataset) -> tuple[Rows, Array]:
        """Return a dataset's rows and the centres, both in the units of the fit."""
        self._check_width(dataset.rows.d)
        rows = self._units.covering(dataset).view(dataset)
        return rows, self._points_beside(rows)

    def _points_beside(self, rows: Rows) -> Array:
        return rows.asarray(np.pad(self._points, [(0, 0), (0, 1)]) if rows.transform.zero_rows else self._points)

    def _labels_of(self, problem: Problem) -> Array:
        """Return what `predict` would for the rows that were fitted."""
        rows = problem.rows.view(replace(problem.units.transform, zero_rows=problem.zero_row_weight is not None))
        return problem.dataset.deliver_rows(assignment.labels(rows, self._points_beside(rows)))

    @contextmanager
    def _reporting(self, problem: Problem, centers_of: Callable[[Array], Array]) -> Iterator[Callback | None]:
        """Give the callback that serves `callback`, `verbose` and the progress bar, or None if none is in use."""
        if self.callback is not None and not callable(self.callback):
            raise TypeError(f"callback must be a function of (centers, cost) or None, not {self.callback!r}")

        def report(number: int, centers: Array, iteration: Iteration) -> None:
            cost = problem.cost(iteration.cost)
            advance(f"cost {cost:.6g}")
            if self.verbose:
                print(f"iteration {number}: cost {cost:.10g}")
            if self.callback is not None:
                self.callback(centers_of(centers), cost)

        with progress(type(self).__name__, "iterations", None, self.verbose is None) as advance:
            yield report if advance is not no_progress or self.verbose or self.callback else None

    def _keep(self, problem: Problem, result: Clustering, shift_unit: float) -> None:
        dataset, k = problem.dataset, result.centers.shape[0]
        if result.empty:
            warnings.warn(
                # It begins as scikit-learn's does, which programs filter by.
                f"Number of distinct clusters ({k - result.empty}) found smaller than n_clusters ({k}): "
                f"X has only {k - result.empty} distinct rows, so some clusters are empty",
                also_sklearns(FewDistinctRowsWarning, "ConvergenceWarning"),
                stacklevel=checks.caller_depth(),
            )
        self._passes, self._coder = dataset.passes, dataset.coder
        self._metric, self._units, self._points = self.metric, problem.units, to_host(result.centers).copy()
        vars(self).pop("labels_", None)
        if result.labels is not None:  # A fit lets rounding settle the ties of rows with no direction.
            zero_rows = problem.zero_row_weight is not None
            self.labels_: Array = self._labels_of(problem) if zero_rows else dataset.deliver_rows(result.labels)
        self.inertia_, self.n_iter_ = problem.cost(result.cost), len(result.history)
        history = [(problem.cost(cost), shift * shift_unit) for cost, shift in result.history]
        self.history_ = np.array(history, HISTORY).view(np.recarray)
        self._remember_features(dataset.source, dataset.rows.d)
