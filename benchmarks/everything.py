"""Time every way in that users have against the fastest installed peer, and list the ratios, worst first.

    python benchmarks/everything.py [word ...]

With words, only the cases whose titles hold one. Where answers may differ in quality, a peer counts only if its cost
is within 0.1% of ours; if none is, the one with the lowest cost counts.
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import kmedoids
import numpy as np
import pandas as pd
import peers
import timing
import workloads as data
from onebatch import OneBatchPAM
from scipy.spatial.distance import cdist
from sklearn import cluster, metrics, preprocessing

import xpcluster as xc

EQUAL = 1.001
Runs = dict[str, Callable[[], Any]]


class Case(NamedTuple):
    title: str
    runs: Callable[[], Runs]  # Ours first.
    cost: Callable[[Any], float] | None = None


def table(n: int, d: int, dtype: type = np.float64) -> np.ndarray:
    return data.mixture(n, d, 13, dtype) * np.linspace(1, 3, d, dtype=dtype) + 5


# By title: the rows, and k. None of them is a named workload.
SHAPES: dict[str, tuple[Callable[[], np.ndarray], int]] = {
    "100 × 2": (partial(table, 100, 2), 3),
    "1,500 × 6": (partial(table, 1500, 6), 5),
    "15,000 × 12": (partial(table, 15_000, 12), 8),
    "300,000 × 1": (partial(table, 300_000, 1), 6),
    "10M × 4 f32": (partial(table, 10_000_000, 4, np.float32), 2),
    "400,000 × 25 f32": (partial(table, 400_000, 25, np.float32), 12),
    "counts 200,000 × 30": (partial(data.counts, 200_000, 30), 20),
    "skewed 300,000 × 12": (partial(data.skewed, 300_000, 12), 15),
    "uniform 80,000 × 60 f32": (partial(data.uniform, 80_000, 60), 70),
    "MiniLM 30,522 × 384 f32": (data.minilm, 200),
    "GPT-2 50,257 × 768 f32": (data.gpt2, 30),
    "20,000 × 1,536 f32": (partial(data.mixture, 20_000, 1536, 200), 64),
    "100,000 × 24 f32": (partial(data.mixture, 100_000, 24, 30_000), 16_384),
}
SMALL, MIDDLE, LARGE, WIDE = "1,500 × 6", "15,000 × 12", "400,000 × 25 f32", "MiniLM 30,522 × 384 f32"


@cache
def rows(shape: str) -> tuple[np.ndarray, np.ndarray]:
    """With a start."""
    X = SHAPES[shape][0]()
    return X, X[data.start(len(X), SHAPES[shape][1])].astype(np.result_type(X, np.float32))


def lloyd(shape: str) -> Runs:
    X, start = rows(shape)
    calls = {"xpcluster": peers.ours, **peers.installed(peers.CPU_PEERS)}
    if len(start) > 5000:  # Elkan's bounds would take 6 GB.
        del calls["its Elkan"]
    return {name: partial(call, X, start, 3 if len(start) > 5000 else 20) for name, call in calls.items()}


def both(work: Callable[[Any], Callable[[], Any]], ours: Any = xc, theirs: Any = cluster) -> Runs:
    return {"xpcluster": work(ours), "scikit-learn": work(theirs)}


def fixed(library: Any, start: np.ndarray, **options: Any) -> Any:
    return library.KMeans(len(start), init=start, n_init=1, max_iter=20, tol=0, **options)


def layout(shape: str, change: Callable[[np.ndarray], Any], weighted: bool = False) -> Runs:
    X, start = rows(shape)
    X, weights = change(X), 1 + np.arange(len(X)) % 3 if weighted else None
    start = np.asarray(X)[data.start(len(X), len(start))].astype(float)
    return both(lambda library: partial(fixed(library, start).fit, X, sample_weight=weights))


def prepared(shape: str, prepare: Callable[[np.ndarray], np.ndarray], **options: Any) -> Runs:
    X, k = rows(shape)[0], SHAPES[shape][1]
    return {
        "xpcluster": lambda: fixed(xc, X[:k], **options).fit(X),
        "scikit-learn": lambda: fixed(cluster, (ready := prepare(X))[:k]).fit(ready),
    }


def method(shape: str, name: str, count: int | None = None) -> Runs:
    X, start = rows(shape)
    return both(lambda library: partial(getattr(fixed(library, start).set_params(max_iter=2).fit(X), name), X[:count]))


def default(shape: str, name: str) -> Runs:
    X, k = rows(shape)[0], SHAPES[shape][1]

    def fits(library: Any, **options: Any) -> Callable[[], Any]:
        return lambda: [getattr(library, name)(k, random_state=seed, **options).fit(X) for seed in range(3)]

    return both(fits) | ({"its n_init=10": fits(cluster, n_init=10)} if len(X) < 20_000 else {})


def mean_inertia(models: list[Any]) -> float:
    return float(np.mean([model.inertia_ for model in models]))


def in_parts(shape: str) -> Runs:
    X, start = rows(shape)

    def learn(library: Any) -> Any:
        model = library.MiniBatchKMeans(len(start), random_state=0)
        return [model.partial_fit(X[begin : begin + 1000]) for begin in range(0, 30_000, 1000)]

    return both(lambda library: partial(learn, library))


def medoids(shape: str, count: int, name: str, metric: str) -> Runs:
    X, k = rows(shape)[0][:count], min(SHAPES[shape][1], 30)
    options = {"n_swaps": 0, "n_init": 1} if name == "fasterpam" else {}

    def theirs() -> Any:
        matrix = X if metric == "precomputed" else metrics.pairwise_distances(X, metric=metric).T
        if name == "fasterpam":
            return kmedoids.fasterpam(matrix, k, random_state=0)
        return (
            kmedoids.fastpam1(matrix, k, init="build")
            if name == "pam"
            else kmedoids.alternating(matrix, k, random_state=0)
        )

    X = xc.pairwise_distances(X).T if metric == "precomputed" else X
    return {
        "xpcluster": lambda: xc.KMedoids(k, method=name, metric=metric, random_state=0, **options).fit(X),
        "kmedoids": theirs,
    }


def sampled_medoids(shape: str) -> Runs:
    X, k = rows(shape)[0][:200_000], SHAPES[shape][1]
    return {
        "xpcluster": partial(xc.KMedoids(k, random_state=0).fit, X),
        "OneBatchPAM": partial(OneBatchPAM(n_medoids=k, distance="euclidean", random_state=0).fit, X),
    }


def score(shape: str, name: str, count: int | None = None) -> Runs:
    X, start = rows(shape)
    labels = fixed(xc, start).fit(X).labels_[:count]
    arguments = (labels, np.roll(labels, 1)) if "rand" in name else (X[:count], labels)
    return both(lambda library: partial(getattr(library, name), *arguments), theirs=metrics)


def pairs(shape: str, metric: str) -> Runs:
    X = rows(shape)[0][:3000]
    runs = both(lambda library: partial(library.pairwise_distances, X, metric=metric), theirs=metrics)
    return runs | ({"SciPy": partial(cdist, X, X, metric)} if X.shape[1] < 100 else {})


def choose(shape: str) -> Runs:
    X = rows(shape)[0][:5000]
    return {
        "xpcluster": partial(xc.choose_k, X, random_state=0),
        "scikit-learn": lambda: [metrics.silhouette_score(X, cluster.KMeans(k).fit_predict(X)) for k in range(2, 11)],
    }


def mapped(folder: Path) -> Runs:
    X, start = rows(LARGE)
    np.save(folder / "rows.npy", X)
    return {
        "xpcluster": lambda: fixed(xc, start, memory_limit="10MB").fit(folder / "rows.npy"),
        "scikit-learn": lambda: fixed(cluster, start).fit(np.load(folder / "rows.npy")),
    }


def process(folder: Path, ours: list[Any], theirs: str) -> Runs:
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    pd.DataFrame(rows(SMALL)[0][:200]).add_prefix("f").to_csv(folder / "rows.csv", index=False)
    return {
        "xpcluster": partial(run, [sys.executable, *ours]),
        "scikit-learn": partial(run, [sys.executable, "-c", theirs]),
    }


FIT = "import numpy as np; from {} import KMeans; KMeans(5).fit(np.random.rand(20000, 8))"
SCRIPT = """import matplotlib.figure, pandas as pd; from sklearn import cluster, metrics, preprocessing
frame = pd.read_csv('rows.csv'); Z = preprocessing.scale(frame)
fits = [cluster.KMeans(k, n_init=10).fit_predict(Z) for k in range(2, 11)]
frame['cluster'] = labels = max(fits, key=lambda labels: metrics.silhouette_score(Z, labels))
frame.to_excel('out.xlsx'); figure = matplotlib.figure.Figure()
figure.gca().scatter(*Z.T[:2], c=labels); figure.savefig('out.svg')"""


def cases(folder: Path) -> Iterator[Case]:
    def case(title: str, shape: str, runs: Callable[..., Runs], *arguments: Any, cost: Any = None) -> Case:
        return Case(f"{title} | {shape}, k = {SHAPES[shape][1]:,}", partial(runs, shape, *arguments), cost)

    yield from (case("Lloyd", shape, lloyd) for shape in SHAPES)
    for shape in (MIDDLE, LARGE, WIDE):
        yield case("Lloyd, weights", shape, layout, np.asarray, True)
        yield case("Lloyd, float64 frame", shape, layout, lambda X: pd.DataFrame(X.astype(float)))
        yield case("Lloyd, Fortran order", shape, layout, np.asfortranarray)
        yield case("Lloyd, uint8", shape, layout, lambda X: preprocessing.minmax_scale(X, (0, 255)).astype(np.uint8))
        yield case("Lloyd, standardize", shape, partial(prepared, standardize=True), preprocessing.scale)
        yield case("Lloyd, cosine", shape, partial(prepared, metric="cosine"), preprocessing.normalize)
    for shape in (SMALL, LARGE, WIDE, "10M × 4 f32"):
        yield from (case(name, shape, method, name) for name in ("predict", "transform", "score"))
    for shape in (SMALL, WIDE):
        yield case("predict one row", shape, method, "predict", 1)
        yield case("choose_k, up to 5,000 rows", shape, choose)
    for shape in (
        "100 × 2",
        SMALL,
        MIDDLE,
        LARGE,
        "counts 200,000 × 30",
        "skewed 300,000 × 12",
        "GPT-2 50,257 × 768 f32",
    ):
        yield case("Default k-means", shape, default, "KMeans", cost=mean_inertia)
    for shape in (MIDDLE, LARGE, WIDE):
        yield case("MiniBatchKMeans", shape, default, "MiniBatchKMeans", cost=mean_inertia)
    yield from (case("partial_fit", shape, in_parts) for shape in (LARGE, WIDE))
    for shape, count in (("100 × 2", 100), (SMALL, 1500), (LARGE, 6000), (WIDE, 6000)):
        yield case(f"FasterPAM, {count:,} rows", shape, medoids, count, "fasterpam", "euclidean")
        yield case(f"Silhouette, {count:,} rows", shape, score, "silhouette_score", count)
    for name, metric in (
        ("pam", "euclidean"),
        ("alternate", "euclidean"),
        ("fasterpam", "manhattan"),
        ("fasterpam", "cosine"),
        ("fasterpam", "precomputed"),
    ):
        yield case(f"{name}, {metric}, 3,000 rows", LARGE, medoids, 3000, name, metric)
    for shape in (LARGE, "skewed 300,000 × 12"):
        yield case("Default k-medoids, 200,000 rows", shape, sampled_medoids)
    for shape in (SMALL, LARGE):
        for name in ("calinski_harabasz_score", "davies_bouldin_score", "adjusted_rand_score"):
            yield case(name, shape, score, name)
    for metric in ("euclidean", "cityblock", "chebyshev", "cosine", "correlation", "hamming"):
        yield case(f"pairwise_distances, {metric}, 3,000 rows", LARGE, pairs, metric)
    yield case("pairwise_distances, euclidean, 3,000 rows", WIDE, pairs, "euclidean")
    yield Case(f"A .npy file under a 10 MB limit | {LARGE}", partial(mapped, folder))
    fit = ["-c", FIT.format("xpcluster")], FIT.format("sklearn.cluster")
    yield Case("A new process: import and fit | 20,000 × 8, k = 5", partial(process, folder, *fit))
    yield Case(
        "The command, against a script | 200 × 6", partial(process, folder, ["-m", "xpcluster", "rows.csv"], SCRIPT)
    )


def main() -> None:
    warnings.simplefilter("ignore")
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for title, make, cost in cases(Path(folder)):
            if sys.argv[1:] and not any(word in title for word in sys.argv[1:]):
                continue
            times, results = timing.settled_times(make())
            mine = times.pop("xpcluster")
            if cost:
                bar = max(EQUAL * cost(results["xpcluster"]), min(cost(results[name]) for name in times))
                times = {name: seconds for name, seconds in times.items() if cost(results[name]) <= bar}
            peer = min(times, key=times.get)
            note = f", cost {cost(results[peer]) / cost(results['xpcluster']) - 1:+.1%}" if cost else ""
            lines.append(
                (
                    times[peer] / mine,
                    title,
                    f"{1000 * mine:,.2f}" if mine < 0.01 else f"{1000 * mine:,.0f}",
                    peer + note,
                )
            )
            print(f"{lines[-1][0]:5.1f}", *lines[-1][1:], sep="  ", file=sys.stderr)
    timing.header("Case", "Rows", "xpcluster, ms", "Fastest peer", "Times as fast")
    for ratio, *cells in sorted(lines):
        timing.row(*cells, f"{ratio:.1f}")
    timing.summary([line[0] for line in lines])


if __name__ == "__main__":
    main()
