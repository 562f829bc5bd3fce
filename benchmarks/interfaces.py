"""Time each way in that users have, beside scikit-learn: other layouts and types, weights, predict, scores.

python benchmarks/interfaces.py
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import timing
from sklearn import cluster, metrics, preprocessing
from workloads import mixture

import xpcluster


def pairs(n: int, d: int, k: int) -> dict[str, tuple[Any, Any]]:
    """By title: our call and theirs."""
    X = mixture(n, d, 3 * k)
    options = {"n_clusters": k, "n_init": 1, "max_iter": 20, "tol": 0}

    def fits(rows: Any, weights: Any = None) -> tuple[Any, ...]:
        start = np.asarray(rows)[:k].astype(float)
        return tuple(
            partial(make(init=start, **options).fit, rows, sample_weight=weights)
            for make in (xpcluster.KMeans, cluster.KMeans)
        )

    def prepared(prepare: Any, **ours: Any) -> tuple[Any, Any]:
        return (
            lambda: xpcluster.KMeans(init=X[:k], **options, **ours).fit(X),
            lambda: cluster.KMeans(init=(rows := prepare(X))[:k], **options).fit(rows),
        )

    models = [fit() for fit in fits(X)]
    jobs = {
        "fit": fits(X),
        "fit, weights": fits(X, 1 + np.arange(n) % 3),
        "fit, float64 frame": fits(pd.DataFrame(X.astype(float))),
        "fit, Fortran order": fits(np.asfortranarray(X)),
        "fit, uint8": fits(np.clip(128 + 40 * X, 0, 255).astype(np.uint8)),
        "fit, standardize": prepared(preprocessing.StandardScaler().fit_transform, standardize=True),
        "fit, cosine": prepared(preprocessing.normalize, metric="cosine"),
        "predict one row": tuple(partial(model.predict, X[:1]) for model in models),
        "pairwise_distances, 3,000 rows": tuple(
            partial(library.pairwise_distances, X[:3000]) for library in (xpcluster, metrics)
        ),
    }
    for name in ("predict", "transform", "score"):
        jobs[name] = tuple(partial(getattr(model, name), X) for model in models)
    for name in ("calinski_harabasz_score", "davies_bouldin_score"):
        jobs[name] = tuple(partial(getattr(library, name), X, models[0].labels_) for library in (xpcluster, metrics))
    return jobs


if __name__ == "__main__":
    shapes = [(3000, 6, 4), (400_000, 25, 12), (60_000, 300, 200)]
    timing.header("Times as fast as scikit-learn", *(f"{n:,} × {d}, k = {k}" for n, d, k in shapes))
    ratios: dict[str, list[float]] = {}
    for shape in shapes:
        for title, (ours, theirs) in pairs(*shape).items():
            ours()
            times, _ = timing.best_times({"ours": ours, "theirs": theirs}, repeats=2)
            ratios.setdefault(title, []).append(times["theirs"] / times["ours"])
    for title, row in ratios.items():
        timing.row(title, *(f"{ratio:.1f}" for ratio in row))
    timing.summary([ratio for row in ratios.values() for ratio in row])
