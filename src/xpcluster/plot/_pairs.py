"""Draw a scatter matrix: every pair of a few features, with histograms on the diagonal."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from xpcluster._utils import checks
from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Language
from xpcluster.plot._axes import axes_for, few_ticks, style_axes
from xpcluster.plot._colors import colors
from xpcluster.plot._plot_data import PlotData, prepare_plot_data
from xpcluster.plot._profile_plot import most_distinctive
from xpcluster.plot._scatter import add_cluster_legend, draw_points

MAX_FEATURES = 5  # Fifteen panels, each still large enough to read.
MAX_POINTS = 5000  # A panel is a small fraction of a whole figure.
INCHES = 8
SPACING = 0.1  # Between panels, as a share of one.
SIDE_EMS = 48  # Of text along the whole side of the figure.


def pairs(
    X: Any,
    labels: Any = None,
    centers: Any = None,
    *,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    max_features: int = MAX_FEATURES,
    max_points: int = MAX_POINTS,
    first: int = 0,
    language: Language | None = None,
) -> Axes:
    """Draw each pair of features in a panel; the panels are `ax.child_axes`. Arguments are as for `scatter`.

    Of many features, the `max_features` in which the clusters differ most are drawn.
    """
    data = prepare_plot_data(X, labels, centers, names, first, language, max_points)
    shown = most_distinctive(data.z_scores(), checks.whole_number("max_features", max_features))
    ax = axes_for(ax, (INCHES, INCHES))
    ax.set_axis_off()
    count, lowest = len(shown), dict[int, Axes]()
    for row in reversed(range(count)):
        for column in range(row + 1):
            bounds = (column / count, (count - 1 - row) / count, (1 - SPACING) / count, (1 - SPACING) / count)
            panel, pair = ax.inset_axes(bounds, sharex=lowest.get(column)), shown[[column, row]]
            lowest.setdefault(column, panel)
            if row == column:
                _draw_histogram(panel, data, data.points[:, shown[row]])
            else:
                stars = None if data.centers is None else data.centers[:, pair]
                draw_points(panel, data.points[:, pair], data.groups.codes, stars, zoom=min(1, 1.5 / count))
            few_ticks(panel, count=3)
            at_foot, at_side = row == count - 1, column == 0 and row > 0
            across, up = (data.features[at] for at in pair)
            style_axes(panel, across if at_foot else "", up if at_side else "", ems=SIDE_EMS / count)
            panel.tick_params(labelbottom=at_foot, labelleft=at_side, labelsize="small")
    if labels is not None:
        add_cluster_legend(ax, data, inside=count > 1)
    return ax


def _draw_histogram(ax: Axes, data: PlotData, values: HostArray) -> None:
    codes = data.groups.codes
    edges = np.histogram_bin_edges(values[codes >= 0], "rice")
    palette = colors(len(data.groups.names))
    for code in np.flatnonzero(data.groups.sizes):
        counts, _ = np.histogram(values[codes == code], edges, weights=data.weights[codes == code])
        ax.stairs(counts, edges, fill=True, color=palette[code], alpha=0.6, linewidth=0)
