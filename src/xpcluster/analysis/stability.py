"""Measure how well each cluster comes back when the rows are drawn again (Hennig, 2007)."""

import warnings

import numpy as np

from xpcluster import FewDistinctRowsWarning
from xpcluster._utils.arrays import HostArray, sample_indices
from xpcluster.analysis.fitting import new_estimator
from xpcluster.analysis.settings import Settings

RESAMPLES, MAX_ROWS = 20, 1000
MIN_ROWS = 5  # A cluster with fewer rows in the sample is not judged.


def cluster_stability(rows: HostArray, labels: HostArray, k: int, settings: Settings) -> HostArray:
    """Return each cluster's mean Jaccard index with its best match in bootstrap fits, or NaN if it is small.

    `labels` are from 0. A resample is fitted as its distinct rows, weighted by how often each was drawn.
    """
    rng = np.random.default_rng(settings.seed)
    chosen = sample_indices(len(rows), MAX_ROWS, rng)
    rows, labels = rows[chosen], labels[chosen]
    estimator = new_estimator(settings.first_method, settings).set_params(n_clusters=k, n_init=1, random_state=rng)
    totals, trials = np.zeros((2, k))
    for _ in range(RESAMPLES if k > 1 else 0):
        drawn, counts = np.unique(rng.integers(len(rows), size=len(rows)), return_counts=True)
        if len(drawn) < k:
            continue
        with warnings.catch_warnings(action="ignore", category=FewDistinctRowsWarning):
            found = estimator.fit(rows[drawn], sample_weight=counts).labels_
        shared = np.bincount(labels[drawn] * k + found, minlength=k * k).reshape(k, k)
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        totals += (shared / np.maximum(either, 1)).max(axis=1)
        trials += shared.any(axis=1)
    return totals / np.where((np.bincount(labels, minlength=k) >= MIN_ROWS) & (trials > 0), trials, np.nan)
