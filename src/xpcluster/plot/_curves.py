"""Draw a criterion against k, and the cost against the iteration."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from xpcluster import Choice
from xpcluster._utils import checks
from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Language, Text
from xpcluster.plot._axes import axes_for, few_ticks, style_axes
from xpcluster.plot._colors import ACCENT, INK
from xpcluster.plot._typography import language_for

MEASURES = {
    "cost": Text("Cost (lower is tighter)", "代价（越低越紧凑）"),
    "silhouette": Text("Silhouette (higher is better)", "轮廓系数（越高越好）"),
    "calinski_harabasz": Text("Calinski-Harabasz (higher is better)", "CH 指数（越高越好）"),
    "davies_bouldin": Text("Davies-Bouldin (lower is better)", "DB 指数（越低越好）"),
    "gap": Text("Gap statistic", "间隔统计量"),
}


def elbow(choice: Choice, measure: str = "cost", *, ax: Axes | None = None, language: Language | None = None) -> Axes:
    """Draw the cost for each k that `choose_k` tried, with a ring round the chosen one.

    `measure` may instead be "silhouette", "calinski_harabasz", "davies_bouldin" or "gap".
    """
    if not isinstance(choice, Choice):
        raise TypeError(f"choice must be the result of choose_k, not {type(choice).__name__}")
    values = getattr(choice, checks.one_of("measure", measure, tuple(MEASURES)))
    if values is None:
        raise ValueError("this choice has no gap statistic; call choose_k with gap=True")
    ax = _curve(ax, choice.ks, values, Text("Number of clusters, k", "类别数 k"), MEASURES[measure], language)
    if measure == "gap":
        ax.errorbar(choice.ks, values, choice.gap_error, fmt="none", color=ACCENT, linewidth=1)
    chosen = choice.ks == choice.k
    ax.plot(choice.ks[chosen], values[chosen], "o", markersize=14, markerfacecolor="none", markeredgecolor=INK)
    return ax


def convergence(model: Any, measure: str = "cost", *, ax: Axes | None = None, language: Language | None = None) -> Axes:
    """Draw the "cost" or the centres' "shift" after each iteration, from a fitted model or its `history_`."""
    history = getattr(model, "history_", model)
    if not isinstance(history, np.ndarray) or history.dtype.names is None:
        raise TypeError(f"model must be a fitted estimator or its history_, but this {type(model).__name__} is neither")
    titles = {"cost": MEASURES["cost"], "shift": Text("How far the centres moved", "中心移动的距离")}
    values = history[checks.one_of("measure", measure, tuple(titles))]
    return _curve(ax, np.arange(1, len(values) + 1), values, Text("Iteration", "迭代次数"), titles[measure], language)


def _curve(
    ax: Axes | None, counts: HostArray, values: HostArray, across: Text, up: Text, language: Language | None
) -> Axes:
    language = language_for(language)
    ax = axes_for(ax)
    ax.plot(counts, values, color=ACCENT, marker="o", markersize=5, linewidth=1.8)
    style_axes(ax, across.to(language), up.to(language), grid="y")
    few_ticks(ax, "y")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.margins(0.06, 0.1)
    return ax
