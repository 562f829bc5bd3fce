"""Isolated rows are set aside; tails and small groups are not."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xpcluster.analysis.outliers import find_outliers


def set_aside(rows):
    return np.flatnonzero(find_outliers(rows, np.ones(rows.shape[1], bool), {})).tolist()


def three_groups(rng, n):
    return np.array([[1, 1, 3], [2, 3, 1], [3, 1.5, 2]])[rng.integers(3, size=n)] + rng.normal(0, 0.06, (n, 3))


@settings(max_examples=25)
@given(st.integers(60, 900), st.integers(0, 999))
def test_slips_are_set_aside_and_a_small_group_is_not(n, seed):
    rows = three_groups(rng := np.random.default_rng(seed), n)
    rows[0, 0], rows[1, 1], rows[2, 2] = 10 * rows[0, 0], -99, 1e12
    assert set_aside(rows) == [0, 1, 2]
    rows = three_groups(rng, n)
    rows[:4] = rng.normal([30, 20, 2], [1, 1, 0.06], (4, 3))
    assert set_aside(rows) == []


def test_a_slip_is_set_aside_among_twenty_rows(rng):
    for _ in range(20):
        rows = np.repeat([[1.0, 1, 3], [2, 3, 1], [3, 1.5, 2]], [8, 7, 5], axis=0) + rng.normal(0, 0.06, (20, 3))
        assert set_aside(rows) == []
        rows[0, 0] *= 20
        assert set_aside(rows) == [0]


def test_several_slips_in_one_column_are_no_group(rng):
    rows = three_groups(rng, 120)
    rows[:6] = [[100, 1, 3], [110, 1, 3], [200, 3, 1], [190, 3, 1], [300, 1.5, 2], [290, 1.5, 2]]
    assert set_aside(rows) == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "draw",
    [
        "lognormal(0, 1",
        "lognormal(0, 2",
        "pareto(1.5",
        "exponential(1",
        "poisson(0.5",
        "poisson(0.2",
        "binomial(1, 0.02",
    ],
)
def test_an_ordinary_tail_is_seldom_taken_for_outliers(rng, draw):
    name, numbers = draw.split("(")
    tables = (getattr(rng, name)(*json.loads(f"[{numbers}]"), (200, 3)).astype(float) for _ in range(40))
    assert sum(bool(set_aside(rows)) for rows in tables) <= 2


def test_a_rare_flag_makes_no_outlier(rng):
    assert set_aside(np.column_stack([three_groups(rng, 200), np.arange(200) < 2])) == []


def test_tight_far_groups_stay_beside_one_large_cloud(rng):
    centers = np.repeat([[0, 0], [40, 0], [40, 15]], [5000, 10, 4], axis=0)
    rows = centers + rng.normal(0, 0.05, centers.shape)
    assert set_aside(rows) == []
    rows[7] = [-40, 0]
    assert set_aside(rows) == [7]


def test_rows_that_share_a_far_value_all_stay(rng):
    rows = np.column_stack([rng.uniform(18, 90, 400), rng.integers(0, 6, 400), rng.random(400) < 0.01])
    rows[:18, 1], rows[:2, 2] = 33, 1
    assert set_aside(rows) == []
