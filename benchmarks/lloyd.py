"""Time 20 Lloyd iterations from one start, through each installed library's public `fit`, validation included.

    python benchmarks/lloyd.py [--others | --gpu] [workload ...]

Exits with an error if a peer's final cost disagrees with ours, or if one of our labels is not the nearest centre.
"""

import argparse
import importlib.util
from functools import partial
from typing import Any

import numpy as np
import timing
import workloads

import xpcluster
from xpcluster._arrays import namespace

ITERATIONS = 20
CHECKED_ROWS = 20_000


def ours(X: Any, start: Any) -> Any:
    backend = "numpy" if isinstance(X, np.ndarray) else "cupy"
    return xpcluster.KMeans(len(start), init=start, max_iter=ITERATIONS, tol=0, backend=backend).fit(X)


def scikit_learn(X: Any, start: Any, algorithm: str) -> Any:
    from sklearn.cluster import KMeans

    return (
        KMeans(len(start), init=start, n_init=1, max_iter=ITERATIONS, tol=0, algorithm=algorithm)
        .fit(X)
        .cluster_centers_
    )


def faiss(X: Any, start: Any) -> Any:
    """Works in float32 whatever it is given, and makes no last assignment."""
    from faiss import Kmeans

    model = Kmeans(X.shape[1], len(start), niter=ITERATIONS, max_points_per_centroid=len(X), min_points_per_centroid=1)
    model.train(X, init_centroids=start.astype(np.float32))
    return model.centroids


def flashlib(X: Any, start: Any) -> Any:
    import torch
    from flashlib import flash_kmeans

    x, centers = torch.from_dlpack(X), torch.from_dlpack(start).clone()
    found = flash_kmeans(x, len(start), max_iters=ITERATIONS, tol=0.0, init_centroids=centers, backend="triton")
    return namespace(X).from_dlpack(found[1].reshape(start.shape))


def flash_kmeans(X: Any, start: Any) -> Any:
    import torch
    from flash_kmeans import batch_kmeans_Euclid

    x, centers = torch.from_dlpack(X)[None], torch.from_dlpack(start)[None].clone()
    found = batch_kmeans_Euclid(x, len(start), max_iters=ITERATIONS, tol=0.0, init_centroids=centers)
    return namespace(X).from_dlpack(found[1][0])


# By column title: the module that must be installed, and the call.
CPU_PEERS = {
    "scikit-learn": ("sklearn", partial(scikit_learn, algorithm="lloyd")),
    "its Elkan": ("sklearn", partial(scikit_learn, algorithm="elkan")),
    "faiss": ("faiss", faiss),
}
GPU_PEERS = {"flashlib": ("flashlib", flashlib), "flash-kmeans": ("flash_kmeans", flash_kmeans)}


def wrong_labels(X: Any, model: Any) -> int:
    """Of the first rows, how many have a centre nearer than their own by more than float64's rounding here."""
    xp = namespace(X)
    rows, centers = X[:CHECKED_ROWS].astype(np.float64), model.cluster_centers_.astype(np.float64)
    scores = (centers * centers).sum(axis=1) - 2 * rows @ centers.T
    own = scores[xp.arange(len(rows)), model.labels_[:CHECKED_ROWS]]
    return int((own > scores.min(axis=1) + 1e-12 * abs(scores).max()).sum())


def cost_of(X: Any, model: Any, centers: Any) -> float:
    model.cluster_centers_ = centers
    return float(-model.score(X))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="workload")
    parser.add_argument("--others", action="store_true", help="other shapes, types and kinds of data")
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--without", action="append", default=[], metavar="PEER")
    options = parser.parse_args()
    chosen, peers, wait = workloads.CPU_OTHERS if options.others else workloads.CPU, CPU_PEERS, lambda: None
    # The GPU peers mislabel rows, and so drift further from the exact descent.
    agreement = 0.05 if options.gpu else 0.005
    if options.gpu:
        import cupy

        chosen, peers, wait = workloads.gpu(cupy), GPU_PEERS, cupy.cuda.Device().synchronize
    calls = {
        title: call
        for title, (module, call) in peers.items()
        if importlib.util.find_spec(module) and title not in options.without
    }

    timing.header("Workload", "n × d, k", "xpcluster, ms", *calls, "Times as fast", "Costs differ by", "Wrong labels")
    ratios, faults = [], []
    for name, X, k in timing.made(chosen, options.names):
        start = X[namespace(X).asarray(workloads.start(len(X), k))]
        runs = {title: partial(call, X, start) for title, call in {"ours": ours, **calls}.items()}
        runs["ours"]()  # Compiles.
        times, results = timing.best_times(runs, options.repeats, wait)
        model = results.pop("ours")
        wrong = wrong_labels(X, model)
        gap = max((abs(cost_of(X, model, centers) / model.inertia_ - 1) for centers in results.values()), default=0.0)
        ratios += [min(times[title] for title in calls) / times["ours"]] if calls else []
        milliseconds = (
            f"{1000 * seconds:,.1f}" if seconds < 0.1 else f"{1000 * seconds:,.0f}" for seconds in times.values()
        )
        ratio = f"{ratios[-1]:.1f}" if calls else "no peer"
        timing.row(name, f"{len(X):,} × {X.shape[1]}, {k}", *milliseconds, ratio, f"{gap:.0e}", wrong)
        faults += [name] if wrong or gap > agreement else []
    timing.summary(ratios)
    if faults:
        raise SystemExit(f"wrong labels or costs that disagree: {', '.join(faults)}")


if __name__ == "__main__":
    main()
