"""The steps of an analysis, in order: read the input, then fit new clusters or apply saved ones."""

from dataclasses import replace

import numpy as np

from xpcluster._data import devices
from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Language, Refusal
from xpcluster.analysis import fitting, scoring
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.model_file import load_model
from xpcluster.analysis.outliers import find_outliers
from xpcluster.analysis.saved_model import SavedModel
from xpcluster.analysis.scaled_rows import ScaledRows, scale_rows
from xpcluster.analysis.settings import Settings
from xpcluster.tables import Table, read_table

REACH_FACTOR = 5.0  # A new row is an outlier at this many times the greatest distance that was fitted.
# Up to this n² d, the portable kernels do the whole job in a second, where the tuned ones might first compile for 15.
PORTABLE_WORK = 1e7


def read_input(settings: Settings) -> tuple[Table, SavedModel | None]:
    """Return the table, and the saved model if the settings name one."""
    model = load_model(settings.model) if settings.model else None
    reading = model.read_options() if model else {"text": settings.metric == "gower"}
    return read_table(settings.file, **settings.reading | reading), model


def find_clusters(table: Table, model: SavedModel | None, settings: Settings, language: Language) -> Findings:
    """Assign the table's rows to the clusters of `model`, or without one fit new clusters."""
    with devices.preferring("portable" if len(table.X) * table.X.size <= PORTABLE_WORK else "tuned"):
        if model is None:
            return _fit_model(table, settings, language)
        return _apply_model(model.in_units_of(table), table, settings, language)


def _fit_model(table: Table, settings: Settings, language: Language) -> Findings:
    X, metric, resources = table.X, settings.distance, settings.resources
    if metric == "correlation" and X.shape[1] < 2:
        raise Refusal("--metric correlation needs two features or more", "--metric correlation 至少需要两个特征")

    # Set outliers aside, and scale the other rows. Those with no direction have no say in the fit.
    coded = np.isin(table.features, list(table.levels))
    outliers = find_outliers(X, ~coded, resources) if settings.seeks_outliers else np.zeros(len(X), bool)
    scaled = scoring.with_direction(scale_rows(X, np.flatnonzero(~outliers), settings.scale_by, coded), metric)
    if len(scaled) < min(settings.k or 3, int((~outliers).sum())):
        raise Refusal(
            f"only {len(scaled)} rows have a direction under --metric {metric}, which is too few; use another metric",
            f"按 --metric {metric}，只有 {len(scaled)} 行有方向，行数太少；请改用其他距离",
        )
    rows = scaled.in_memory(settings.memory_limit)

    # Fit, and number the clusters from the largest. Rows with no direction go to the first.
    choice = None if settings.k else fitting.choose_best_k(rows, settings)
    fitted = choice.model if choice else fitting.fit_k(rows, settings.first_method, settings.k or 1, settings)
    labels, centers = fitting.in_table_terms(fitted, fitting.largest_first(fitted.labels_), scaled, outliers)
    kinds = settings.first_method, metric, settings.scale_by
    model = SavedModel(
        *kinds, table.features, scaled.shift, scaled.scale, centers, table.levels, table.percents, table.fills
    )

    # Measure the result.
    distances = model.predict(X, resources)[1]
    if settings.seeks_outliers:
        model = replace(model, reach=_reach(model.outlier_distances(X, distances, resources), outliers))
    findings = _score(table, settings, language, model, labels, distances, scaled.index, rows)
    if settings.method == "both":
        findings = replace(findings, comparison=fitting.compare_methods(rows, scaled, labels, settings))
    return replace(findings, choice=choice, history=fitted.history_)


def _apply_model(model: SavedModel, table: Table, settings: Settings, language: Language) -> Findings:
    labels, distances = model.predict(table.X, settings.resources)
    labels += 1
    if model.reach is not None and not settings.keep_outliers:
        labels[model.outlier_distances(table.X, distances, settings.resources) > model.reach] = 0
    scaled = scoring.with_direction(ScaledRows(table.X, np.flatnonzero(labels), model.shift, model.scale), model.metric)
    rows = scaled.in_memory(settings.memory_limit)
    return _score(table, settings, language, model, labels, distances, scaled.index, rows)


def _reach(distances: HostArray, outliers: HostArray) -> float | None:
    """Return the distance beyond which a new row is an outlier. It is short of the outliers that were found."""
    greatest = float(distances[~outliers].max())
    beyond = float(distances[outliers & (distances > greatest)].min(initial=np.inf))
    return min(REACH_FACTOR * greatest, (greatest + 9 * beyond) / 10) or None


def _score(
    table: Table,
    settings: Settings,
    language: Language,
    model: SavedModel,
    labels: HostArray,
    distances: HostArray,
    kept: HostArray,
    rows: HostArray,
) -> Findings:
    """Return the findings with their scores. Only the rows numbered in `kept` count: `rows`, scaled."""
    widths = np.where(labels > 0, 0.0, np.nan)  # A row with no direction is as far from one cluster as from another.
    widths[kept], estimated = scoring.silhouettes(rows, labels[kept], model.metric, settings.resources)
    classes = None if table.classes is None else table.classes[kept]
    return Findings(
        source=settings.file.name,
        table=table,
        language=language,
        model=model,
        labels=labels,
        distances=distances,
        silhouettes=widths,
        estimated=estimated,
        without_direction=int(np.count_nonzero(labels)) - len(kept),
        outlier_features=scoring.farthest_features(table.X, np.flatnonzero(labels == 0), model),
        scores=scoring.scores(rows, labels[kept], distances[kept], widths[kept], classes, model, settings.resources),
        model_file=settings.model.name if settings.model else None,
    )
