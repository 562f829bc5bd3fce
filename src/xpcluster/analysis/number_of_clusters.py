"""Choose k for a table: among the few that most tables have, and among many where there are signs of more groups."""

import numpy as np

from xpcluster import Choice, choose_k
from xpcluster._algorithms.scores.criteria import kinks
from xpcluster._utils.arrays import HostArray, sample_indices
from xpcluster._utils.text import Refusal
from xpcluster.analysis.fitting import new_estimator
from xpcluster.analysis.settings import Settings

USUAL_K, WIDEST_K = 10, 64
SAMPLE_ROWS, MIN_MEAN_SIZE = 1000, 5  # Of the search among many, in rows.
# More groups may follow if the silhouette at the last k is near its best, and above that of noise in many columns.
NEAR_BEST, MIN_SILHOUETTE = 0.9, 0.1
CLEAR_KINK = 1.5  # On one cloud, the kinks that chance makes are less.
MARGIN = 4  # On each side of a guess, so many k are tried. A kink shows only against its neighbours.


def choose_best_k(rows: HostArray, settings: Settings) -> Choice:
    """Fit a range of k, and return the choice by the combined criterion."""
    if (n := len(rows)) < 3:
        raise Refusal(f"{n} rows are too few to choose k; give -k", f"只有 {n} 行，无法自动选择 k；请用 -k 指定")
    ks = range(2, min(settings.max_k or max(2, min(USUAL_K, n // 2)), n - 1) + 1)
    choice = _choose(rows, list(ks), settings)
    if len(np.unique(choice.model.labels_)) < choice.k:
        raise Refusal("all rows are alike under this metric", "按所选距离，所有行都相同，无法聚类")
    still_rising = choice.silhouette[-1] >= max(NEAR_BEST * np.nanmax(choice.silhouette), MIN_SILHOUETTE)
    if settings.max_k or not still_rising or not (many := _guess_among_many(rows, settings)):
        return choice
    near = range(many - MARGIN, many + MARGIN + 1)
    wider = _choose(rows, [*ks, *near], settings)
    return wider if wider.k in near[1:-1] and _stands_out(wider) else choice


def _guess_among_many(rows: HostArray, settings: Settings) -> int | None:
    """Return a k from `USUAL_K` up if that is best in quick fits of a sample."""
    n = len(rows)
    if (most := min(WIDEST_K, n // MIN_MEAN_SIZE)) < USUAL_K + MARGIN:
        return None
    sample = rows[sample_indices(n, SAMPLE_ROWS)]
    wide = _choose(sample, list(range(2, most + 1)), settings, n_init=1, n_swaps=0)
    return wide.k if USUAL_K <= wide.k <= most - MARGIN else None


def _stands_out(choice: Choice) -> bool:
    """Return whether the cost has a clear kink at k. On few distinct rows, such as ratings, it just ends at 0."""
    kink = kinks(choice.ks, choice.cost)[choice.ks == choice.k].item()
    return bool(kink >= CLEAR_KINK and choice.model.inertia_ > 1e-9 * choice.cost[0])


def _choose(rows: HostArray, ks: list[int], settings: Settings, **effort: int) -> Choice:
    estimator = new_estimator(settings.first_method, settings).set_params(**effort)
    return choose_k(rows, ks, estimator=estimator, criterion="combined")
