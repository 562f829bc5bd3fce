"""What the default settings give: the cost against known optima and against the peers' defaults, and the time.

    python benchmarks/defaults.py {optima,bounds,pmed,sipu,large,choose_k} [workload ...]

All but the last two read public data from a folder `shared/data` beside the checkout.
"""

import argparse
import csv
import gzip
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timing
import workloads

import xpcluster

DATA = Path(__file__).parents[2] / "shared" / "data"
SEEDS = range(3)


def table(name: str) -> list[dict[str, str]]:
    with (DATA / name).open() as file:
        return list(csv.DictReader(file))


def timed(model: Any, X: Any) -> tuple[float, float]:
    """The cost and the seconds. Costs of k-means are worked out here, the same way for all."""
    began = time.perf_counter()
    centers = model.fit(X).cluster_centers_
    seconds = time.perf_counter() - began
    return model.inertia_ if centers is None else ((X[:, None] - centers) ** 2).sum(axis=2).min(axis=1).sum(), seconds


def against_known(cases: list[tuple[Any, int, float]], makers: dict[str, Callable[..., Any]]) -> None:
    timing.header("Method", "Mean above", "Worst", "Runs at the best known", "Mean ms", "Most ms")
    for title, make in makers.items():
        make(n_clusters=cases[0][1], random_state=0).fit(cases[0][0])
        runs = [(best, *timed(make(n_clusters=k, random_state=seed), X)) for X, k, best in cases for seed in SEEDS]
        best, costs, seconds = np.array(runs).T
        above = costs / best - 1
        hits = f"{(above < 1e-5).sum()} of {len(above)}"
        timing.row(
            title,
            f"{above.mean():.3%}",
            f"{above.max():.2%}",
            hits,
            f"{1e3 * seconds.mean():.1f}",
            f"{1e3 * seconds.max():.0f}",
        )


def sums_of_squares(name: str) -> list[tuple[Any, int, float]]:
    return [
        (np.loadtxt(DATA / "mssc" / f"{row['name']}.txt.gz"), int(row["k"]), float(row["best_sse"]))
        for row in table(f"mssc/{name}.csv")
    ]


def p_medians() -> Iterator[tuple[Any, int, float]]:
    from scipy.sparse.csgraph import shortest_path

    for row in table("pmed/optima.csv"):
        with gzip.open(DATA / "pmed" / f"{row['name']}.txt.gz") as file:
            edges = np.loadtxt(file, int)
        graph = np.zeros((edges[0, 0],) * 2)
        for i, j, cost in edges[1:]:  # Where an edge is listed twice, the last counts.
            graph[i - 1, j - 1] = graph[j - 1, i - 1] = cost
        yield shortest_path(graph), int(row["p"]), float(row["optimum"])


def missed_clusters(centers: Any, truth: Any) -> int:
    """How many true centres are the nearest to none of those found, or the reverse."""
    between = xpcluster.pairwise_distances(centers, truth)
    return len(truth) - min(len(np.unique(between.argmin(axis=axis))) for axis in (0, 1))


def sipu() -> None:
    timing.header("Set", "k", "Seeds of 100 that find every cluster", "choose_k")
    for name in ("s1", "s3", "a2", "unbalance"):
        X, truth = np.loadtxt(DATA / "sipu" / f"{name}.txt.gz"), np.loadtxt(DATA / "sipu" / f"{name}.centroids.txt")
        fits = (xpcluster.KMeans(len(truth), random_state=seed).fit(X) for seed in range(100))
        found = sum(not missed_clusters(fit.cluster_centers_, truth) for fit in fits)
        timing.row(name, len(truth), found, xpcluster.choose_k(X, range(2, len(truth) + 11), random_state=0).k)


def large(names: list[str], others: bool) -> None:
    from sklearn.cluster import KMeans

    timing.header(
        "Workload", "n × d, k", "xpcluster, s", "scikit-learn, s", "Times as fast", "Our cost", "In the worst seed"
    )
    ratios = []
    for name, X, k in timing.made(workloads.CPU_OTHERS if others else workloads.CPU, names):
        xpcluster.KMeans(k, max_iter=1).fit(X)
        costs, seconds = np.zeros((2, 2, len(SEEDS)))
        for seed in SEEDS:
            runs = {
                which: partial(make(k, random_state=seed).fit, X)
                for which, make in enumerate((xpcluster.KMeans, KMeans))
            }
            times, models = timing.best_times(runs, repeats=1)
            for which, model in models.items():  # scikit-learn's own figure is summed in float32.
                squares = ((X - model.cluster_centers_[model.labels_]) ** 2).sum(dtype=float)
                costs[which, seed], seconds[which, seed] = squares, times[which]
        ratios.append(seconds[1].sum() / seconds[0].sum())
        gaps = f"{costs[0].sum() / costs[1].sum() - 1:+.2%}", f"{(costs[0] / costs[1]).max() - 1:+.2%}"
        timing.row(
            name,
            f"{len(X):,} × {X.shape[1]}, {k}",
            *(f"{s:.2f}" for s in seconds.mean(axis=1)),
            f"{ratios[-1]:.1f}",
            *gaps,
        )
    timing.summary(ratios)


def choosing() -> None:
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    timing.header("Rows × 16, k = 2 to 10", "choose_k, s", "scikit-learn's fit and silhouette, s")
    for n in (20_000, 1_000_000):
        X = workloads.mixture(n, 16, 30)
        runs = {"ours": partial(xpcluster.choose_k, X, range(2, 11), random_state=0)}
        runs["ours"]()
        if n <= 20_000:
            runs["theirs"] = lambda X=X: [
                silhouette_score(X, KMeans(k, random_state=0).fit_predict(X)) for k in range(2, 11)
            ]
        times, _ = timing.best_times(runs, repeats=1)
        timing.row(f"{n:,}", *(f"{times[name]:.1f}" if name in times else "not run" for name in ("ours", "theirs")))


def main() -> None:
    from sklearn.cluster import KMeans

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=["optima", "bounds", "pmed", "sipu", "large", "choose_k"])
    parser.add_argument("names", nargs="*", metavar="workload")
    parser.add_argument("--others", action="store_true", help="for `large`: other shapes, types and kinds of data")
    options = parser.parse_args()
    makers = {
        "xpcluster": xpcluster.KMeans,
        "scikit-learn": KMeans,
        "scikit-learn, n_init=10": partial(KMeans, n_init=10),
    }
    if options.suite == "optima":
        against_known(sums_of_squares("best_known"), makers)
    elif options.suite == "bounds":
        from bkmeans import BKMeans

        against_known(sums_of_squares("computed"), makers | {"bkmeans": BKMeans})
    elif options.suite == "pmed":
        medoids = partial(xpcluster.KMedoids, metric="precomputed")
        against_known(
            list(p_medians()), {"xpcluster": medoids, "One FasterPAM run": partial(medoids, n_init=1, n_swaps=0)}
        )
    elif options.suite == "large":
        large(options.names, options.others)
    else:
        {"sipu": sipu, "choose_k": choosing}[options.suite]()


if __name__ == "__main__":
    main()
