"""Draw how far each centre lies from the overall mean, feature by feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from xpcluster._utils import checks
from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Language, Text
from xpcluster.plot._axes import (
    CLUSTER,
    NAME_EMS,
    add_legend,
    axes_for,
    few_ticks,
    legend_marker,
    name_clusters,
    style_axes,
)
from xpcluster.plot._colors import MUTED, colors
from xpcluster.plot._plot_data import prepare_plot_data
from xpcluster.plot._typography import shortened, text_properties

MAX_FEATURES = 14  # Names that fit down a small figure.
MAX_LINES = 10  # More lines than this tangle, so more clusters are a grid of shades.
DEEPEST_SHADE = 3  # In standard deviations. One far cluster must not bleach the others.
SCORE = Text("Standard deviations from the mean", "与总体平均值相差几个标准差")


def profiles(
    X: Any,
    labels: Any,
    centers: Any = None,
    *,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    max_features: int = MAX_FEATURES,
    first: int = 0,
    language: Language | None = None,
) -> Axes:
    """Draw a line through each centre's z-scores, or a heat map above 10 clusters. Arguments are as for `scatter`.

    Without centres, the clusters' means are drawn. Of many features, the `max_features` that differ most are drawn.
    """
    data = prepare_plot_data(X, labels, centers, names, first, language)
    scores, count = data.z_scores(), checks.whole_number("max_features", max_features)
    ax = axes_for(ax)
    draw_profiles(ax, scores, data.features, data.groups.names, data.language, count)
    if len(scores) <= MAX_LINES:
        add_legend(ax, [legend_marker("o", color) for color in colors(len(scores))], data.groups.titles(data.language))
    else:
        title = SCORE.to(data.language)
        ax.figure.colorbar(ax.images[-1], ax=ax).set_label(title, **text_properties(title))
    return ax


def most_distinctive(scores: HostArray, count: int) -> HostArray:
    """Return the `count` features in which the clusters' z-scores are greatest, in their own order."""
    return np.sort(np.argsort(-np.nansum(scores**2, axis=0), kind="stable")[:count])


def draw_profiles(
    ax: Axes, scores: HostArray, features: Sequence[str], clusters: Sequence[str], language: Language, count: int
) -> None:
    """Draw the z-scores in the `count` most distinctive features. Those go down the side, where names can be read."""
    shown = most_distinctive(scores, count)
    scores, features, places = scores[:, shown], [features[at] for at in shown], np.arange(len(shown))
    if len(scores) <= MAX_LINES:
        ax.axvline(0, color=MUTED, linewidth=1, linestyle=(0, (4, 3)))
        for line, color in zip(scores, colors(len(scores)), strict=True):
            ax.plot(line, places, color=color, marker="o", markersize=6, markeredgecolor="white", linewidth=1.6)
        style_axes(ax, SCORE.to(language))
        few_ticks(ax, "x", 6)
    else:
        shades: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -DEEPEST_SHADE, "vmax": DEEPEST_SHADE}
        ax.imshow(scores.T, aspect="auto", interpolation="nearest", **shades)
        style_axes(ax, CLUSTER.to(language), grid=None)
        name_clusters(ax.xaxis, np.arange(len(clusters)), clusters, most=MAX_LINES)
    ax.set_yticks(places, [shortened(name, NAME_EMS) for name in features], **text_properties(*features))
    ax.set_ylim(len(features) - 0.5, -0.5)
