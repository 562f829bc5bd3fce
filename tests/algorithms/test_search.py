"""Starts, and the search beyond the first local optimum."""

import csv
import gzip
import itertools

import numpy as np
import pytest
from reference import blobs, distances, rows_of, same_partition
from scipy.sparse.csgraph import shortest_path
from scipy.stats import chisquare

from xpcluster import KMeans, KMedoids
from xpcluster._algorithms import seeding

GRID = [[8 * i, 8 * j] for i in range(5) for j in range(5)]


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_kmeans_plus_plus_draws_by_weight_and_squared_distance(rng):
    X, weights = np.array([[0.0], [1], [3], [4]]), np.array([1.0, 2, 1, 0])
    rows = rows_of(X, weights)
    drawn = [tuple(seeding.kmeans_plus_plus(rows, 2, rng, trials=1)) for _ in range(1500)]
    chances = weights * distances(X, X, "sqeuclidean")
    chances *= (weights / weights.sum() / chances.sum(axis=1))[:, None]
    pairs = list(zip(*np.nonzero(chances), strict=True))
    assert chisquare([drawn.count(pair) for pair in pairs], [1500 * chances[pair] for pair in pairs]).pvalue > 0.001


def test_seeding_many_centers_takes_few_passes(rng, monkeypatch):
    rows, passes = rows_of(rng.standard_normal((6000, 8))), []
    original = seeding._update_nearest
    monkeypatch.setattr(seeding, "_update_nearest", lambda *args: passes.append(1) or original(*args))
    assert len(set(seeding.kmeans_plus_plus(rows, 2000, rng))) == 2000
    assert len(passes) < 60


def test_restarts_keep_the_best(rng):
    X, _ = blobs(rng, GRID, size=20)
    costs = [KMeans(25, init="random", n_init=count, n_swaps=0, random_state=0).fit(X).inertia_ for count in (1, 4, 16)]
    assert costs[0] >= costs[1] >= costs[2]
    assert costs[0] > costs[2]


@pytest.mark.parametrize(
    ("make", "size"), [(KMeans, 2), (KMeans, 800), (KMedoids, 2)], ids=["one by one", "batches", "shakes"]
)
def test_more_swaps_never_end_worse(rng, make, size):
    X = np.pad(rng.random((400, 2)), [(0, 0), (0, size - 2)])
    costs = [make(30, n_init=1, n_swaps=count, random_state=0).fit(X).inertia_ for count in (0, 12, 120)]
    assert costs[0] >= costs[1] >= costs[2]
    assert costs[0] > 1.005 * costs[2]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_search_repairs_a_bad_start(on, rng, metric):
    X, groups = blobs(rng, [[20 * i, 20 * (i % 2)] for i in range(6)], size=15)
    start = X[[*np.flatnonzero(groups == 0)[:4], np.argmax(groups == 2), np.argmax(groups == 4)]]
    assert not same_partition(KMeans(6, metric=metric, init=start).fit_predict(on(X)), groups)
    assert same_partition(KMeans(6, metric=metric, init=start, n_swaps=30, random_state=0).fit_predict(on(X)), groups)


@pytest.mark.parametrize("seed", range(5))
def test_defaults_reach_the_optimum_found_by_trying_everything(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.random((9, 2)), rng.lognormal(size=9)
    members = np.array(list(itertools.product(range(3), repeat=9)))[:, :, None] == np.arange(3)
    masses, moments = np.einsum("pnk,n->pk", members, weights), np.einsum("pnk,n,nd->pkd", members, weights, X)
    best = (weights @ X**2).sum() - ((moments**2).sum(axis=2) / np.maximum(masses, 1e-300)).sum(axis=1).max()
    np.testing.assert_allclose(KMeans(3, random_state=seed).fit(X, sample_weight=weights).inertia_, best)
    best = min(weights @ distances(X, X[list(trio)]).min(axis=1) for trio in itertools.combinations(range(9), 3))
    np.testing.assert_allclose(KMedoids(3, random_state=seed).fit(X, sample_weight=weights).inertia_, best)


def test_every_backend_and_limit_finds_the_same_default_answer(on, rng, monkeypatch):
    X = rng.random((9000, 3))
    found = KMeans(6, random_state=0, memory_limit="300kB").fit(on(X))
    monkeypatch.setenv("XPCLUSTER_KERNELS", "tuned")
    np.testing.assert_allclose(on.host(found.cluster_centers_), KMeans(6, random_state=0).fit(X).cluster_centers_)


@pytest.mark.parametrize(("name", "within", "share"), [("best_known", 5e-4, 0.9), ("computed", 4e-3, 0)])
def test_sums_of_squares_are_near_the_best_known(shared, name, within, share):
    folder = shared / "data" / "mssc"
    above = [
        KMeans(int(row["k"]), random_state=seed).fit(np.loadtxt(folder / f"{row['name']}.txt.gz")).inertia_
        / float(row["best_sse"])
        - 1
        for row in table(folder / f"{name}.csv")
        for seed in range(3)
    ]
    assert np.mean(above) <= within
    assert np.mean(np.less(above, 1e-5)) >= share


@pytest.mark.parametrize("name", ["s1", "s3", "a2", "unbalance"])
def test_every_true_cluster_is_found(shared, name):
    X, truth = (np.loadtxt(shared / "data" / "sipu" / f"{name}.{ending}") for ending in ("txt.gz", "centroids.txt"))
    for seed in range(30):
        found = KMeans(len(truth), random_state=seed).fit(X).cluster_centers_
        assert len(set(distances(found, truth).argmin(axis=1))) == len(truth)


def test_p_medians_are_near_their_optima(shared):
    above = []
    for row in table(shared / "data" / "pmed" / "optima.csv"):
        with gzip.open(shared / "data" / "pmed" / f"{row['name']}.txt.gz") as file:
            edges = np.loadtxt(file, int)[1:]
        lengths = {(min(i, j) - 1, max(i, j) - 1): length for i, j, length in edges}
        graph = np.zeros((int(row["n"]),) * 2)
        graph[tuple(np.transpose(list(lengths)))] = list(lengths.values())
        model = KMedoids(int(row["p"]), metric="precomputed", random_state=0).fit(shortest_path(graph, directed=False))
        above.append(model.inertia_ / float(row["optimum"]) - 1)
    assert above.count(0) >= 18
    assert np.mean(above) <= 2e-4


def test_outliers_move_means_but_not_medoids(rng):
    X, _ = blobs(rng, [[0, 0], [10, 0], [5, 9]], size=100)
    dirty = np.vstack([X, rng.normal([60, 50], 10, (10, 2))])
    moves = [
        distances(make(3, random_state=0).fit(X).cluster_centers_, make(3, random_state=0).fit(dirty).cluster_centers_)
        .min(axis=0)
        .max()
        for make in (KMedoids, KMeans)
    ]
    assert moves[0] < 0.5
    assert moves[1] > 10
