"""Draw the report's figures. Their titles and captions are in `templates/figures.html`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from xpcluster import plot
from xpcluster._kernels.metrics import METRICS
from xpcluster._kernels.transform import Transform
from xpcluster._utils.arrays import HostArray
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.report.svg import draw_svg
from xpcluster.plot._plot_data import prepare_plot_data
from xpcluster.plot._profile_plot import MAX_FEATURES, MAX_LINES, draw_profiles
from xpcluster.plot._projection import principal_components
from xpcluster.plot._scatter import draw_scatter

MAX_POINTS = 6000  # The figure is small, and more would only make the file larger.
TALL, LOW = 310, 230  # Heights in points.
MAX_LEVELS = 20  # Of a text feature, that get a direction each on the map. Rarer ones hardly move it.
MIN_ITERATIONS = 3  # Fewer make no curve.


class Figures(NamedTuple):
    """The figures that apply, by name, and what their captions say of them."""

    svgs: dict[str, Markup]
    n_dots: int  # How many rows the map shows.
    explained: float | None  # The share of the variance that it shows; None if its axes are the features themselves.
    n_profiled: int  # How many features the profiles show.
    heat_map: bool  # Whether the profiles are a heat map, and not lines.


def draw_figures(findings: Findings) -> Figures:
    """Return the figures of findings in which some row has a cluster."""
    table, language, numeric = findings.table, findings.language, findings.profiles.numeric
    codes, many = findings.labels - 1, findings.k > MAX_LINES
    data = prepare_plot_data(table.X, codes, findings.model.centers, table.features, 1, language, MAX_POINTS)
    explained, svgs = None, {}
    if len(table.features) > 2 or table.levels:
        data = data.mapped(partial(_in_metric_space, findings), [])
        data, explained = principal_components(data, min(2, data.points.shape[1]))

    def add(name: str, height: float, draw: Callable[[Axes], object]) -> None:
        svgs[name] = draw_svg(draw, height, name)

    add("map", TALL, lambda ax: draw_scatter(ax, data))
    if np.count_nonzero(findings.sizes) > 1 and len(numeric) > 1:
        scores, names = findings.profiles.z_scores[:, numeric], [table.features[column] for column in numeric]
        add("profiles", TALL, lambda ax: draw_profiles(ax, scores, names, data.groups.names, language, MAX_FEATURES))
    if (choice := findings.choice) and len(choice.ks) > 1:
        add("separation", LOW, lambda ax: plot.elbow(choice, "silhouette", ax=ax, language=language))
        add("elbow", LOW, lambda ax: plot.elbow(choice, ax=ax, language=language))
    if not np.isnan(widths := findings.silhouettes).all():
        height = TALL if many else LOW
        add("silhouette", height, lambda ax: plot.silhouette(widths, codes, ax=ax, first=1, language=language))
    if findings.history is not None and len(findings.history) >= MIN_ITERATIONS:
        add("convergence", LOW, lambda ax: plot.convergence(findings.history, ax=ax, language=language))
    return Figures(svgs, len(data.points), explained, min(len(numeric), MAX_FEATURES), many)


def _in_metric_space(findings: Findings, rows: HostArray) -> HostArray:
    """Return rows in coordinates where Euclidean distance is close to the metric that was used."""
    scaled = findings.model.scaled(rows)[:, findings.profiles.numeric]
    scaled = Transform(METRICS[findings.model.metric]).apply(scaled)  # To length 1, if the metric is an angle.
    # Codes have no order. Each level gets its own direction, with any two levels a distance of 1 apart.
    flags = [
        (rows[:, [column]] == np.argsort(-counts.sum(axis=0))[:MAX_LEVELS]) / np.sqrt(2)
        for column, counts in findings.profiles.counts.items()
    ]
    return np.hstack([scaled, *flags])
