"""Measure how well each row, and the whole table, fits the clusters."""

from dataclasses import replace
from typing import Any

import numpy as np

import xpcluster as library
from xpcluster._estimators.scores import affordable_silhouettes
from xpcluster._kernels.metrics import METRICS
from xpcluster._kernels.transform import Transform
from xpcluster._utils.arrays import HostArray
from xpcluster.analysis.saved_model import SavedModel
from xpcluster.analysis.scaled_rows import ScaledRows, scale_clipped
from xpcluster.tables.slices import slices


def library_metric(metric: str) -> Any:
    """Return the `metric` to give the library. The rows are scaled, so Gower's must not scale them again."""
    return METRICS[metric] if metric == "gower" else metric


def with_direction(rows: ScaledRows, metric: str) -> ScaledRows:
    """Return the rows without those that are zero under cosine, or constant under correlation."""
    if not (transform := Transform(METRICS[metric])).metric.unit or not len(rows):
        return rows
    lacking = np.concatenate([transform.lacks_direction(rows[at]) for at in slices(*rows.shape)])
    return replace(rows, index=rows.index[~lacking])


def farthest_features(X: HostArray, outliers: HostArray, model: SavedModel) -> HostArray:
    """Return, for each outlier, the feature in which it is farthest from every centre."""
    units = model.numeric_scale
    return np.array([np.abs(scale_clipped(X[row], model.centers, units)).min(0).argmax() for row in outliers], np.int64)


def silhouettes(
    rows: HostArray | ScaledRows, labels: HostArray, metric: str, resources: dict[str, Any]
) -> tuple[HostArray, bool]:
    """Return each row's silhouette, and whether it was estimated against a sample of each cluster."""
    if not 1 < len(np.unique(labels)) < len(labels):
        return np.full(len(labels), np.nan), False
    return affordable_silhouettes(rows, labels, metric=library_metric(metric), **resources)


def scores(
    rows: HostArray | ScaledRows,
    labels: HostArray,
    distances: HostArray,
    widths: HostArray,
    classes: HostArray | None,
    model: SavedModel,
    resources: dict[str, Any],
) -> dict[str, float]:
    squared = model.method == "kmeans" and model.metric == "euclidean"
    found = {"cost": float((distances**2 if squared else distances).sum())}
    if np.isfinite(widths).any():
        found["silhouette"] = float(widths.mean())
        if model.metric in ("euclidean", "manhattan", "chebyshev"):
            found["calinski_harabasz"] = library.calinski_harabasz_score(rows, labels, **resources)
            found["davies_bouldin"] = library.davies_bouldin_score(rows, labels, **resources)
    if classes is not None and (known := classes != "").any():
        found["adjusted_rand"] = library.adjusted_rand_score(classes[known], labels[known])
        found["accuracy"] = library.matched_accuracy(classes[known], labels[known])
    return found
