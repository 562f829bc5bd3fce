"""Measure how well each row, and the whole table, fits the clusters."""

from typing import Any

import numpy as np

from xpcluster import adjusted_rand_score, calinski_harabasz_score, davies_bouldin_score, matched_accuracy
from xpcluster._estimators.scores import affordable_silhouettes
from xpcluster._kernels.metrics import METRICS
from xpcluster._utils.arrays import HostArray
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.saved_model import SavedModel
from xpcluster.analysis.scaled_rows import ScaledRows
from xpcluster.analysis.settings import Settings
from xpcluster.tables import Table


def library_metric(metric: str) -> Any:
    """Return the `metric` to give the library. The rows are scaled, so Gower's must not scale them again."""
    return METRICS[metric] if metric == "gower" else metric


def silhouettes(rows: HostArray, labels: HostArray, metric: str, resources: dict[str, Any]) -> tuple[HostArray, bool]:
    """Return each row's silhouette, and whether it was estimated against a sample of each cluster."""
    if not 1 < len(np.unique(labels)) < len(labels):
        return np.full(len(labels), np.nan), False
    return affordable_silhouettes(rows, labels, metric=library_metric(metric), **resources)


def score(
    table: Table, model: SavedModel, labels: HostArray, distances: HostArray, scaled: ScaledRows, settings: Settings
) -> Findings:
    """Return the findings with their scores. Only the rows in `scaled` count: the clustered ones with a direction."""
    rows, kept, resources = scaled.values, scaled.index, settings.resources
    own = labels[kept]
    widths = np.where(labels > 0, 0.0, np.nan)  # A row with no direction is as far from one cluster as from another.
    widths[kept], estimated = silhouettes(rows, own, model.metric, resources)
    power = 2 if (model.method, model.metric) == ("kmeans", "euclidean") else 1
    scores = {"cost": float((distances[kept] ** power).sum())}
    if np.isfinite(widths[kept]).any():
        scores["silhouette"] = float(widths[kept].mean())
        if model.metric in ("euclidean", "manhattan", "chebyshev"):
            scores["calinski_harabasz"] = calinski_harabasz_score(rows, own, **resources)
            scores["davies_bouldin"] = davies_bouldin_score(rows, own, **resources)
    if table.classes is not None and len(known := kept[table.classes[kept] != ""]):
        scores["adjusted_rand"] = adjusted_rand_score(table.classes[known], labels[known])
        scores["accuracy"] = matched_accuracy(table.classes[known], labels[known])
    return Findings(
        source=settings.file.name,
        table=table,
        language=settings.lang or table.language,
        model=model,
        labels=labels,
        distances=distances,
        silhouettes=widths,
        estimated=estimated,
        scores=scores,
        without_direction=int(np.count_nonzero(labels)) - len(kept),
        model_file=settings.model.name if settings.model else None,
    )
