"""Rows with missing values."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.impute import KNNImputer
from test_command import call, sheet, write  # noqa: F401

from xpcluster.analysis import gaps

GROUPS = np.repeat([1, 2, 3], [40, 30, 20])


def with_gaps(rng, share, d=8, spread=0.3):
    """Three groups, in which every row has two values at least."""
    X = (rng.normal(0, 3, (3, d))[GROUPS - 1] + rng.normal(0, spread, (len(GROUPS), d))).round(2)
    missing = rng.random(X.shape) < share
    missing[np.arange(len(X))[:, None], rng.permuted(np.tile(np.arange(d), (len(X), 1)), axis=1)[:, :2]] = False
    return np.where(missing, np.nan, X)


def save(X):
    rows = [",".join("" if np.isnan(value) else str(value) for value in row) for row in X]
    return write("a.csv", ",".join(f"v{j}" for j in range(X.shape[1])), rows)


@pytest.mark.parametrize("kind", ["csv", "npy"])
def test_rows_with_gaps_join_their_groups_and_are_marked(call, rng, kind):  # noqa: F811
    X = with_gaps(rng, 0.2)
    np.save("a.npy", X)
    found, lacking = call(save(X) if kind == "csv" else "a.npy", "--out", "out"), np.isnan(X).any(axis=1)
    assert (found["labels"], found["skipped"]) == (GROUPS.tolist(), [])
    assert found["incomplete"] == np.extract(lacking, found["row_numbers"]).tolist()
    np.testing.assert_allclose(found["centers"], [np.nanmean(X[k == GROUPS], axis=0) for k in (1, 2, 3)], atol=0.1)
    written = sheet("out/clusters.xlsx")[1:]
    assert [row[-1] is not None for row in written] == lacking.tolist()
    np.testing.assert_array_equal(np.array([row[:8] for row in written], float), X)  # No estimate is passed off.
    typical = [row[4] for row in list(openpyxl.load_workbook("out/clusters.xlsx").worksheets[2].values)[1:]]
    assert set(typical) <= set(found["row_numbers"]) - set(found["incomplete"])


@pytest.mark.parametrize("method", ["kmeans", "kmedoids"])
@pytest.mark.parametrize(("metric", "power"), [("euclidean", 2), ("manhattan", 1)])
def test_each_row_has_the_centre_that_is_nearest_in_the_values_it_has(call, rng, method, metric, power):  # noqa: F811
    X = with_gaps(rng, 0.4, d=4, spread=3)
    found = call(save(X), "-k", 4, "--method", method, "--metric", metric, "--keep-outliers", "--out", "out")
    model = json.loads(Path("out/model.json").read_bytes())
    sums = np.nansum(np.abs((X[:, None] - model["centers"]) / model["scale"]) ** power, axis=2)
    np.testing.assert_allclose(sums[np.arange(len(X)), np.array(found["labels"]) - 1], sums.min(axis=1), atol=1e-12)
    assert call("a.csv", "--model", "out/model.json")["labels"] == found["labels"]


def test_a_column_that_half_the_rows_lack_makes_no_cluster(call, rng):  # noqa: F811
    X = (np.repeat([[0, 0], [10, 10]], 60, axis=0) + rng.normal(0, 1, (120, 2))).round(2)
    X[::2, 1] = np.nan
    assert call(save(X))["labels"] == [1] * 60 + [2] * 60


def test_a_row_with_next_to_nothing_is_skipped_and_skip_leaves_out_all(call, rng):  # noqa: F811
    X = with_gaps(rng, 0, d=10)
    X[5, 1:], X[6, 2:] = np.nan, np.nan
    assert [entry["row"] for entry in call(save(X), "--out", "out")["skipped"]] == [7]
    for options in [], ["--model", "out/model.json"]:
        assert [entry["row"] for entry in call("a.csv", "--fill", "skip", *options)["skipped"]] == [7, 8]


@pytest.mark.parametrize("kind", ["csv", "npy"])
def test_a_blank_may_mean_none_even_in_most_of_a_column(call, rng, kind):  # noqa: F811
    X = np.column_stack([rng.normal(np.repeat([60, 30], [28, 12])), np.r_[[np.nan] * 28, rng.normal(40, 1, 12)]]).round(
        2
    )
    np.save("a.npy", X)
    found = call(save(X) if kind == "csv" else "a.npy", "--fill", "0", "-k", 2)
    np.testing.assert_allclose(found["centers"], [[X[:28, 0].mean(), 0], X[28:].mean(axis=0)], atol=1e-12)


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_the_neighbours_are_those_of_scikit_learns_imputer(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(5, [1, 10, 100, 1000], (40, 4))
    X[np.arange(20), rng.integers(4, size=20)] = np.nan
    shift, scale, filled = np.nanmean(X, axis=0), np.nanstd(X, axis=0), X.copy()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gaps, "NEIGHBOURS", 1)  # It takes their mean, and we their median.
        gaps.fill_from_neighbours(filled, gaps.Gaps.of(X))
    np.testing.assert_allclose(filled, KNNImputer(n_neighbors=1).fit_transform((X - shift) / scale) * scale + shift)


def test_an_outlier_s_value_is_copied_into_no_gap(call, rng):  # noqa: F811
    X = (np.repeat([[0.0, 0], [8, 8]], 100, axis=0) + rng.normal(size=(200, 2))).round(2)
    X[5:45, 1], X[:3, 1] = np.nan, 999
    X[:8, 0] = 0.001  # So the three are the nearest rows of some with a gap.
    found = call(save(X), "-k", 2)
    assert (found["sizes"], found["outliers"]) == ([100, 97], [2, 3, 4])


def test_gaps_do_not_make_one_cloud_seem_better_separated(call, rng):  # noqa: F811
    X = rng.normal(size=(300, 4)).round(2)
    whole = call(save(X), "-k", 5)["scores"]["silhouette"]
    X[:, 1:][rng.random((300, 3)) < 0.35] = np.nan
    assert call(save(X), "-k", 5)["scores"]["silhouette"] < whole + 0.02


def test_under_a_model_gaps_say_nothing_of_a_unit_and_no_refused_option_is_advised(call):  # noqa: F811
    call(
        write("a.csv", "share,size", [f"{20 * k + i % 3}%,{k * 10 + i % 2}" for i, k in enumerate(GROUPS)]),
        "-k",
        3,
        "--out",
        "out",
    )
    found = call(write("b.csv", "share,size", ["21,10", *[",20", ",30"] * 15]), "--model", "out/model.json")
    assert found["labels"] == [1, *[2, 3] * 15]
    assert [("--fill skip" in text, "--fill 0" in text) for text in found["cautions"] if "--" in text] == [
        (True, False)
    ]
