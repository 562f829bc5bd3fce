"""Columns with long tails, and the cautions about codes, totals, chance and drift."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin
from test_command import call, write  # noqa: F401

from xpcluster.analysis.logarithms import find_log_units, logged, unlogged

GROUPS = np.repeat([1, 2, 3], [150, 100, 50])


def save(X, header="spend,visits,age", name="a.csv"):
    return write(name, header, [",".join(map(str, row)) for row in X])


@pytest.fixture
def shoppers(rng):
    """Three groups, each of which spends and visits about ten times as much as the last."""
    amounts = 10.0 ** (GROUPS[:, None] + rng.normal(0, 0.18, (len(GROUPS), 2)))
    return np.column_stack([amounts, 20 + 10 * GROUPS + rng.normal(0, 3, len(GROUPS))]).round(2)


@pytest.mark.parametrize("method", ["kmeans", "kmedoids"])
def test_groups_along_a_long_tail_are_found_and_the_model_says_how(call, shoppers, method):  # noqa: F811
    found = call(save(shoppers), "--out", "out", "--method", method)
    assert (found["logarithms"], found["labels"]) == (["spend", "visits"], GROUPS.tolist())
    assert any("spend, visits" in caution for caution in found["cautions"])
    np.testing.assert_allclose(found["means"], [shoppers[k == GROUPS].mean(axis=0) for k in (1, 2, 3)])

    model = json.loads(Path("out/model.json").read_text())  # Applied as the manual says.
    both = np.vstack([shoppers, model["centers"]])
    both[:, :2] = np.log1p(both[:, :2] / model["log_units"][:2])
    rows, centers = np.split((both - model["shift"]) / model["scale"], [len(shoppers)])
    np.testing.assert_allclose([rows.mean(axis=0), rows.std(axis=0)], [[0] * 3, [1] * 3], atol=1e-9)
    assert (pairwise_distances_argmin(rows, centers) + 1).tolist() == found["labels"]
    if method == "kmeans":
        np.testing.assert_allclose(centers, [rows[k == GROUPS].mean(axis=0) for k in (1, 2, 3)], atol=1e-9)
    assert call("a.csv", "--model", "out/model.json")["labels"] == found["labels"]
    assert call(save([[-0.5, 0, 30]], name="refund.csv"), "--model", "out/model.json")["labels"] == [1]


def test_the_options_take_all_logarithms_or_none_and_units_do_not_matter(call, shoppers):  # noqa: F811
    plain = call(save(shoppers), "--scaling", "zscore", "-k", "3")
    assert plain["logarithms"] == []
    assert adjusted_rand_score(GROUPS, plain["labels"]) < 1
    assert call("a.csv", "--scaling", "log")["logarithms"] == ["spend", "visits", "age"]
    assert call(save(shoppers * [1e-6, 1e4, 1], name="b.csv"))["scores"] == pytest.approx(call("a.csv")["scores"])


def test_only_a_tail_is_taken_for_one(rng):
    n = 6000
    columns = {
        "money": rng.lognormal(5, 1.2, n),
        "mostly none": rng.lognormal(5, 1, n) * (rng.random(n) < 0.4),
        "bell": rng.normal(100, 10, n),
        "far group": rng.normal(100, 10, n) + 900 * (rng.random(n) < 0.02),
        "flag": rng.random(n) < 0.13,
        "one debt": np.append(rng.lognormal(5, 1.2, n - 1), -1),
        "zero": np.zeros(n),
    }
    units = find_log_units(np.column_stack(list(columns.values())), np.arange(n), np.ones(7, bool), tails_only=True)
    assert [name for name, unit in zip(columns, units, strict=True) if unit] == ["money", "mostly none"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=9), st.floats(1e-30, 1e30))
def test_the_logarithm_keeps_the_order_and_can_be_undone(values, unit):
    rows, units = np.sort(values)[:, None], np.array([unit])
    assert (np.diff(logged(rows, units), axis=0) >= 0).all()
    np.testing.assert_allclose(unlogged(logged(rows, units), units), rows, rtol=1e-10, atol=1e-12 * unit)


def test_clusters_that_repeat_a_code_are_cautioned_but_not_those_of_ratings(call, rng):  # noqa: F811
    X = np.column_stack([rng.integers(1, 3, 200), rng.normal(50, 5, (200, 2)).round(1)])
    assert any("few values: shop." in caution for caution in call(save(X, "shop,a,b"))["cautions"])
    assert not any("few values" in caution for caution in call("a.csv", "--exclude", "shop")["cautions"])
    ratings = rng.integers(1, 3, (200, 3)) + 3 * rng.integers(2, size=(200, 1))
    assert not any("few values" in caution for caution in call(save(ratings, "a,b,c", "b.csv"))["cautions"])


@pytest.mark.parametrize(("n", "share"), [(60, 0.6), (100, 1.05), (400, 1.05)])
def test_a_row_like_a_total_is_named(call, rng, n, share):  # noqa: F811
    X = rng.lognormal(4, 1, (n, 1)) * rng.uniform(0.9, 1.1, (n, 2))
    rows = [[f"Land {chr(65 + i % 26)}{chr(97 + i // 26)}", *row] for i, row in enumerate(X.round(1))]
    assert not any("total" in caution for caution in call(save(rows, "name,a,b"))["cautions"])
    rows.insert(20, ["Asia", *(share * X.sum(axis=0)).round(1)])
    found = call(save(rows, "name,a,b", "b.csv"), "--keep-outliers")
    assert any("Row 22 (Asia) holds" in caution for caution in found["cautions"])


def test_a_real_group_is_stable_and_slices_of_a_ball_are_not(call, rng):  # noqa: F811
    X = np.vstack([rng.normal(0, 1, (300, 8)), rng.normal(12, 0.3, (30, 8))]).round(2)
    found = call(save(X, ",".join("abcdefgh")), "-k", "6")
    stability = dict(zip(range(1, 7), found["stability"], strict=True))
    assert stability.pop(found["labels"][-1]) == 1
    assert np.mean(list(stability.values())) < 0.6
    assert any("resampled" in caution for caution in found["cautions"])
    assert call("a.csv", "-k", "2")["stability"] == [1, 1]


@pytest.mark.parametrize("method", ["kmeans", "kmedoids"])
def test_drift_is_named_but_another_mix_of_the_clusters_is_none(call, shoppers, method):  # noqa: F811
    call(save(shoppers), "--out", "out", "--method", method)
    for name, rows, drifted in [("b", shoppers, 0), ("c", shoppers[150:], 0), ("d", np.add(shoppers, [0, 0, 8]), 1)]:
        found = call(save(rows, name=f"{name}.csv"), "--model", "out/model.json")
        assert sum("centres in: age." in caution for caution in found["cautions"]) == drifted
        assert sum("drifted" in caution for caution in found["cautions"]) == drifted
