"""Draw rows as points, coloured by cluster, with a star at each centre."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patheffects import withStroke

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Language, Text
from xpcluster.plot._axes import CLUSTER, add_legend, axes_for, few_ticks, legend_marker, name_clusters, style_axes
from xpcluster.plot._colors import INK, MUTED, colors
from xpcluster.plot._plot_data import MAX_POINTS, PlotData, prepare_plot_data
from xpcluster.plot._projection import principal_components

DENSE = 600  # Above this many points, a vector file holds them as one picture, which is smaller.
RARE = 0.02  # Clusters with less than this share of the points are drawn last, so that nothing covers them.
MARGIN = 0.08  # Of the clustered rows' range, on each side.
MAX_STRETCH = 0.5  # An axis stretches by this share of that range for an outlier. One farther out is put at the edge.
JITTER = 0.3  # Half the height of a cluster's strip, where there is one feature.
MANY_STARS = 20  # Above this, stars and their numbers are small.
MAX_NUMBERS = 100  # Above this, numbers would cover the points.


def scatter(
    X: Any,
    labels: Any = None,
    centers: Any = None,
    *,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    standardize: bool | None = None,
    max_points: int = MAX_POINTS,
    first: int = 0,
    language: Language | None = None,
) -> Axes:
    """Draw the rows in one, two or three dimensions, or their principal components if `ax` has too few.

    Parameters
    ----------
    labels
        A fitted model, which brings its centres, or a label for each row. A negative one marks an outlier.
    names
        Of the features; by default a data frame's columns.
    standardize
        Take the components of the z-scores. By default, as the model did.
    max_points
        About how many rows are drawn. Small clusters and outliers are kept whole.
    """
    data = prepare_plot_data(X, labels, centers, names, first, language, max_points)
    ax = axes_for(ax, three_d=len(data.features) == 3)
    count = 3 if ax.name == "3d" else 2
    if count == 3 and len(data.features) < 3:
        raise ValueError(f"a 3-D ax needs at least 3 features, but X has {len(data.features)}")
    if len(data.features) > count:
        scaled = getattr(labels, "standardize", False) is True if standardize is None else standardize
        data = principal_components(data, count, scaled)[0]
    draw_scatter(ax, data)
    if labels is not None:
        add_cluster_legend(ax, data)
    return ax


def draw_scatter(ax: Axes, data: PlotData) -> None:
    """Draw data that has as many features as the axes have dimensions, or one."""
    if len(data.features) == 1:
        _draw_strips(ax, data)
        return
    draw_points(ax, data.points, data.groups.codes, data.centers)
    style_axes(ax, *data.features)
    few_ticks(ax)
    if data.groups.numbered and data.centers is not None and len(data.centers) <= MAX_NUMBERS:
        _number_stars(ax, data.centers, data.groups.names)


def draw_points(ax: Any, points: HostArray, codes: HostArray, centers: HostArray | None, zoom: float = 1) -> None:
    """Draw points, outliers and stars, on axes that have as many dimensions as they do."""
    inside = codes >= 0
    members, own = points[inside], codes[inside]
    palette = to_rgba_array(colors(max(own.max() + 1, 0 if centers is None else len(centers))))
    rare = np.bincount(own)[own] < RARE * len(own)
    order = np.lexsort((np.random.default_rng(0).random(len(own)), rare))
    area: Any = zoom * _dot_area(len(own))
    if rare.any():  # Sized as if they were alone, or a few rows among a million would be specks.
        area = np.where(rare[order], zoom * _dot_area(rare.sum()), area)
    flat: dict[str, Any] = {}
    if ax.name == "3d":
        ax.computed_zorder, flat = False, {"depthshade": False}  # Or the stars would be buried in their clusters.
    dots = {"s": area, "alpha": 0.75, "linewidths": 0, "rasterized": len(own) > DENSE}
    ax.scatter(*members[order].T, c=palette[own[order]], **dots, **flat)
    if not inside.all():
        ax.scatter(
            *_clip_far_outliers(points[~inside], members).T, s=36 * zoom, c=INK, marker="x", linewidths=1.4, **flat
        )
    if centers is not None:
        area = zoom * (90 if len(centers) > MANY_STARS else 210)
        stars = {"s": area, "marker": "*", "edgecolors": INK, "linewidths": 0.9, "zorder": 3}
        halo = [withStroke(linewidth=3 * np.sqrt(zoom), foreground="white")]
        ax.scatter(*centers.T, c=palette[: len(centers)], path_effects=halo, **stars, **flat)
    ax.margins(MARGIN)


def _dot_area(count: int) -> float:
    """Return the area of a dot in square points. It is smaller where there are more."""
    return float(np.clip(700 / np.sqrt(count), 4, 30))


def _clip_far_outliers(outliers: HostArray, members: HostArray) -> HostArray:
    """Move far outliers to the edge. One typing error would otherwise squeeze the clusters into a corner."""
    low, high = members.min(axis=0), members.max(axis=0)
    stretch = np.where(high > low, MAX_STRETCH * (high - low), np.inf)
    far = (outliers < low - stretch) | (outliers > high + stretch)
    return np.where(far, np.clip(outliers, low - MARGIN * (high - low), high + MARGIN * (high - low)), outliers)


def _number_stars(ax: Any, centers: HostArray, names: list[str]) -> None:
    small = len(centers) > MANY_STARS
    style: dict[str, Any] = {"color": INK, "fontsize": 6 if small else 9, "fontweight": "bold", "zorder": 4}
    background = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0, "alpha": 0.8}
    for center, name in zip(centers, names, strict=True):
        if ax.name == "3d":
            ax.text(*center, f"   {name}", **style)
        else:
            offset = (3, 3) if small else (8, 6)
            ax.annotate(name, center, offset, textcoords="offset points", bbox=background, **style)


def _draw_strips(ax: Axes, data: PlotData) -> None:
    """Draw one feature as a strip for each cluster, with jitter so that equal values show."""
    codes, names = data.groups.codes, data.groups.names
    heights = np.where(codes < 0, -0.6, codes + np.random.default_rng(0).uniform(-JITTER, JITTER, len(codes)))
    centers = data.centers
    if centers is not None:
        centers = np.column_stack([centers, np.minimum(np.arange(len(centers)), len(names) - 1)])
    draw_points(ax, np.column_stack([data.points, heights]), codes, centers)
    style_axes(ax, data.features[0], CLUSTER.to(data.language), grid="x")
    few_ticks(ax, "x")
    name_clusters(ax.yaxis, np.arange(len(names)), names)
    ax.set_ylim(len(names) - 0.3, -0.9)


def add_cluster_legend(ax: Axes, data: PlotData, inside: bool = False) -> None:
    titles = data.groups.titles(data.language)
    palette = colors(len(titles))
    entries = [(legend_marker("o", palette[code]), titles[code]) for code in np.flatnonzero(data.groups.sizes)]
    if data.centers is not None:
        entries.append((legend_marker("*", MUTED, 11), Text("Centre", "中心").to(data.language)))
    if (data.groups.codes < 0).any():
        entries.append((legend_marker("x", INK), Text("Outlier", "离群值").to(data.language)))
    add_legend(ax, [handle for handle, _ in entries], [title for _, title in entries], inside)
