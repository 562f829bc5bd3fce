"""Make a GIF of a fit, from the centres that the estimator reports to its callback."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from xpcluster import KMeans, KMedoids, pairwise_distances
from xpcluster._utils import checks
from xpcluster._utils.arrays import Array, HostArray, to_host
from xpcluster._utils.text import Language, Text
from xpcluster.plot._axes import axes_for
from xpcluster.plot._colors import INK
from xpcluster.plot._plot_data import prepare_plot_data
from xpcluster.plot._projection import principal_components
from xpcluster.plot._scatter import draw_scatter
from xpcluster.plot._typography import language_for, text_properties

MAX_POINTS = 5000  # They are drawn again for every frame.
MAX_FRAMES = 40  # Of a longer descent, early iterations are shown more densely: that is when the centres move.
LAST_FRAME_REPEATS = 4  # The result stays in view before the loop starts again.
DPI = 100


def animate(
    X: Any,
    estimator: KMeans | KMedoids,
    path: str | os.PathLike[str],
    *,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    fps: int = 2,
    first: int = 0,
    language: Language | None = None,
) -> Axes:
    """Fit a copy of the estimator, and write a GIF of the iterations that led to its result. `ax` keeps the last.

    The default search leaves little to watch. For the textbook's descent, pass `init="random", n_swaps=0`.
    """
    from matplotlib.animation import PillowWriter

    if not isinstance(estimator, KMeans | KMedoids):
        raise TypeError(f"estimator must be xpcluster's KMeans or KMedoids, not {type(estimator).__name__}")
    if estimator.metric in ("gower", "precomputed"):
        raise ValueError(f"an animation needs coordinates, which metric={estimator.metric!r} does not give")
    if Path(path).suffix.lower() != ".gif" or not Path(path).parent.is_dir():
        raise ValueError(f"path must name a .gif file in a folder that exists, not {os.fspath(path)!r}")
    if getattr(ax, "name", None) == "3d":
        raise ValueError("an animation is flat, so ax must not be 3-D")
    writer = PillowWriter(fps=checks.whole_number("fps", fps))
    language_for(language)  # Refused now, and not after a long fit.
    model, steps, costs = _record_fit(X, estimator)
    data = prepare_plot_data(X, model, None, names, first, language, MAX_POINTS)
    shift, scale = data.moments() if model.standardize else (0.0, 1.0)
    view = replace(data, centers=np.concatenate(steps))  # So that the centres of every step are projected alike.
    view = principal_components(view, 2, model.standardize)[0] if len(data.features) > 2 else view
    trails = np.asarray(view.centers).reshape(len(steps), -1, len(view.features))
    ax = axes_for(ax)
    with writer.saving(ax.figure.figure, os.fspath(path), DPI):
        for step in _frames(len(steps)):
            distances = pairwise_distances(
                (data.points - shift) / scale, (steps[step] - shift) / scale, metric=model.metric
            )
            groups = replace(data.groups, codes=distances.argmin(axis=1))
            ax.clear()
            draw_scatter(ax, replace(view, groups=groups, centers=trails[step]))
            if len(data.features) > 1:
                ax.plot(*trails[: step + 1].transpose(2, 0, 1), color=INK, linewidth=1, marker=".", markersize=3)
            title = Text(
                f"Iteration {step + 1}: cost {costs[step]:,.6g}", f"第 {step + 1} 次迭代：代价 {costs[step]:,.6g}"
            )
            ax.set_title(title.to(data.language), **text_properties(title.to(data.language)))
            writer.grab_frame()
        for _ in range(LAST_FRAME_REPEATS - 1):
            writer.grab_frame()
    return ax


def _frames(count: int) -> HostArray:
    if count <= MAX_FRAMES:
        return np.arange(count)
    return np.unique(np.geomspace(1, count, MAX_FRAMES).round().astype(int) - 1)


def _record_fit(X: Any, estimator: Any) -> tuple[Any, HostArray, HostArray]:
    """Return a fitted copy, with the centres and the cost after each iteration of its best start."""
    steps: list[HostArray] = []
    costs: list[float] = []

    def record(centers: Array, cost: float) -> None:
        steps.append(to_host(centers).astype(np.float64))
        costs.append(cost)
        if estimator.callback is not None:
            estimator.callback(centers, cost)

    model = type(estimator)(**estimator.get_params() | {"callback": record}).fit(X)
    history = model.history_["cost"]
    # The callback is called for every start. The best is the one whose costs are those of the history.
    start = int(np.abs(np.lib.stride_tricks.sliding_window_view(costs, len(history)) - history).sum(axis=1).argmin())
    return model, np.array([*steps[start : start + len(history) - 1], to_host(model.cluster_centers_)]), history
