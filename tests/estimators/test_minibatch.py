import pickle

import numpy as np
import pytest
from reference import assert_nearest

from xpcluster import KMeans, MiniBatchKMeans, adjusted_rand_score


def blobs(rng, n=6000, k=6, d=5):
    groups = rng.integers(k, size=n)
    return 10 * rng.standard_normal((k, d))[groups] + rng.standard_normal((n, d)), groups


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_it_comes_close_to_the_full_fit(on, rng, metric):
    X, _ = blobs(rng, 3000, 3)
    model = MiniBatchKMeans(3, metric=metric, batch_size=256, random_state=0).fit(on(X))
    assert model.inertia_ <= 1.02 * KMeans(3, metric=metric, random_state=0).fit(X).inertia_
    assert model.score(on(X)) == pytest.approx(-model.inertia_)
    np.testing.assert_array_equal(on.host(model.predict(on(X))), on.host(model.labels_))


def test_each_centre_is_the_weighted_mean_of_all_it_was_given(on, rng):
    X, weights = 1e9 + rng.standard_normal((120, 3)), rng.integers(0, 4, 120)
    model, centers, sums, counts = MiniBatchKMeans(4, init=X[:4], reassignment_ratio=0), X[:4] - 1e9, 0, 0
    for batch, masses in zip(
        np.split(X, [60, 61, 90]), np.split(weights + (np.arange(120) < 61), [60, 61, 90]), strict=True
    ):
        model = pickle.loads(pickle.dumps(model.partial_fit(on(batch), sample_weight=masses)))
        owners = np.eye(4)[((batch[:, None] - 1e9 - centers) ** 2).sum(axis=2).argmin(axis=1)] * masses[:, None]
        sums, counts = sums + owners.T @ (batch - 1e9), counts + owners.sum(axis=0)
        centers = sums / counts[:, None]
        np.testing.assert_allclose(model.cluster_centers_ - 1e9, centers, atol=1e-6)
        assert_nearest(batch, model.cluster_centers_, model.labels_)
    assert model.n_steps_ == 4


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("blank", [0, 1, 3])
def test_a_row_with_no_direction_may_come_in_any_batch(rng, metric, blank):
    batches = np.split(blobs(rng, 300, 3)[0], [100, 101, 200, 203])
    batches[blank][0] = 0
    model = MiniBatchKMeans(3, metric=metric, random_state=0)
    for batch in batches:
        model = pickle.loads(pickle.dumps(model.partial_fit(batch)))
        centers, rows = model.cluster_centers_, batch.any(axis=1)
        np.testing.assert_allclose(np.linalg.norm(centers, axis=1), 1)
        assert_nearest(batch[rows], centers, model.labels_[rows], metric)


def test_rows_that_pass_by_once_are_learnt(rng):
    X, groups = blobs(rng)
    model = MiniBatchKMeans(6, random_state=0, standardize=True)
    for batch in np.split(X.astype(np.float32), 20):
        model.partial_fit(batch)
    assert adjusted_rand_score(groups, model.predict(X)) == 1


def test_a_useless_centre_starts_again_but_a_small_far_cluster_keeps_its_own(rng):
    X = np.concatenate(
        [rng.standard_normal((4000, 2)) + np.repeat([[0, 0], [9, 0]], 2000, axis=0), np.full((8, 2), 500)]
    )
    model = MiniBatchKMeans(3, init=[[4, 0], [-99, 0], [500, 500]], random_state=0).fit(X)
    assert sorted(np.bincount(model.labels_)) == [8, 2000, 2000]


def test_rows_of_no_weight_have_no_say(rng):
    X, _ = blobs(rng, 2000, 3)
    weights = np.repeat([1.0, 0.0], 2000)
    model = MiniBatchKMeans(3, random_state=0).fit(np.concatenate([X, X + 1e6]), sample_weight=weights)
    assert weights.sum() == 2000
    assert np.abs(model.cluster_centers_).max() < 100


def test_settings_are_honoured_or_refused(rng):
    X, _ = blobs(rng, 1000)
    assert MiniBatchKMeans(3, max_iter=2, batch_size=100, max_no_improvement=None).fit(X).n_steps_ == 20
    assert MiniBatchKMeans(3, batch_size=100, max_no_improvement=None, tol=1e-2).fit(X).n_steps_ < 200
    assert not hasattr(MiniBatchKMeans(3, compute_labels=False).fit(X), "labels_")
    with pytest.raises(ValueError, match="metric"):
        MiniBatchKMeans(3, metric="manhattan").fit(X)
    with pytest.raises(ValueError, match="cannot change"):
        MiniBatchKMeans(3).partial_fit(X).set_params(n_clusters=4).partial_fit(X)
    with pytest.raises(ValueError, match="expecting 5 features"):
        MiniBatchKMeans(3).partial_fit(X).partial_fit(X[:, :2])


def test_the_memory_limit_has_no_say_in_which_far_rows_get_a_centre(rng):
    X, start = rng.standard_normal((60_000, 64), np.float32), np.zeros((3, 64))
    X[:30_000, 0] += 20
    X[:400, 10] += 14
    start[:, :2] = [[20, 0], [0, 0.5], [0, -0.5]]
    for limit in (None, "200kB"):
        model = MiniBatchKMeans(3, init=start, max_iter=1, random_state=0, memory_limit=limit).fit(X)
        assert sorted(np.bincount(model.labels_)) == [400, 29_600, 30_000]


def test_small_numpy_integers_as_parameters_do_not_overflow(rng):
    X, sizes = rng.normal(size=(40_000, 2)), {"batch_size": 20_000, "max_iter": 100, "n_clusters": 5}
    plain = MiniBatchKMeans(**sizes, random_state=0).fit(X)
    small = MiniBatchKMeans(**{name: np.int16(size) for name, size in sizes.items()}, random_state=0).fit(X)
    np.testing.assert_array_equal(small.cluster_centers_, plain.cluster_centers_)
