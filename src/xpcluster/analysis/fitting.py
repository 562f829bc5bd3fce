"""Run the library's estimators on scaled rows, and give their results by the table's rows and in its units."""

import warnings
from typing import Any

import numpy as np

from xpcluster import FewDistinctRowsWarning, KMeans, KMedoids
from xpcluster._utils.arrays import HostArray, row_slices
from xpcluster._utils.text import Refusal
from xpcluster.analysis import scoring
from xpcluster.analysis.findings import Comparison
from xpcluster.analysis.logarithms import unlogged
from xpcluster.analysis.scaled_rows import ScaledRows
from xpcluster.analysis.settings import Settings


def fit_k(rows: HostArray, method: str, k: int, settings: Settings) -> Any:
    """Return an estimator that is fitted with k clusters."""
    try:
        if k <= len(rows):
            with warnings.catch_warnings(action="error", category=FewDistinctRowsWarning):
                return new_estimator(method, settings).set_params(n_clusters=k).fit(rows)
    except FewDistinctRowsWarning:
        pass
    raise Refusal(
        f"-k {k} is more than the number of different rows, of {len(rows):,} in all; lower it",
        f"-k {k} 超过了互不相同的行数（共 {len(rows):,} 行），请调小",
    )


def refit(fitted: Any, rows: HostArray) -> Any:
    """Return the estimator fitted again, from its own centres, to rows that have changed a little."""
    start = fitted.medoid_indices_ if isinstance(fitted, KMedoids) else fitted.cluster_centers_
    with warnings.catch_warnings(action="ignore", category=FewDistinctRowsWarning):
        again = type(fitted)(**fitted.get_params() | {"init": start, "n_init": 1}).fit(rows)
    return again if len(np.unique(again.labels_)) == again.n_clusters else fitted


def compare_methods(scaled: ScaledRows, labels: HostArray, settings: Settings) -> Comparison:
    """Fit k-medoids at the k of `labels`, and pair its clusters with those so that the most rows agree."""
    from scipy.optimize import linear_sum_assignment

    k, ours = int(labels.max()), labels[scaled.index]
    fitted = fit_k(scaled.values, "kmedoids", k, settings)
    shared = np.bincount((ours.astype(np.int64) - 1) * k + fitted.labels_, minlength=k * k).reshape(k, k)
    numbers, centers = renumbered(fitted, linear_sum_assignment(shared, maximize=True)[1], scaled, labels == 0)
    theirs = numbers[scaled.index]
    width = scoring.silhouettes(scaled.values, theirs, settings.distance, settings.resources)[0].mean()
    return Comparison(numbers, centers, float(width), float((theirs == ours).mean()))


def largest_first(labels: HostArray) -> HostArray:
    """Return the clusters in order of falling size. Those of equal size are in the order of their first rows."""
    _, firsts, sizes = np.unique(labels, return_index=True, return_counts=True)
    return np.lexsort([firsts, -sizes])


def renumbered(fitted: Any, order: HostArray, scaled: ScaledRows, outliers: HostArray) -> tuple[HostArray, HostArray]:
    """Return a label for each row of the table, and the centres in its units.

    The clusters are numbered from 1 in the given `order`. An outlier gets 0, and a row with no direction 1.
    """
    labels = (~outliers).astype(np.int32)
    labels[scaled.index] = np.argsort(order)[fitted.labels_] + 1
    return labels, _unscaled_centers(fitted, scaled)[order]


def new_estimator(method: str, settings: Settings) -> Any:
    """Return an unfitted estimator with the options that were given."""
    options = settings.resources | {"metric": scoring.library_metric(settings.distance), "random_state": settings.seed}
    options |= {"n_init": settings.restarts, "max_iter": settings.max_iter}
    options |= {"tol": settings.tol} if method == "kmeans" else {}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    return KMeans(**given) if method == "kmeans" else KMedoids(**given)


def _unscaled_centers(fitted: Any, scaled: ScaledRows) -> HostArray:
    """Return the centres in the table's units."""
    if isinstance(fitted, KMedoids):
        return np.asarray(scaled.X[scaled.index[fitted.medoid_indices_]], float)
    centers = np.asarray(fitted.cluster_centers_, float)
    if fitted.metric in ("cosine", "correlation"):  # A direction is shown at the mean length and level of its rows.
        k = len(centers)
        lengths, levels = np.zeros((2, k))
        for at in row_slices(*scaled.shape):
            block, labels = scaled[at], fitted.labels_[at]
            level = block.mean(axis=1) * (fitted.metric == "correlation")
            lengths += np.bincount(labels, np.linalg.norm(block - level[:, None], axis=1), k)
            levels += np.bincount(labels, level, k)
        centers = (centers.T * lengths + levels).T / np.bincount(fitted.labels_)[:, None]
    return unlogged(centers * scaled.scale + scaled.shift, scaled.log_units)
