"""The steps of an analysis, in order: read the input, then fit new clusters or apply saved ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Refusal
from xpcluster.analysis import fitting, scoring
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.gaps import Gaps, fill_from_centers, fill_from_neighbours, nearest_by_known
from xpcluster.analysis.model_file import load_model
from xpcluster.analysis.number_of_clusters import choose_best_k
from xpcluster.analysis.outliers import find_outliers
from xpcluster.analysis.saved_model import SavedModel
from xpcluster.analysis.scaled_rows import ScaledRows, scale_rows
from xpcluster.analysis.settings import FILLS, Settings
from xpcluster.analysis.stability import cluster_stability
from xpcluster.tables import Table, read_table

REACH_FACTOR = 5.0  # A new row is an outlier at this many times the greatest distance that was fitted.
MAX_REFITS = 5  # After rows with gaps have changed cluster. Few do, and fewer each time.


def read_input(settings: Settings) -> tuple[Table, SavedModel | None]:
    """Return the table, and the saved model if the settings name one."""
    model = load_model(settings.model) if settings.model else None
    reading = model.read_options() if model else {"text": settings.metric == "gower"}
    fill: dict[str, Any] = {"fill": FILLS[settings.fill] if settings.fill else "keep"}
    return read_table(settings.file, **settings.reading | fill | reading), model


def find_clusters(table: Table, model: SavedModel | None, settings: Settings) -> Findings:
    """Assign the table's rows to the clusters of `model`, or without one fit new clusters. Gaps in X get estimates."""
    gaps = Gaps.of(table.X if table.filled else table.X[:1])
    if model is None:
        findings = _fit_model(table, gaps, settings)
    else:
        findings = _apply_model(model.in_units_of(table), table, gaps, settings)
    return replace(findings, gaps=gaps)


def _fit_model(table: Table, gaps: Gaps, settings: Settings) -> Findings:
    X, metric, resources = table.X, settings.distance, settings.resources
    if metric == "correlation" and X.shape[1] < 2:
        raise Refusal("--metric correlation needs two features or more", "--metric correlation 至少需要两个特征")

    fill_from_neighbours(X, gaps)

    # Set outliers aside, and scale the other rows. Those with no direction are left out of the fit.
    coded = np.isin(table.features, list(table.levels))
    outliers = find_outliers(X, ~coded, resources) if settings.seeks_outliers else np.zeros(len(X), bool)
    scaled = scale_rows(X, np.flatnonzero(~outliers), settings.scale_by, coded)
    scaled = replace(scaled, memory_limit=settings.memory_limit).with_direction(metric)
    if len(scaled) < min(settings.k or 3, int((~outliers).sum())):
        raise Refusal(
            f"only {len(scaled)} rows have a direction under --metric {metric}, which is too few; use another metric",
            f"按 --metric {metric}，只有 {len(scaled)} 行有方向，行数太少；请改用其他距离",
        )

    # Fit, and number the clusters from the largest. Rows with no direction go to the first.
    choice = None if settings.k else choose_best_k(scaled.values, settings)
    fitted = choice.model if choice else fitting.fit_k(scaled.values, settings.first_method, settings.k or 1, settings)
    history, scaling = fitted.history_, "zscore" if settings.scale_by in ("auto", "log") else settings.scale_by
    space = settings.first_method, metric, scaling, table.features, scaled.log_units, scaled.shift, scaled.scale
    revised = []
    for refits_left in range(MAX_REFITS, -1, -1):
        labels, centers = fitting.renumbered(fitted, fitting.largest_first(fitted.labels_), scaled, outliers)
        model = SavedModel(*space, centers, table.levels, table.percents, table.fills)
        # A row with gaps goes by its own values. Where its estimates led it elsewhere, they are revised.
        nearest, partial_distances = nearest_by_known(model, X, gaps, resources)
        misled = ~outliers[gaps.rows] & (labels[gaps.rows] != nearest + 1)
        labels[gaps.rows[misled]] = nearest[misled] + 1
        if not misled.any() or not refits_left:
            break
        revised.append((gaps.rows[misled], X[gaps.rows[misled]]))
        fill_from_centers(X, gaps.among(misled), centers, nearest[misled])
        fitted = fitting.refit(fitted, (scaled := replace(scaled)).values)

    # Measure the result, with the first estimates: those taken from the centres would flatter it.
    for rows, estimates in reversed(revised):
        X[rows], scaled = estimates, replace(scaled)
    distances = model.predict(X, resources)[1]
    distances[gaps.rows] = partial_distances
    if settings.seeks_outliers:
        model = replace(model, reach=_reach(model.outlier_distances(X, distances, resources), outliers))
    findings = scoring.score(table, model, labels, distances, scaled, settings)
    comparison = fitting.compare_methods(scaled, labels, settings) if settings.method == "both" else None
    stability = cluster_stability(scaled.values, labels[scaled.index] - 1, findings.k, settings)
    return replace(findings, choice=choice, history=history, comparison=comparison, stability=stability)


def _apply_model(model: SavedModel, table: Table, gaps: Gaps, settings: Settings) -> Findings:
    fill_from_centers(table.X, gaps, model.centers, nearest_by_known(model, table.X, gaps, settings.resources)[0])
    labels, distances = model.predict(table.X, settings.resources)
    labels += 1
    if model.reach is not None and not settings.keep_outliers:
        labels[model.outlier_distances(table.X, distances, settings.resources) > model.reach] = 0
    scaling = model.shift, model.scale, model.log_units
    scaled = ScaledRows(table.X, np.flatnonzero(labels), *scaling, settings.memory_limit)
    return scoring.score(table, model, labels, distances, scaled.with_direction(model.metric), settings)


def _reach(distances: HostArray, outliers: HostArray) -> float | None:
    """Return the distance beyond which a new row is an outlier. It is short of the outliers that were found."""
    greatest = float(distances[~outliers].max())
    beyond = float(distances[outliers & (distances > greatest)].min(initial=np.inf))
    reach = min(REACH_FACTOR * greatest or np.inf, (greatest + 9 * beyond) / 10)
    return reach if reach < np.inf else None
