"""The command's choice of k."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from xpcluster import choose_k
from xpcluster._algorithms.scores.criteria import kinks
from xpcluster.analysis.number_of_clusters import choose_best_k
from xpcluster.analysis.settings import Settings


def choose(X, **options):
    return choose_best_k(X, Settings(Path("unused"), **options))


def test_a_kink_is_the_fall_up_to_k_over_the_greatest_later_fall_per_step():
    ks, logs = np.array([1, 2, 3, 4, 7, 8]), np.array([20, 16, 10, 9, 3, 2.5])  # Falls of 4, 6, 1, 2 and 0.5.
    np.testing.assert_allclose(kinks(ks, np.exp(logs)), [1, 4 / 6, 6 / 2, 1 / 2, 2 / 0.5, 1])
    assert kinks(ks, np.array([9.0, 4, 0, 0, 0, 0])).argmax() == 2
    np.testing.assert_array_equal(kinks(ks, np.zeros(6)), 1)


def test_near_groups_are_not_merged_for_being_far_from_a_third():
    X, _ = make_blobs(300, centers=[[0, 0], [7, 0], [40, 0]], random_state=0)
    choice = choose_k(X, criterion="combined", random_state=0)
    assert (choice.k, choice.votes["silhouette"]) == (3, 2)
    assert "combined" in repr(choice).splitlines()[0]
    assert choose_k(X, random_state=0).combined is None


@pytest.mark.parametrize(("k", "n", "method"), [(10, 300, "kmeans"), (17, 400, "kmedoids"), (40, 3000, "kmeans")])
def test_many_plain_groups_are_found(k, n, method):
    X, groups = make_blobs(n, 5, centers=k, center_box=(-40, 40), random_state=k)
    assert adjusted_rand_score(groups, choose(X, method=method).model.labels_) == 1
    assert choose(X, method=method, max_k=8).ks[-1] == 8


@pytest.mark.parametrize("d", [1, 2, 6])
@pytest.mark.parametrize("kind", ["normal", "uniform", "ratings"])
def test_one_cloud_is_not_cut_into_many(rng, kind, d):
    X = rng.integers(1, 6, (300, d)).astype(float) if kind == "ratings" else getattr(rng, kind)(size=(300, d))
    assert choose(X).ks.tolist() == list(range(2, 11))


def test_one_stray_row_does_not_add_a_cluster():
    X, _ = make_blobs(60, centers=[[0, 0], [40, 0], [0, 40]], random_state=0)
    assert choose(np.vstack([X, [-20, 0]])).k == 3
