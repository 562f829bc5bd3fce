"""How good a clustering is: by the data alone, or against known classes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from xpcluster._algorithms.scores import agreement, separation
from xpcluster._algorithms.scores.sampled_silhouette import MIN_REFERENCES, all_silhouettes
from xpcluster._algorithms.scores.silhouette import silhouettes
from xpcluster._data import validation
from xpcluster._data.dataset import Dataset, open_dataset
from xpcluster._data.gower import coder_for
from xpcluster._data.rows import Rows
from xpcluster._data.units import Units, metric_of
from xpcluster._utils import checks
from xpcluster._utils.arrays import Array, HostArray, bincount, to_host

MetricName = str | Callable[[HostArray, HostArray], float]
Limit = float | str | None


def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: MetricName = "euclidean",
    sample_weight: Any = None,
    backend: str = "auto",
    memory_limit: Limit = None,
) -> Array:
    """For each row, (b - a) / max(a, b): from -1, in the wrong cluster, to 1, well inside its own.

    a is its mean distance to the rest of its cluster, and b to the nearest other cluster. A row alone in its cluster
    scores 0. Labels may be of any kind. A whole weight counts as that many rows.
    """
    with _labelled(X, labels, metric, sample_weight, None, backend, memory_limit) as (dataset, rows, codes):
        return dataset.deliver_rows(dataset.as_float(silhouettes(rows, codes, dataset.weights)))


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: MetricName = "euclidean",
    sample_weight: Any = None,
    sample_size: int | None = None,
    random_state: Any = None,
    backend: str = "auto",
    memory_limit: Limit = None,
) -> float:
    """The weighted mean of `silhouette_samples`.

    With `sample_size`, that many rows are drawn by weight and scored against all rows, so the estimate has no bias.
    """
    size = None if sample_size is None else checks.whole_number("sample_size", sample_size)
    rng = checks.generator(random_state) if size else None
    with _labelled(X, labels, metric, sample_weight, size, backend, memory_limit) as (dataset, rows, codes):
        scored, weights = None, dataset.weights
        if rng and size and size < rows.n:
            chances = None if weights is None else weights / weights.sum()
            scored, weights = np.unique(
                rng.choice(rows.n, size, replace=chances is not None, p=chances), return_counts=True
            )
        return float(np.average(to_host(silhouettes(rows, codes, dataset.weights, scored)), weights=weights))


def affordable_silhouettes(
    X: Any, labels: Any, *, metric: MetricName, backend: str, memory_limit: Limit
) -> tuple[HostArray, bool]:
    """Return `silhouette_samples` within a second or two, and whether that took estimates from a sample."""
    with _labelled(X, labels, metric, None, MIN_REFERENCES, backend, memory_limit) as (_, rows, codes):
        return all_silhouettes(rows, codes, seed=0)


def calinski_harabasz_score(
    X: Any, labels: Any, *, sample_weight: Any = None, backend: str = "auto", memory_limit: Limit = None
) -> float:
    """The variance between clusters over the variance within them. Higher is better.

    As in scikit-learn, it is 1 if there is no variance within.
    """
    with _labelled(X, labels, "euclidean", sample_weight, 2, backend, memory_limit) as (dataset, rows, codes):
        found = separation.spreads(rows, codes, dataset.weights)
    if found.weights.sum() <= len(found.weights):
        raise ValueError("sample_weight counts rows here, so it must add up to more than the number of clusters")
    ratio = separation.calinski_harabasz(found)
    return ratio if ratio < np.inf else 1.0


def davies_bouldin_score(
    X: Any, labels: Any, *, sample_weight: Any = None, backend: str = "auto", memory_limit: Limit = None
) -> float:
    """How much each cluster overlaps the one most like it, on average. Lower is better, and 0 is the least."""
    with _labelled(X, labels, "euclidean", sample_weight, 2, backend, memory_limit) as (dataset, rows, codes):
        return separation.davies_bouldin(separation.spreads(rows, codes, dataset.weights), rows)


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """How alike two labellings are, whatever the labels' names: 1 if they are the same, and about 0 by chance."""
    return agreement.adjusted_rand(*_pair(labels_true, labels_pred))


def matched_accuracy(labels_true: Any, labels_pred: Any) -> float:
    """The share of rows in their class's cluster, when clusters are paired one to one with classes in the best way."""
    classes, clusters = _pair(labels_true, labels_pred)
    return agreement.best_matching(classes, clusters) / len(classes)


def _pair(labels_true: Any, labels_pred: Any) -> tuple[HostArray, HostArray]:
    classes = validation.labels("labels_true", labels_true)
    return classes, validation.labels("labels_pred", labels_pred, len(classes))


@contextmanager
def _labelled(
    X: Any, labels: Any, metric: MetricName, sample_weight: Any, passes: int | None, backend: str, memory_limit: Limit
) -> Iterator[tuple[Dataset, Rows, HostArray]]:
    """Open X, and yield it with its rows and labels from 0. Each row is compared with `passes` others, or all."""
    measure, codes = metric_of(metric), validation.labels("labels", labels)
    passes = passes or len(codes)
    coder = coder_for(metric, X, sample_weight=sample_weight)
    options: dict[str, Any] = {"backend": backend, "memory_limit": memory_limit}
    with open_dataset(X, sample_weight, k=1, passes=passes, metric=measure, coder=coder, **options) as dataset:
        if len(codes) != dataset.rows.n:
            raise ValueError(f"labels must have one label for each of the {dataset.rows.n} rows, but has {len(codes)}")
        sizes = bincount(codes, dataset.weights)
        clusters, count = (
            np.count_nonzero(sizes),
            dataset.rows.n if dataset.weights is None else np.ceil(dataset.weights).sum(),
        )
        if not 2 <= clusters < count:
            raise ValueError(f"labels must name at least 2 clusters and fewer than there are rows, but name {clusters}")
        yield dataset, Units.of(dataset, measure).view(dataset), codes
